//! Allocations and copies. Every function needs the device to be current.

use std::ffi::c_void;
use std::ptr;

use gpu_core::{DevicePtr, Error, MemoryInfo, MemoryKind, Result};
use hip_runtime_sys::hipMemcpyKind::hipMemcpyDefault;
use hip_runtime_sys::{self as sys, hipStream_t};

use crate::status::{Status, call};

/// Without coherence, the host and a running kernel would not see each other's atomics.
const PINNED: u32 =
    sys::hipHostMallocPortable | sys::hipHostMallocMapped | sys::hipHostMallocCoherent;

pub(crate) fn info() -> Result<MemoryInfo> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: It writes two sizes.
    unsafe { call!(hipMemGetInfo(&mut free, &mut total)) }?;
    Ok(MemoryInfo::new(free as u64, total as u64))
}

pub(crate) fn allocate(kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
    let (mut memory, size) = (ptr::null_mut(), size(bytes));
    // SAFETY: Each call writes one address, which is the same for the host and the device.
    let allocated = unsafe {
        match kind {
            MemoryKind::Device => call!(hipMalloc(&mut memory, size)),
            MemoryKind::Managed => {
                call!(hipMallocManaged(&mut memory, size, sys::hipMemAttachGlobal))
            }
            MemoryKind::Pinned => call!(hipHostMalloc(&mut memory, size, PINNED)),
            _ => Err(Error::Invalid(format!("HIP devices have no {kind} memory"))),
        }
    };
    match allocated {
        Err(error) if Status::OUT_OF_MEMORY.caused(&error) => {
            Err(Error::refused_allocation(kind, bytes, info().ok()))
        }
        allocated => allocated.map(|()| DevicePtr(memory.expose_provenance() as u64)),
    }
}

/// `memory` must be what [`allocate`] gave for `kind`, and no queued work may use it.
pub(crate) unsafe fn free(kind: MemoryKind, memory: DevicePtr) -> Result<()> {
    // SAFETY: The caller passes what `allocate` returned for `kind`.
    unsafe {
        match kind {
            MemoryKind::Pinned => call!(hipHostFree(pointer(memory))),
            _ => call!(hipFree(pointer(memory))),
        }
    }
}

/// Copies from or to the host, and waits. HIP does so anyway for pageable memory; pinned and
/// managed memory it would use only when the stream gets there, after the caller's borrow.
pub(crate) unsafe fn copy_and_wait(
    stream: hipStream_t,
    target: *mut c_void,
    source: *const c_void,
    bytes: usize,
) -> Result<()> {
    // SAFETY: The caller vouches for the stream and both ranges until this returns.
    unsafe {
        call!(hipMemcpyAsync(target, source, bytes, hipMemcpyDefault, stream))?;
        call!(hipStreamSynchronize(stream))
    }
}

pub(crate) fn pointer(address: DevicePtr) -> *mut c_void {
    ptr::with_exposed_provenance_mut(size(address.0))
}

/// ROCm runs only on 64-bit hosts, where this is exact.
pub(crate) fn size(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}
