//! A weight in the layout that the product kernels read, and the ways there and back.

use gpu_core::{DType, Dyn, Item, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice};

use super::kernels::{Weight, WeightLayout};
use super::layout::checked_layout;
use super::repack::{prepare, restore};
use crate::{QuantizedDesc, QuantizedTensor};

/// A block-scaled weight of `[N, K]` or `[matrices, N, K]`, repacked for [`Gemm`](crate::Gemm).
///
/// It has the same codes and scales, in another order. N is rounded up to 16 and K to 64, and each
/// row gains two bytes. That order is the same on every device, but can change with the version:
/// store and exchange what [`restore`](Self::restore) gives.
///
/// By default it owns its bytes. With [`Slice`] for `S` it borrows them, such as from a framework.
///
/// ```
/// # use warpwave::tensor::{BlockFormat, PreparedWeight, TensorView, quantize};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[0.5f32; 16 * 64])?;
/// let weight = quantize(&TensorView::row_major(&values, &[16, 64])?, BlockFormat::Mxfp4)?;
///
/// let mut bytes = stream.alloc::<u8>(PreparedWeight::bytes_needed(weight.desc())?)?;
/// weight.prepare_into(&mut bytes)?;
/// let prepared = PreparedWeight::from_bytes(weight.desc().clone(), bytes.as_slice().erase())?;
/// assert_eq!(prepared.restore()?.data().to_bytes()?, weight.data().to_bytes()?);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PreparedWeight<S = Buffer> {
    desc: QuantizedDesc,
    bytes: S,
}

impl PreparedWeight {
    /// The bytes of the prepared form of `desc`. It is an error if that is no weight: it must have
    /// rank 2 or 3, and K must fill whole blocks.
    pub fn bytes_needed(desc: &QuantizedDesc) -> Result<usize> {
        WeightLayout::of(desc).map(|layout| layout.bytes(desc.format()))
    }
}

impl<S: AsSlice<Dyn>> PreparedWeight<S> {
    /// Adopts what [`QuantizedTensor::prepare_into`] wrote for a weight of `desc`, or a copy of it.
    /// It does no work on the device. Other bytes give unspecified values.
    pub fn from_bytes(desc: QuantizedDesc, bytes: S) -> Result<Self> {
        checked_layout(&desc, bytes.as_slice())?;
        Ok(Self { desc, bytes })
    }

    /// What [`from_bytes`](Self::from_bytes) takes.
    pub fn into_parts(self) -> (QuantizedDesc, S) {
        (self.desc, self.bytes)
    }

    /// The format and sizes of the weight that it was made from.
    pub fn desc(&self) -> &QuantizedDesc {
        &self.desc
    }

    /// Its `u8`s.
    pub fn bytes(&self) -> Slice<'_> {
        self.bytes.as_slice()
    }

    /// The weight that it was made from, bit for bit.
    pub fn restore(&self) -> Result<QuantizedTensor> {
        let mut weight = QuantizedTensor::alloc(self.bytes().stream(), self.desc.clone())?;
        self.restore_into(&mut weight)?;
        Ok(weight)
    }

    /// Like [`restore`](Self::restore), into a tensor with the same descriptor.
    pub fn restore_into(&self, output: &mut QuantizedTensor<impl AsSliceMut<Dyn>>) -> Result<()> {
        restore(&self.desc, self.checked()?, output.view_mut()?)
    }

    /// Checks the bytes anew, as nothing makes an `S` give the same slice twice.
    pub(super) fn checked(&self) -> Result<Weight<'_>> {
        let bytes = self.bytes();
        Ok(Weight { bytes, layout: checked_layout(&self.desc, bytes)? })
    }
}

impl<S: AsSlice<Dyn>> QuantizedTensor<S> {
    /// This weight, of `[N, K]` or `[matrices, N, K]`, repacked for [`Gemm`](crate::Gemm). K must
    /// fill whole blocks.
    pub fn prepare(&self) -> Result<PreparedWeight> {
        let len = PreparedWeight::bytes_needed(self.desc())?;
        let mut bytes = Buffer::new(self.data().stream(), DType::U8, len, MemoryKind::Device)?;
        self.prepare_into(&mut bytes)?;
        PreparedWeight::from_bytes(self.desc().clone(), bytes)
    }

    /// Like [`prepare`](Self::prepare), into exactly [`PreparedWeight::bytes_needed`] `u8`s that
    /// start at a multiple of 16.
    pub fn prepare_into<T: Item>(&self, mut bytes: impl AsSliceMut<T>) -> Result<()> {
        prepare(self.view()?, bytes.as_slice_mut().erase())
    }
}
