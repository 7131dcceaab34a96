//! From a name to a device.

use std::io::Write;
use std::path::Path;
use std::sync::Once;

use gpu_core::{DeviceInfo, Error, Result};
use runtime::{Device, DeviceConfig};

use crate::backends::{GPU_BACKENDS, GpuBackend, Parts, open_emulator};

/// Opens a device by name. Open it once and clone it: each call makes a new allocator.
///
/// | Name | Device |
/// |---|---|
/// | `auto` | What `WARPWAVE_DEVICE` names; else the first GPU that works; else the emulator, with a warning |
/// | `cuda`, `cuda:1` | The first NVIDIA GPU, or the one with that number |
/// | `hip`, `hip:1` | The first AMD GPU, or the one with that number |
/// | `emu`, `emu:wave64`, `emu:rdna,seed=7` | The emulator, with a profile and settings |
///
/// The warning comes once in a process. It goes to the `log` crate's logger if that takes warnings,
/// and otherwise to standard error.
pub fn open(name: &str) -> Result<Device> {
    open_with(name, DeviceConfig::from_env()?)
}

/// Like [`open`], with `config` in place of the environment's memory and cache settings.
pub fn open_with(name: &str, config: DeviceConfig) -> Result<Device> {
    let chosen = std::env::var_os("WARPWAVE_DEVICE").unwrap_or_default();
    let (driver, compiler) = match (normalize(name), normalize(&chosen.to_string_lossy())) {
        (name, _) if name != "auto" => open_named(&name)?,
        (_, chosen) if chosen != "auto" && !chosen.is_empty() => open_named(&chosen)?,
        _ => open_best()?,
    };
    // SAFETY: both parts are of one backend.
    Ok(unsafe { Device::new(driver, compiler, config) })
}

/// What [`devices`] found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The devices that open, the best first.
    pub available: Vec<DeviceInfo>,
    /// The backends and devices that do not, by name, with the reason.
    pub unavailable: Vec<(String, Error)>,
}

/// Tries every GPU and the emulator.
pub fn devices() -> Survey {
    let emulator = std::iter::once(("emu".to_owned(), open_emulator("")));
    let mut survey = Survey::default();
    for (name, outcome) in GPU_BACKENDS.iter().flat_map(attempts).chain(emulator) {
        match outcome {
            Ok((driver, _)) => survey.available.push(driver.info().clone()),
            Err(error) => survey.unavailable.push((name, error)),
        }
    }
    survey
}

fn normalize(name: &str) -> String {
    name.trim().to_ascii_lowercase()
}

fn open_named(name: &str) -> Result<Parts> {
    let refuse = |reason: String| Error::no_device(format!("{name:?}"), reason);
    let (backend, detail) = name.split_once(':').unwrap_or((name, ""));
    if backend == "emu" {
        return open_emulator(detail);
    }
    let Some(backend) = GPU_BACKENDS.iter().find(|known| known.name == backend) else {
        let gpus: String = GPU_BACKENDS.iter().map(|known| format!("{}:N, ", known.name)).collect();
        return Err(refuse(format!("a device's name is auto, {gpus}emu or emu:PROFILE")));
    };
    let ordinal = if detail.is_empty() { Ok(0) } else { detail.parse() };
    (backend.open)(ordinal.map_err(|_| refuse(format!("{detail:?} is not a device's number")))?)
}

/// Opens a backend's devices one at a time. A backend that has none gives one error.
fn attempts(backend: &GpuBackend) -> impl Iterator<Item = (String, Result<Parts>)> {
    let count = (backend.device_count)().and_then(|count| match count {
        0 => {
            Err(Error::no_device(backend.name, "its driver sees no GPU that this process may use"))
        }
        count => Ok(count),
    });
    let ordinals = 0..*count.as_ref().unwrap_or(&0);
    let absent = count.err().map(|error| (backend.name.to_owned(), Err(error)));
    let open = |ordinal| (format!("{}:{ordinal}", backend.name), (backend.open)(ordinal));
    absent.into_iter().chain(ordinals.map(open))
}

fn open_best() -> Result<Parts> {
    let obstacles = match first_gpu(GPU_BACKENDS, Path::new("/")) {
        Ok(parts) => return Ok(parts),
        Err(obstacles) => obstacles,
    };
    let parts = open_emulator("")
        .map_err(|error| Error::no_device("any device", format!("{obstacles}, and {error}")))?;
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        warn(&format!(
            "{obstacles}. Running on the CPU emulator, which is slow; set WARPWAVE_DEVICE=emu to \
             choose it without this warning"
        ));
    });
    Ok(parts)
}

/// The first GPU that opens, or what stands in the way of those that the system at `root` has.
fn first_gpu(backends: &[GpuBackend], root: &Path) -> Result<Parts, String> {
    let mut obstacles = Vec::new();
    for backend in backends {
        for (name, outcome) in attempts(backend) {
            match outcome {
                Ok(parts) => return Ok(parts),
                // A missing library is only worth a word where there is a GPU for it.
                Err(_) if name == backend.name && !backend.vendor.has_gpu(root) => {}
                Err(error) => obstacles
                    .push(format!("an {} GPU cannot be used: {error}", backend.vendor.name())),
            }
        }
    }
    Err(if obstacles.is_empty() { "no GPU was found".into() } else { obstacles.join("; ") })
}

fn warn(message: &str) {
    if log::log_enabled!(log::Level::Warn) {
        log::warn!("{message}");
    } else {
        // Unlike `eprintln!`, this does not panic if standard error is closed.
        let _unreportable = writeln!(std::io::stderr(), "warpwave: warning: {message}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::Vendor;

    fn missing(component: &str) -> Error {
        Error::missing(component, "absent", "get it")
    }

    fn obstacles(device_count: fn() -> Result<u32>, has_hardware: bool) -> String {
        let root = tempfile::tempdir().unwrap();
        if has_hardware {
            std::fs::create_dir_all(root.path().join("dev/nvidiactl")).unwrap();
        }
        let open = |_| Err(missing("NVRTC"));
        let backend = GpuBackend { name: "cuda", vendor: Vendor::Nvidia, device_count, open };
        first_gpu(&[backend], root.path()).err().unwrap()
    }

    #[test]
    fn a_missing_driver_is_named_only_where_there_is_a_gpu() {
        let no_driver = || Err(missing("libcuda"));
        assert_eq!(obstacles(no_driver, false), "no GPU was found");
        assert_eq!(
            obstacles(no_driver, true),
            "an NVIDIA GPU cannot be used: libcuda is not available (absent); get it"
        );
    }

    #[test]
    fn a_gpu_that_the_driver_counts_is_always_explained() {
        assert!(obstacles(|| Ok(1), false).contains("NVRTC is not available"));
    }

    #[test]
    fn a_bad_name_is_explained() {
        let message = |name| open_named(name).err().unwrap().to_string();
        assert!(message("gpu").contains("cuda:N"));
        assert!(message("cuda:first").contains("\"first\" is not a device's number"));
    }
}
