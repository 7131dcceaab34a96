//! Allocations, copies and fills. Addresses and sizes are `u64`, as ROCm's hosts have 64 bits.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::slice;

use gpu_core::{DevicePtr, Driver, MemoryInfo, MemoryKind, RawStream};
use hip_runtime_sys::hipError_t::*;
use hip_runtime_sys::hipMemcpyKind::{self, hipMemcpyDefault};
use hip_runtime_sys::{hipHostMallocCoherent, hipMemAttachGlobal};
use parking_lot::Mutex;

use crate::capture;
use crate::device::Device;
use crate::status::{Outcome, answer, require};
use crate::stream::device_of;

/// By their first address.
static ALLOCATIONS: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct Allocation {
    device: &'static Device,
    kind: MemoryKind,
    bytes: u64,
}

/// Asking for no bytes succeeds, with a null pointer.
fn allocate(kind: MemoryKind, address: &mut u64, bytes: u64) -> Outcome {
    capture::guard_unsafe_call()?;
    *address = 0;
    if bytes > 0 {
        let device = Device::current()?;
        // SAFETY: The size is above zero.
        *address = unsafe { device.emu.allocate(kind, bytes) }?.0;
        ALLOCATIONS.lock().insert(*address, Allocation { device, kind, bytes });
    }
    Ok(())
}

fn free(address: u64, is_pinned: bool) -> Outcome {
    capture::guard_unsafe_call()?;
    if address == 0 {
        return Ok(());
    }
    let Allocation { device, kind, .. } =
        *ALLOCATIONS.lock().get(&address).ok_or(hipErrorInvalidValue)?;
    require((kind == MemoryKind::Pinned) == is_pinned, hipErrorInvalidValue)?;
    ALLOCATIONS.lock().remove(&address);
    // SAFETY: The emulator checks the address, and runs all queued work first.
    Ok(unsafe { device.emu.free(kind, DevicePtr(address)) }?)
}

fn is_pageable(address: u64) -> bool {
    let allocations = ALLOCATIONS.lock();
    let below = allocations.range(..=address).next_back();
    below.is_none_or(|(start, allocation)| address - start >= allocation.bytes)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipMalloc(address: &mut u64, bytes: u64) -> c_int {
    answer("hipMalloc", || allocate(MemoryKind::Device, address, bytes))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipMallocManaged(address: &mut u64, bytes: u64, flags: c_uint) -> c_int {
    answer("hipMallocManaged", || {
        require(bytes > 0 && flags == hipMemAttachGlobal, hipErrorInvalidValue)?;
        allocate(MemoryKind::Managed, address, bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(address: &mut u64, bytes: u64, flags: c_uint) -> c_int {
    answer("hipHostMalloc", || {
        require(flags & hipHostMallocCoherent != 0, hipErrorNotSupported)?;
        allocate(MemoryKind::Pinned, address, bytes)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipFree(address: u64) -> c_int {
    answer("hipFree", || free(address, false))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipHostFree(address: u64) -> c_int {
    answer("hipHostFree", || free(address, true))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free_bytes: &mut u64, total_bytes: &mut u64) -> c_int {
    answer("hipMemGetInfo", || {
        let MemoryInfo { free, total, .. } = Device::current()?.emu.memory_info()?;
        (*free_bytes, *total_bytes) = (free, total);
        Ok(())
    })
}

/// Pageable memory is used during the call, and any other only when the stream gets there.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyAsync(
    target: *mut u8,
    source: *const u8,
    bytes: usize,
    kind: hipMemcpyKind,
    stream: usize,
) -> c_int {
    answer("hipMemcpyAsync", || {
        require(kind == hipMemcpyDefault, hipErrorNotSupported)?;
        let (emu, stream) = (&device_of(stream)?.emu, RawStream(stream));
        let (to, from) = (DevicePtr(target as u64), DevicePtr(source as u64));
        // SAFETY: The caller vouches for a pageable range, and the emulator checks any other.
        Ok(unsafe {
            match (is_pageable(to.0), is_pageable(from.0)) {
                _ if bytes == 0 => Ok(()),
                (false, true) => emu.upload(stream, to, slice::from_raw_parts(source, bytes)),
                (true, false) => {
                    emu.download(stream, slice::from_raw_parts_mut(target, bytes), from)
                }
                _ => emu.copy(stream, to, from, bytes as u64),
            }
        }?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipMemsetAsync(
    target: u64,
    value: c_int,
    bytes: u64,
    stream: usize,
) -> c_int {
    answer("hipMemsetAsync", || {
        let (emu, [low_byte, ..]) = (&device_of(stream)?.emu, value.to_le_bytes());
        if bytes > 0 {
            // SAFETY: The emulator checks the handle and the range.
            unsafe { emu.fill(RawStream(stream), DevicePtr(target), low_byte, bytes) }?;
        }
        Ok(())
    })
}
