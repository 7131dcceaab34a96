//! A block-scaled tensor on the device, and the way back to values.

use gpu_core::{DType, Dyn, Error, Item, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, Stream};

use super::kernels::{Coding, Loaded, require_values};
use super::tuning::Pass;
use super::walk::{Operand, Operands, Walk};
use crate::view::{require_exact_storage, require_output};
use crate::{Allocate, QuantizedDesc, Tensor};

/// A block-scaled tensor on the device: a descriptor, and the parts that it describes.
///
/// By default it owns its parts. With [`Slice`] or [`SliceMut`] for `S` it borrows them, such as
/// from a framework.
#[derive(Clone, Debug)]
pub struct QuantizedTensor<S = Buffer> {
    desc: QuantizedDesc,
    data: S,
    scales: S,
    global_scale: Option<S>,
    /// The global scale's reciprocal as it was uploaded. The scale alone does not give its bits.
    #[cfg_attr(not(feature = "safetensors"), expect(dead_code, reason = "only files store it"))]
    pub(super) uploaded_reciprocal: Option<f32>,
}

impl QuantizedTensor {
    /// A tensor with unspecified values, for [`Quantize::run_into`](crate::Quantize::run_into).
    pub fn alloc(stream: &Stream, desc: QuantizedDesc) -> Result<Self> {
        let part = |dtype, len| Buffer::new(stream, dtype, len, MemoryKind::Device);
        Ok(Self {
            data: part(DType::U8, desc.data().allocated_bytes())?,
            scales: part(DType::U8, desc.scales().allocated_bytes())?,
            global_scale: desc.global_scale().map(|_| part(DType::F32, 1)).transpose()?,
            desc,
            uploaded_reciprocal: None,
        })
    }
}

impl<S: AsSlice<Dyn>> QuantizedTensor<S> {
    /// Joins untyped buffers or slices of one stream, with exactly the sizes that `desc` gives.
    ///
    /// Data and scales are `u8`, or of their own type if that fills a byte. The global scale is one
    /// `f32`, given exactly if the format has one.
    pub fn from_parts(
        desc: QuantizedDesc,
        data: S,
        scales: S,
        global_scale: Option<S>,
    ) -> Result<Self> {
        let stream = data.as_slice().stream();
        require_exact_storage("the data", data.as_slice(), stream, desc.data())?;
        require_exact_storage("the scale tensor", scales.as_slice(), stream, desc.scales())?;
        match (&global_scale, desc.global_scale()) {
            (Some(scale), Some(of_scale)) => {
                require_exact_storage("the global scale", scale.as_slice(), stream, of_scale)?;
            }
            (Some(_), None) => return Err(Error::Invalid(format!("{desc} takes no global scale"))),
            (None, Some(_)) => return Err(Error::Invalid(format!("{desc} needs a global scale"))),
            (None, None) => {}
        }
        Ok(Self { desc, data, scales, global_scale, uploaded_reciprocal: None })
    }

    /// What [`from_parts`](Self::from_parts) takes: descriptor, data, scales and global scale.
    pub fn into_parts(self) -> (QuantizedDesc, S, S, Option<S>) {
        (self.desc, self.data, self.scales, self.global_scale)
    }

    /// Its format and sizes.
    pub fn desc(&self) -> &QuantizedDesc {
        &self.desc
    }

    /// The packed elements, laid out as [`QuantizedDesc::data`] says.
    pub fn data(&self) -> Slice<'_> {
        self.data.as_slice()
    }

    /// A byte for each block, laid out as [`QuantizedDesc::scales`] says.
    pub fn scales(&self) -> Slice<'_> {
        self.scales.as_slice()
    }

    /// The `f32` that multiplies every value, if the format has one.
    pub fn global_scale(&self) -> Option<Slice<'_>> {
        self.global_scale.as_ref().map(S::as_slice)
    }

    /// Its values as `dtype`, which is `f32`, `f16` or `bf16`: row-major, without the padding.
    ///
    /// Each is the `f32` that [`BlockFormat::decode`](crate::BlockFormat::decode) gives, rounded to
    /// nearest. One beyond the range of `dtype` becomes an infinity. It needs no scratch.
    ///
    /// ```
    /// # use warpwave::tensor::{self, BlockFormat, DType, TensorView};
    /// # let stream = warpwave::open("auto")?.stream()?;
    /// let values = stream.upload(&[48.0f32, -13.0])?;
    /// let quantized = tensor::quantize(&TensorView::row_major(&values, &[2])?, BlockFormat::Mxfp4)?;
    /// assert_eq!(quantized.dequantize(DType::F32)?.to_vec::<f32>()?, [48.0, -12.0]);
    /// # Ok::<(), warpwave::Error>(())
    /// ```
    pub fn dequantize(&self, dtype: DType) -> Result<Tensor> {
        require_values("the output", dtype)?;
        let mut output = self.data().stream().allocate(dtype, self.desc.sizes())?;
        self.dequantize_into(&mut output)?;
        Ok(output)
    }

    /// Like [`dequantize`](Self::dequantize), into a slice with an item for each element.
    pub fn dequantize_into<T: Item>(&self, mut output: impl AsSliceMut<T>) -> Result<()> {
        run_dequantize(self.view()?, output.as_slice_mut().erase())
    }

    /// Borrows the parts and checks them anew, as nothing makes an `S` give the same slice twice.
    pub(crate) fn view(&self) -> Result<QuantizedTensor<Slice<'_>>> {
        let desc = self.desc.clone();
        QuantizedTensor::from_parts(desc, self.data(), self.scales(), self.global_scale())
    }
}

impl<S: AsSliceMut<Dyn>> QuantizedTensor<S> {
    /// As [`view`](Self::view), for writing.
    pub(crate) fn view_mut(&mut self) -> Result<QuantizedTensor<SliceMut<'_>>> {
        let Self { desc, data, scales, global_scale, .. } = self;
        let (data, scales) = (data.as_slice_mut(), scales.as_slice_mut());
        let global_scale = global_scale.as_mut().map(S::as_slice_mut);
        QuantizedTensor::from_parts(desc.clone(), data, scales, global_scale)
    }
}

fn run_dequantize(input: QuantizedTensor<Slice<'_>>, output: SliceMut<'_>) -> Result<()> {
    let (desc, data, scales, global_scale) = input.into_parts();
    let (stream, dtype) = (data.stream(), output.dtype());
    require_values("the output", dtype)?;
    require_output(output.as_slice(), stream, desc.values().elements())?;
    if desc.values().is_empty() {
        return Ok(());
    }
    // SAFETY: the input's parts fit its descriptor, and the output is checked above.
    let kernel =
        unsafe { Loaded::new(stream, Pass::Decode, dtype, Coding::Blocks(desc.format())) }?;
    let walk = Walk::flat(desc.values())?;
    let operands = Operands {
        values: Operand::Written(output),
        codes: Operand::Read(data),
        scales: Operand::Read(scales),
        global_scale: global_scale.map_or(Operand::Absent, Operand::Read),
        ..Operands::over(&walk)
    };
    kernel.launch(stream, operands)
}
