//! The launches that prepare a weight and restore it.

use gpu_core::{Error, Result, Work};
use runtime::{AsSlice, Kernel, Params, Slice, SliceMut, Stream, kernel_params};

use super::kernels::{self, Weight, WeightLayout};
use super::layout::checked_layout;
use crate::{BlockFormat, QuantizedDesc, QuantizedTensor};

const THREADS: u32 = 256;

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
    unsafe { stream.device().kernel(&kernels::spec("repack.cu", &name, THREADS)) }
}

pub(super) fn prepare(weight: QuantizedTensor<Slice<'_>>, bytes: SliceMut<'_>) -> Result<()> {
    let (desc, codes, scales, global_scale) = weight.into_parts();
    let (stream, layout) = (codes.stream(), checked_layout(&desc, bytes.as_slice())?);
    stream.require_same(bytes.stream(), "the prepared weight")?;
    if bytes.capacity() == 0 {
        return Ok(());
    }
    // SAFETY: both sides were checked against `desc`.
    let kernel = unsafe { repacker(stream, "Prepare", desc.format()) }?;
    let params = PrepareParams { codes, scales, global_scale, weight: WeightMut { bytes, layout } };
    kernel.launch(stream, work(&layout), params)
}

pub(super) fn restore(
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
    kernel.launch(stream, work(&weight.layout), params)
}

/// A block even without any strip, for the global scale.
fn work(layout: &WeightLayout) -> Work {
    Work::tiles(layout.all_strips().max(1))
}
