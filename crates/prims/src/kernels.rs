//! The crate's kernel source, and the way from a template's name to a loaded kernel.

use gpu_core::{DType, KernelSpec, Library, Result, library};
use runtime::{Kernel, Params, Stream};

use crate::tuning::Shape;

static SOURCES: Library = library!("prims" in "src":
    "block/lookback.cuh", "block/merge_path.cuh", "block/rank.cuh", "block/scan.cuh",
    "block/stage.cuh", "block/ticket.cuh", "block/tile.cuh",
    "compact/select.cu",
    "merge.cu",
    "op.cuh", "order.cuh",
    "reduce/grid.cuh", "reduce/reduce.cu",
    "scan.cu",
    "segments/segments.cuh",
    "sort/count.cu", "sort/digit_chain.cuh", "sort/pass.cu",
);

/// The kernel `name`, with its template arguments, from `file` of [`SOURCES`].
///
/// # Safety
///
/// As for [`Device::kernel`](runtime::Device::kernel). Slices are untyped here, so the launches
/// must also pass the types in `name`, and scratch of the size that the kernel expects.
pub(crate) unsafe fn load<P: Params>(
    stream: &Stream,
    file: &str,
    name: String,
    shape: Shape,
) -> Result<Kernel<P>> {
    let spec = KernelSpec::new(name, format!("#include \"prims/{file}\""), shape.threads)
        .library(&SOURCES)
        .resident_blocks(shape.resident_blocks);
    // SAFETY: passed on to the caller.
    unsafe { stream.device().kernel(&spec) }
}

/// The C++ type as which a kernel moves items that it does not read, or stands in for absent ones.
pub(crate) fn moved_as(dtype: Option<DType>) -> &'static str {
    dtype.and_then(DType::unsigned).map_or("ww::Nothing", DType::cpp_name)
}
