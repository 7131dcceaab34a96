//! The kernel source of the calls that need more than the primitives.

use gpu_core::{KernelSpec, Library, Result, library};
use runtime::{Kernel, Params, Stream};

static SOURCES: Library = library!("tensor" in "src":
    "ops/bin.cu", "ops/copy.cu", "ops/elements.cuh", "ops/offsets.cu", "ops/search.cu",
    "ops/small.cu");

/// The threads in a block of each kernel.
pub(super) const THREADS: u32 = 256;
pub(super) const RESIDENT_BLOCKS: u32 = 4;

/// The kernel `name`, with its template arguments, from `file` of [`SOURCES`].
///
/// # Safety
///
/// As for [`Device::kernel`](runtime::Device::kernel). The launches must also pass the types in
/// `name`.
pub(super) unsafe fn load<P: Params>(
    stream: &Stream,
    file: &str,
    name: String,
) -> Result<Kernel<P>> {
    let spec = KernelSpec::new(name, ["#include \"tensor/ops/", file, "\""].concat(), THREADS);
    // SAFETY: passed on to the caller.
    unsafe { stream.device().kernel(&spec.library(&SOURCES).resident_blocks(RESIDENT_BLOCKS)) }
}
