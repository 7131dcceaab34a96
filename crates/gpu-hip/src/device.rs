//! Finding devices and describing them.

use std::ffi::{CStr, c_int};
use std::mem::{self, offset_of};

use gpu_core::{Capability, DeviceInfo, Error, Result};
use hip_runtime_sys::hipDeviceAttribute_t::{
    hipDeviceAttributeConcurrentManagedAccess, hipDeviceAttributeMaxSharedMemoryPerBlock,
    hipDeviceAttributeMultiprocessorCount,
};

use crate::library::{RUNTIME, RuntimeLibrary};
use crate::status::{Status, call};
use crate::target;

/// `hipDeviceProp_tR0600`, of ROCm 6 and 7. The bindings have only the shorter struct before it.
#[repr(C, align(8))]
pub(crate) struct Properties {
    name: [u8; 256],
    _between: [u8; 904],
    arch: [u8; 256],
    _after: [u8; 56],
}

const _: () = assert!(offset_of!(Properties, arch) == 1160 && size_of::<Properties>() == 1472);

/// The number of devices that ROCm sees, which may be 0.
///
/// A runtime that is absent, older than ROCm 6 or unable to start is an [`Error::Missing`].
pub fn device_count() -> Result<u32> {
    RuntimeLibrary::get()?;
    let mut count = 0;
    // SAFETY: Starting the runtime again does nothing, and the second call writes one integer.
    match unsafe { call!(hipInit(0)).and_then(|()| call!(hipGetDeviceCount(&mut count))) } {
        Ok(()) => Ok(count.unsigned_abs()),
        Err(error) if Status::NO_DEVICE.caused(&error) => Ok(0),
        // This is how early releases of ROCm 6 say that they found no GPU.
        Err(error) if Status::INVALID_DEVICE.caused(&error) => Ok(0),
        Err(error) => Err(Error::missing(
            RUNTIME,
            error.to_string(),
            "check that `rocminfo` works, and reboot if the driver was just updated",
        )),
    }
}

/// Finds a device that this backend can drive.
pub(crate) fn find(ordinal: u32) -> Result<(c_int, DeviceInfo)> {
    let id = format!("hip:{ordinal}");
    let refuse = |reason| Error::no_device(id.clone(), reason);
    let count = device_count()?;
    if ordinal >= count {
        return Err(refuse(absence(count)));
    }

    let (device, mut total_memory) = (ordinal.cast_signed(), 0);
    // SAFETY: The struct holds only bytes, and each call writes one value of the given type.
    let properties = unsafe {
        let mut properties: Properties = mem::zeroed();
        call!(hipGetDevicePropertiesR0600(&mut properties, device))?;
        call!(hipDeviceTotalMem(&mut total_memory, device))?;
        properties
    };
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: It writes one integer.
        unsafe { call!(hipDeviceGetAttribute(&mut value, attribute, device)) }
            .map(|()| value.unsigned_abs())
    };

    // The name has the device's modes, such as `:xnack+`, and code for another mode does not load.
    let mut target = target(&text(&properties.arch)).map_err(|error| refuse(error.to_string()))?;
    target.max_shared_bytes = attribute(hipDeviceAttributeMaxSharedMemoryPerBlock)?;
    let has_managed_memory = attribute(hipDeviceAttributeConcurrentManagedAccess)? != 0;
    target.capabilities = target.capabilities.with(Capability::ManagedMemory, has_managed_memory);
    let multiprocessors = attribute(hipDeviceAttributeMultiprocessorCount)?;
    let name = text(&properties.name);
    Ok((device, DeviceInfo::new(id, name, target, multiprocessors, total_memory as u64)))
}

fn text(field: &[u8]) -> String {
    CStr::from_bytes_until_nul(field).unwrap_or_default().to_string_lossy().into_owned()
}

/// Why a device is not among the `count` that exist.
fn absence(count: u32) -> String {
    let seen = match count {
        0 => "no GPU".to_owned(),
        1 => "only hip:0".to_owned(),
        _ => format!("only hip:0 to hip:{}", count - 1),
    };
    format!("ROCm sees {seen}; check `rocminfo`, access to /dev/kfd, and HIP_VISIBLE_DEVICES")
}
