//! Allocations and copies. Every function needs a current context.

use cudarc::driver::sys::{self, CUmemAttach_flags, CUpointer_attribute, CUstream};
use gpu_core::{DevicePtr, Error, MemoryInfo, MemoryKind, Result};

use crate::status::{Status, call};

/// The size of the pieces in which an upload leaves pinned or managed memory.
const STAGING_BYTES: usize = 1 << 20;

pub(crate) unsafe fn info() -> Result<MemoryInfo> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: It writes two sizes.
    unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
    Ok(MemoryInfo::new(free as u64, total as u64))
}

pub(crate) unsafe fn allocate(kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
    const ANY_STREAM: u32 = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
    const PORTABLE_AND_MAPPED: u32 = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;

    let mut address = 0;
    // SAFETY: Each call writes one address. Addressing is unified, so a host pointer is one too.
    unsafe {
        let allocated = match kind {
            MemoryKind::Device => call!(cuMemAlloc_v2(&mut address, size(bytes))),
            MemoryKind::Managed => call!(cuMemAllocManaged(&mut address, size(bytes), ANY_STREAM)),
            MemoryKind::Pinned => {
                call!(cuMemHostAlloc((&raw mut address).cast(), size(bytes), PORTABLE_AND_MAPPED))
            }
            _ => Err(Error::Invalid(format!("CUDA devices have no {kind} memory"))),
        };
        allocated.map_err(|error| name_shortage(error, kind, bytes, || info()))?;
    }
    Ok(DevicePtr(address))
}

/// `memory` must be what [`allocate`] gave for `kind`, and no queued work may use it.
pub(crate) unsafe fn free(kind: MemoryKind, memory: DevicePtr) -> Result<()> {
    // SAFETY: The caller passes what `allocate` returned for `kind`.
    unsafe {
        match kind {
            MemoryKind::Pinned => call!(cuMemFreeHost(memory.0 as *mut _)),
            _ => call!(cuMemFree_v2(memory.0)),
        }
    }
}

/// The driver reads pageable memory during the call, but pinned and managed memory only when the
/// stream gets there. Passing those through pageable memory avoids a wait for the stream.
pub(crate) unsafe fn upload(stream: CUstream, target: DevicePtr, source: &[u8]) -> Result<()> {
    // SAFETY: The caller vouches for the target, and each source is live and pageable.
    unsafe {
        let send = |offset: usize, pageable: &[u8]| {
            let source = pageable.as_ptr() as u64;
            call!(cuMemcpyAsync(target.0 + offset as u64, source, pageable.len(), stream))
        };
        if is_pageable(source)? {
            return send(0, source);
        }
        let mut staging = Vec::new();
        source.chunks(STAGING_BYTES).enumerate().try_for_each(|(index, piece)| {
            piece.clone_into(&mut staging);
            send(index * STAGING_BYTES, &staging)
        })
    }
}

pub(crate) unsafe fn download(
    stream: CUstream,
    target: &mut [u8],
    source: DevicePtr,
) -> Result<()> {
    // SAFETY: The caller vouches for the source, and the copy ends before the borrow of `target`.
    unsafe {
        call!(cuMemcpyAsync(target.as_mut_ptr() as u64, source.0, target.len(), stream))?;
        call!(cuStreamSynchronize(stream))
    }
}

/// CUDA runs only on 64-bit hosts, where this is exact.
pub(crate) fn size(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}

unsafe fn is_pageable(host: &[u8]) -> Result<bool> {
    let mut attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    let mut memory_type = 0u32;
    let mut output = (&raw mut memory_type).cast();
    // SAFETY: It writes one `unsigned int`, which is 0 for memory that the driver does not know.
    unsafe { call!(cuPointerGetAttributes(1, &mut attribute, &mut output, host.as_ptr() as u64)) }?;
    Ok(memory_type == 0)
}

fn name_shortage(
    error: Error,
    kind: MemoryKind,
    requested: u64,
    info: impl FnOnce() -> Result<MemoryInfo>,
) -> Error {
    if !Status::OUT_OF_MEMORY.caused(&error) {
        return error;
    }
    Error::refused_allocation(kind, requested, info().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lack_of_memory_is_out_of_memory() {
        let failure = |code| Error::driver("cuMemAlloc_v2", code, String::new());
        let info = || Ok(MemoryInfo::new(10, 80));
        let name = |code| name_shortage(failure(code), MemoryKind::Device, 99, info);
        assert_eq!(
            name(2).to_string(),
            "out of device memory: 99 bytes were requested, but 10 of the device's 80 are free"
        );
        assert_eq!(name(1), failure(1));
    }
}
