//! The safe layer of warpwave: devices, streams, buffers, graphs and kernels, on any backend.
//!
//! - Every check on a call is made here, once. The drivers below validate nothing.
//! - A [`Buffer`] belongs to one [`Stream`], and all work on it is queued there. That makes it safe
//!   to drop a buffer with work in flight: its memory is reused only behind that work.
//! - Algorithms take a [`Slice`] or [`SliceMut`], whose length may live on the device. Only reading
//!   a result waits.
//! - Slices carry their [`DType`](gpu_core::DType) at run time, so typed and untyped
//!   ([`Dyn`](gpu_core::Dyn)) callers share one implementation.
//! - Kernels get slices, never bare addresses, so a launch can check their stream and a [`Graph`]
//!   can keep their memory alive.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("warpwave needs a 64-bit, little-endian host, whose layouts match the device's");

mod allocation;
mod buffer;
mod capture;
mod device;
mod event;
mod fault;
mod graph;
mod handover;
mod kernel;
mod kernel_cache;
mod params;
mod scalar;
mod slice;
mod stream;
mod transfer;
mod view;

pub use allocator::{Allocator, AllocatorConfig, CachingAllocator, MemoryStats, MemoryUsage};
pub use buffer::Buffer;
pub use device::{Device, DeviceConfig};
pub use event::Event;
pub use fault::FaultFlag;
pub use graph::Graph;
pub use kernel::Kernel;
#[doc(hidden)]
pub use params::{BoxMap, Packer};
pub use params::{Param, Params};
pub use scalar::Scalar;
pub use slice::{AsSlice, AsSliceMut, Slice, SliceMut};
pub use stream::Stream;

#[doc(hidden)]
pub use gpu_core as __core;

/// Reports a failure in a destructor, which cannot return it.
fn warn_on_failure(action: &str, outcome: gpu_core::Result<()>) {
    if let Err(error) = outcome {
        log::warn!("could not {action}: {error}");
    }
}
