//! The two devices, and each thread's current one.

use std::cell::Cell;
use std::env;
use std::ffi::{c_int, c_uint};
use std::sync::LazyLock;

use gpu_core::Driver;
use gpu_emu::EmuDriver;
use hip_runtime_sys::hipDeviceAttribute_t::{self, *};
use hip_runtime_sys::hipError_t::*;

use crate::status::{Outcome, answer, require, undefined};

/// The size of `hipDeviceProp_tR0600`, and the offset of its `gcnArchName`.
const PROPERTIES_BYTES: usize = 1472;
const ARCH_OFFSET: usize = 1160;

/// Each architecture, with the emulator's profile for it.
const MODELS: [(&str, &str); 2] = [("gfx90a:sramecc+:xnack+", "wave64"), ("gfx1036", "rdna")];

static DEVICES: LazyLock<gpu_core::Result<Vec<Device>>> = LazyLock::new(|| {
    let settings = env::var("HIP_DOUBLE_SETTINGS").unwrap_or_default();
    let make = |(ordinal, (arch, profile))| {
        let emu = EmuDriver::new(format!("{profile},{settings}").parse()?)?;
        Ok(Device { ordinal, arch, emu })
    };
    (0..).zip(MODELS).map(make).collect()
});

thread_local! {
    static CURRENT: Cell<c_int> = const { Cell::new(0) };
}

pub(crate) struct Device {
    pub(crate) ordinal: c_int,
    pub(crate) arch: &'static str,
    /// It checks every handle, size and range, so no argument makes its unsafe methods unsound.
    pub(crate) emu: EmuDriver,
}

impl Device {
    pub(crate) fn current() -> Outcome<&'static Self> {
        Self::get(CURRENT.get())
    }

    fn get(ordinal: c_int) -> Outcome<&'static Self> {
        let devices = DEVICES.as_ref().map_err(Clone::clone)?;
        Ok(devices.iter().find(|device| device.ordinal == ordinal).ok_or(hipErrorInvalidDevice)?)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: c_uint) -> c_int {
    answer("hipInit", || require(flags == 0, hipErrorInvalidValue).and(Device::get(0).map(drop)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: &mut c_int) -> c_int {
    answer("hipGetDeviceCount", || {
        *count = MODELS.len().try_into().unwrap_or(c_int::MAX);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipGetDevice(ordinal: &mut c_int) -> c_int {
    answer("hipGetDevice", || Device::current().map(|device| *ordinal = device.ordinal))
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipSetDevice(ordinal: c_int) -> c_int {
    answer("hipSetDevice", || Device::get(ordinal).map(|_| CURRENT.set(ordinal)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(
    properties: &mut [u8; PROPERTIES_BYTES],
    ordinal: c_int,
) -> c_int {
    answer("hipGetDevicePropertiesR0600", || {
        let Device { arch, emu, .. } = Device::get(ordinal)?;
        // A caller that reads at another offset finds no string.
        properties.fill(0xFF);
        for (offset, text) in
            [(0, &*format!("hip-double: {}", emu.info().name)), (ARCH_OFFSET, arch)]
        {
            properties[offset..][..=text.len()].copy_from_slice(format!("{text}\0").as_bytes());
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(
    value: &mut c_int,
    attribute: hipDeviceAttribute_t,
    ordinal: c_int,
) -> c_int {
    answer("hipDeviceGetAttribute", || {
        let info = Device::get(ordinal)?.emu.info();
        *value = match attribute {
            hipDeviceAttributeMultiprocessorCount => info.multiprocessors.cast_signed(),
            hipDeviceAttributeMaxSharedMemoryPerBlock => info.target.max_shared_bytes.cast_signed(),
            hipDeviceAttributeConcurrentManagedAccess => {
                info.target.capabilities.has(gpu_core::Capability::ManagedMemory).into()
            }
            _ => return Err(undefined("the double lacks this device attribute")),
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: &mut u64, ordinal: c_int) -> c_int {
    answer("hipDeviceTotalMem", || {
        Device::get(ordinal).map(|device| *bytes = device.emu.info().total_memory)
    })
}
