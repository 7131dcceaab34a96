//! The caching, stream-ordered GPU memory allocator of warpwave.
//!
//! A stream takes its memory from an [`Allocator`]. A framework can bring its own; the default is
//! [`CachingAllocator`], which rests on these decisions:
//!
//! - Requests are rounded up to a size class, by at most 12.5% or 512 bytes. Blocks are never split
//!   or joined, so each is one allocation of the driver.
//! - A freed block stays with its stream, whose order makes it safe to reuse there at once. A warm
//!   allocate and free thus makes no driver call, and records no event.
//! - Events are recorded late: when another stream lacks a block of that class, or when the stream
//!   is retired. Once the event is complete, the block is anybody's. The price is that streams
//!   which pass buffers both ways can cache as many blocks as their largest imbalance.
//! - A stream that misses a block that it gave away keeps one more from then on, up to the most
//!   that it has had in use at once, so busy streams soon stop taking from each other.
//! - A class thus grows only when each of its blocks is in use, is kept by a stream, or has work
//!   that was not seen to have run. During a capture, no work is seen to have run.
//! - Only [`trim`](CachingAllocator::trim), running out of memory and dropping the allocator wait
//!   for the device or give memory back.
//! - Drivers grant more managed memory than the device has, and using it can hang the GPU, so the
//!   allocator keeps that account itself.

mod budget;
mod caching;
mod capture;
mod class;
mod config;
mod fence;
mod pool;
mod shelf;
mod stats;

use gpu_core::{DevicePtr, MemoryKind, RawStream, Result};

pub use caching::CachingAllocator;
#[doc(hidden)]
pub use capture::CaptureGuard;
pub use config::AllocatorConfig;
pub use stats::{MemoryStats, MemoryUsage};

/// What a stream takes its memory from. A framework can implement it.
///
/// # Safety
///
/// Memory from [`allocate`](Self::allocate) must be as large as requested and aligned to 256 bytes.
/// From that point of the stream up to the point of its [`free`](Self::free), it must stay valid,
/// and no other owner's work may use it.
pub unsafe trait Allocator: Send + Sync {
    /// Memory that work queued on `stream` from now on may use. Earlier work of the stream may
    /// still be using it, so the host and other streams must wait for the stream first.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the allocator's device.
    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64, stream: RawStream)
    -> Result<DevicePtr>;

    /// Gives memory back, without waiting for the work that uses it.
    ///
    /// # Safety
    ///
    /// `memory` must come from [`allocate`](Self::allocate) with this `kind` and `bytes`, and be
    /// freed once. All work that uses it must be queued on the live `stream` already, or be ordered
    /// before that by an event. It need not be the stream that allocated. An implementation may ask
    /// for notice before that stream is destroyed, as [`CachingAllocator`] does.
    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr, bytes: u64, stream: RawStream);
}
