//! Finding devices and describing them.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::{CUdevice, CUdevice_attribute};
use gpu_core::{DeviceInfo, Error, Result};

use crate::library::{DriverLibrary, missing_driver};
use crate::status::{Status, call};
use crate::target::{self, OLDEST_SM};

/// The number of devices that the driver sees, which may be 0.
///
/// A driver that is absent, a stub, older than CUDA 12.0 or unable to start is an
/// [`Error::Missing`].
pub fn device_count() -> Result<u32> {
    DriverLibrary::get()?;
    // SAFETY: The library is loaded, and starting it again does nothing.
    match unsafe { call!(cuInit(0)) } {
        Ok(()) => {}
        Err(error) if Status::NO_DEVICE.caused(&error) => return Ok(0),
        Err(error) => {
            let remedy = "check that `nvidia-smi` works, and reboot if the driver was just updated";
            return Err(missing_driver(error.to_string(), remedy));
        }
    }
    let mut count = 0;
    // SAFETY: It writes one integer.
    unsafe { call!(cuDeviceGetCount(&mut count)) }?;
    Ok(count.unsigned_abs())
}

/// Finds a device that this backend can drive. It makes no context.
pub(crate) fn find(ordinal: u32) -> Result<(CUdevice, DeviceInfo)> {
    use CUdevice_attribute::*;

    let index = check_ordinal(ordinal, device_count()?)?;
    let (mut device, mut total_memory, mut name) = (0, 0, [0u8; 256]);
    // SAFETY: The driver has started. Each call writes one value, or a name of at most 255 bytes.
    unsafe {
        call!(cuDeviceGet(&mut device, index))?;
        call!(cuDeviceTotalMem_v2(&mut total_memory, device))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: It writes one integer.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }
            .map(|()| value.unsigned_abs())
    };

    let sm = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    check_age(ordinal, &name, sm)?;
    let target = target::of_device(
        sm,
        attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        // Without it, the host faults on managed memory while any kernel runs.
        attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
    );
    let multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    Ok((device, DeviceInfo::new(id(ordinal), name, target, multiprocessors, total_memory as u64)))
}

fn id(ordinal: u32) -> String {
    format!("cuda:{ordinal}")
}

fn check_ordinal(ordinal: u32, count: u32) -> Result<c_int> {
    let seen = match count {
        _ if ordinal < count => return Ok(ordinal.cast_signed()),
        0 => "no GPU".to_owned(),
        1 => "only cuda:0".to_owned(),
        _ => format!("only cuda:0 to cuda:{}", count - 1),
    };
    let reason =
        format!("the NVIDIA driver sees {seen}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
    Err(Error::no_device(id(ordinal), reason))
}

fn check_age(ordinal: u32, name: &str, sm: u32) -> Result<()> {
    if sm >= OLDEST_SM {
        return Ok(());
    }
    let reason = format!(
        "{name} is sm_{sm}, which lacks ordered atomics; use sm_{OLDEST_SM} (Volta) or later"
    );
    Err(Error::no_device(id(ordinal), reason))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(0, 0, "cuda:0: the NVIDIA driver sees no GPU")]
    #[case(1, 1, "cuda:1: the NVIDIA driver sees only cuda:0;")]
    #[case(u32::MAX, 4, "only cuda:0 to cuda:3")]
    fn an_absent_device_names_the_others(
        #[case] ordinal: u32,
        #[case] count: u32,
        #[case] text: &str,
    ) {
        let error = check_ordinal(ordinal, count).unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }

    #[test]
    fn the_last_device_is_in_range() {
        assert_eq!(check_ordinal(3, 4), Ok(3));
    }

    #[test]
    fn an_old_device_says_what_is_needed() {
        let message = check_age(0, "GTX 1080", 61).unwrap_err().to_string();
        assert!(message.contains("GTX 1080 is sm_61") && message.contains("sm_70"), "{message}");
        assert_eq!(check_age(0, "V100", 70), Ok(()));
    }
}
