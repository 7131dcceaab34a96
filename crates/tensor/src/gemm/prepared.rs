//! A weight in the layout that the product kernels read, and the ways there and back.

use gpu_core::{DType, Dyn, Error, Item, MemoryKind, Result, Work};
use runtime::{
    AsSlice, AsSliceMut, Buffer, Kernel, Params, Slice, SliceMut, Stream, kernel_params,
};

use super::kernels::{self, Weight, WeightLayout};
use crate::view::require_output;
use crate::{BlockFormat, QuantizedDesc, QuantizedTensor};

pub(super) const STRIP_ROWS: u32 = 16;
pub(super) const TILE_DEPTH: u32 = 64;
/// What the kernels' widest copies need.
pub(super) const ALIGNMENT: usize = 16;
const NOTE_BYTES: usize = 2;
const REPACK_THREADS: u32 = 256;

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

/// The bytes of 16 rows by 64 columns, with their scales.
pub(super) fn tile_bytes(format: BlockFormat) -> u32 {
    let scales = if format.has_global_scale() { 4 } else { 2 };
    STRIP_ROWS * (TILE_DEPTH * format.element().bits() / u8::BITS + scales)
}

/// A size that kernels can count in 32 bits, also when it is rounded up to tiles.
pub(super) fn dimension(name: &str, size: usize) -> Result<u32> {
    i32::try_from(size).map(i32::cast_unsigned).map_err(|_| {
        Error::Invalid(format!("{name} is {size}, but must be below 2^31; split the product"))
    })
}

impl WeightLayout {
    fn of(desc: &QuantizedDesc) -> Result<Self> {
        let (format, sizes) = (desc.format(), desc.sizes());
        let [matrices, rows, depth] = match *sizes {
            [rows, depth] => [1, rows, depth],
            [matrices, rows, depth] => [matrices, rows, depth],
            _ => {
                return Err(Error::Invalid(format!(
                    "the weight is {desc}, but must be [N, K] or [matrices, N, K]"
                )));
            }
        };
        if !depth.is_multiple_of(format.block_len()) {
            return Err(Error::Invalid(format!(
                "the weight is {desc}, whose K does not fill whole blocks; pad it and the \
                 activations with zeros to a multiple of {}",
                format.block_len()
            )));
        }
        let mut layout = Self {
            notes_offset: 0,
            global_scale_offset: 0,
            matrices: dimension("the number of matrices", matrices)?,
            rows: dimension("N", rows)?,
            depth: dimension("K", depth)?,
        };
        let strips = matrices * layout.strips() as usize;
        let tiles_of_strip = layout.strip_tiles() as usize * tile_bytes(format) as usize;
        let all = strips.checked_mul(tiles_of_strip + STRIP_ROWS as usize * NOTE_BYTES);
        layout.global_scale_offset = (all.filter(|&all| isize::try_from(all).is_ok()))
            .ok_or_else(|| Error::Invalid(format!("the prepared form of {desc} is too large")))?;
        layout.notes_offset = strips * tiles_of_strip;
        Ok(layout)
    }

    /// Of one matrix.
    pub(super) fn strips(&self) -> u32 {
        self.rows.div_ceil(STRIP_ROWS)
    }

    pub(super) fn strip_tiles(&self) -> u32 {
        self.depth.div_ceil(TILE_DEPTH)
    }

    fn all_strips(&self) -> u64 {
        u64::from(self.matrices) * u64::from(self.strips())
    }

    fn bytes(&self, format: BlockFormat) -> usize {
        self.global_scale_offset + if format.has_global_scale() { ALIGNMENT } else { 0 }
    }

    /// A block even without any strip, for the global scale.
    fn repack_work(&self) -> Work {
        Work::tiles(self.all_strips().max(1))
    }
}

fn checked_layout(desc: &QuantizedDesc, bytes: Slice<'_>) -> Result<WeightLayout> {
    const NAME: &str = "the prepared weight";
    let layout = WeightLayout::of(desc)?;
    let len = layout.bytes(desc.format());
    bytes.dtype().require(NAME, DType::U8)?;
    bytes.require(NAME, bytes.stream(), len)?;
    require_output(bytes, bytes.stream(), len)?;
    if len > 0 && !bytes.address().0.is_multiple_of(ALIGNMENT as u64) {
        return Err(Error::Invalid(format!(
            "{NAME} starts at {:#x}; move it to a multiple of {ALIGNMENT}",
            bytes.address().0
        )));
    }
    Ok(layout)
}

kernel_params! {
    struct PrepareParams<'a> {
        codes: Slice<'a>,
        scales: Slice<'a>,
        global_scale: Option<Slice<'a>>,
        weight: WeightMut<'a>,
    }
}

kernel_params! {
    struct WeightMut<'a> {
        bytes: SliceMut<'a>,
        layout: WeightLayout,
    }
}

kernel_params! {
    struct RestoreParams<'a> {
        codes: SliceMut<'a>,
        scales: SliceMut<'a>,
        global_scale: Option<SliceMut<'a>>,
        weight: Weight<'a>,
    }
}

/// # Safety
///
/// The parts and the prepared bytes of each launch must fit one descriptor of `format`.
unsafe fn repacker<P: Params>(
    stream: &Stream,
    name: &str,
    format: BlockFormat,
) -> Result<Kernel<P>> {
    let name = format!("{name}<{}>", kernels::format_name(format));
    // SAFETY: passed on to the caller.
    unsafe { stream.device().kernel(&kernels::spec("repack.cu", &name, REPACK_THREADS)) }
}

fn prepare(weight: QuantizedTensor<Slice<'_>>, bytes: SliceMut<'_>) -> Result<()> {
    let (desc, codes, scales, global_scale) = weight.into_parts();
    let (stream, layout) = (codes.stream(), checked_layout(&desc, bytes.as_slice())?);
    stream.require_same(bytes.stream(), "the prepared weight")?;
    if bytes.capacity() == 0 {
        return Ok(());
    }
    // SAFETY: both sides were checked against `desc`.
    let kernel = unsafe { repacker(stream, "Prepare", desc.format()) }?;
    let params = PrepareParams { codes, scales, global_scale, weight: WeightMut { bytes, layout } };
    kernel.launch(stream, layout.repack_work(), params)
}

fn restore(
    desc: &QuantizedDesc,
    weight: Weight<'_>,
    output: QuantizedTensor<SliceMut<'_>>,
) -> Result<()> {
    let (output_desc, codes, scales, global_scale) = output.into_parts();
    if output_desc != *desc {
        return Err(Error::Invalid(format!("the output is {output_desc}, but must be {desc}")));
    }
    let stream = weight.bytes.stream();
    stream.require_same(codes.stream(), "the output")?;
    if weight.bytes.capacity() == 0 {
        return Ok(());
    }
    // SAFETY: both sides were checked against `desc`.
    let kernel = unsafe { repacker(stream, "Restore", desc.format()) }?;
    let params = RestoreParams { codes, scales, global_scale, weight };
    kernel.launch(stream, weight.layout.repack_work(), params)
}
