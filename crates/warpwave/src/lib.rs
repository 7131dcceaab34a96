//! GPU sort, reduce, scan, select and merge, from one kernel source for every backend.
//!
//! ```
//! use warpwave::prims::{self, op, pred};
//!
//! let stream = warpwave::open("auto")?.stream()?;
//! let mut keys = stream.upload(&[30u32, 10, 20])?;
//! prims::sort(&mut keys)?; // queued; nothing waits
//! let big = prims::select(&keys, pred::gt(15))?; // its length stays on the device
//! assert_eq!(prims::reduce(&big, op::Sum)?.read()?, 50);
//! # Ok::<(), warpwave::Error>(())
//! ```
//!
//! [`open`] gives a [`Device`], whose [`Stream`]s own [`Buffer`]s. The algorithms are in [`prims`],
//! and [`kernel`] has what it takes to write your own. [`tensor`] has packed, low-precision tensors;
//! the default feature `safetensors` adds their files.
//!
//! | Feature | Backend | Needs at run time |
//! |---|---|---|
//! | `cuda` (default) | NVIDIA GPUs from sm_70 | The driver and NVRTC, of CUDA 12 or later |
//! | `hip` | AMD GPUs from gfx900, on Linux; only compiled and emulated so far | ROCm 6 or 7 |
//! | `emu` (default) | The same kernels on the CPU, for correctness and not for speed | A C++17 compiler |
//!
//! With `hip`, add the line `[target.x86_64-unknown-linux-gnu.amdhip64]` to your project's
//! `.cargo/config.toml`. Building then needs no ROCm, and the program starts without it.
//!
//! The supported API is what this crate's documentation shows. Enums, their variants with named
//! fields, and records can grow, so match them with `_` and `..`. The types of `half` and the traits
//! of `bytemuck`, `num-traits` and `serde` are part of it.

mod backends;
mod discovery;
mod hardware;

pub use discovery::{Survey, devices, open, open_with};
pub use gpu_core::{
    Capabilities, Capability, CustomType, DType, DeviceInfo, DevicePtr, Dyn, Element, Error, Item,
    Kind, MAX_ITEM_BYTES, MemoryInfo, MemoryKind, RawStream, Result, Target, element,
};
pub use half::{bf16, f16};
#[doc(inline)]
pub use prims;
pub use runtime::{
    Allocator, AllocatorConfig, AsSlice, AsSliceMut, Buffer, CachingAllocator, Device,
    DeviceConfig, Event, Graph, MemoryStats, MemoryUsage, Scalar, Slice, SliceMut, Stream,
};
#[doc(inline)]
pub use tensor;

/// Kernels of your own, in the C++ vocabulary that runs on every backend.
///
/// ```
/// use warpwave::SliceMut;
/// use warpwave::kernel::{Kernel, KernelSpec, Work, kernel_params};
///
/// const SOURCE: &str = r#"
/// struct Scale {
///   struct Params { ww::Span<float> items; float factor; };
///   struct Shared {};
///   static WW_DEVICE void run(const Params& params, Shared&) {
///     const ww::u64 first = ww::u64(ww::block_index()) * ww::BLOCK_THREADS + ww::thread_index();
///     const ww::u64 stride = ww::u64(ww::block_count()) * ww::BLOCK_THREADS;
///     for (ww::u64 i = first; i < params.items.size(); i += stride) params.items[i] *= params.factor;
///   }
/// };"#;
///
/// kernel_params! {
///     struct ScaleParams<'a> {
///         items: SliceMut<'a, f32>,
///         factor: f32,
///     }
/// }
///
/// let device = warpwave::open("auto")?;
/// // SAFETY: the parameters match, and the kernel stays below the slice's length.
/// let scale: Kernel<ScaleParams> = unsafe { device.kernel(&KernelSpec::new("Scale", SOURCE, 256)) }?;
///
/// let stream = device.stream()?;
/// let mut items = stream.upload(&[1.0f32, 2.0])?;
/// scale.launch(&stream, Work::items(2, 256), ScaleParams { items: items.as_slice_mut(), factor: 3.0 })?;
/// assert_eq!(items.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub mod kernel {
    pub use gpu_core::{KernelSpec, Library, Work, library};
    pub use runtime::{FaultFlag, Kernel, Param, Params, kernel_params};
}

/// What a backend of your own implements. [`Device::new`] makes a device of it.
pub mod backend {
    pub use gpu_core::{
        Binary, Compiler, Driver, Geometry, Program, RawEvent, RawGraph, RawKernel, SourceFile,
    };
    #[doc(hidden)]
    pub use gpu_core::{BoxShape, EncodedBoxes};
}
