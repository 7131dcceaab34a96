//! Finding the driver library.
//!
//! `cudarc` panics on a missing library or symbol, so this looks first, in the same places.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::error::Error as _;
use std::ffi::{c_char, c_int};
use std::path::Path;
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUevent};
use gpu_core::{Error, Result};
use libloading::Library;

use crate::status::Status;
use crate::version::Version;

/// Lists the functions that [`call!`](crate::status::call) can reach, so that none goes unchecked.
macro_rules! driver_functions {
    ($($function:ident),+ $(,)?) => {
        pub(crate) use sys::{$($function),+};
        const SYMBOLS: &[&str] = &[$(stringify!($function)),+];
    };
}

// Each is in every driver and in every version of `cudarc`'s bindings from CUDA 12.0 on.
driver_functions! {
    cuInit,
    cuDeviceGet, cuDeviceGetAttribute, cuDeviceGetCount, cuDeviceGetName, cuDeviceTotalMem_v2,
    cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRetain,
    cuCtxGetCurrent, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2, cuCtxSynchronize,
    cuMemAlloc_v2, cuMemAllocManaged, cuMemFree_v2, cuMemFreeHost, cuMemGetInfo_v2, cuMemHostAlloc,
    cuMemcpyAsync, cuMemsetD8Async, cuPointerGetAttributes,
    cuStreamCreate, cuStreamDestroy_v2, cuStreamSynchronize, cuStreamWaitEvent,
    cuEventCreate, cuEventDestroy_v2, cuEventQuery, cuEventRecord, cuEventSynchronize,
    cuFuncSetAttribute, cuLaunchKernel, cuModuleGetFunction, cuModuleLoadData, cuModuleUnload,
    cuLaunchKernelEx, cuTensorMapEncodeTiled,
    cuStreamBeginCapture_v2, cuStreamEndCapture, cuThreadExchangeStreamCaptureMode,
    cuGraphDestroy, cuGraphExecDestroy, cuGraphInstantiateWithFlags, cuGraphLaunch,
}

const INSTALL: &str = "install NVIDIA's driver, version 525 or later";

/// The driver library, with every function that this crate calls.
#[derive(Debug)]
pub(crate) struct DriverLibrary {
    /// The latest CUDA that it supports.
    pub(crate) version: Version,
    /// `cuEventElapsedTime`, which the bindings name differently from version to version.
    pub(crate) elapsed_time: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> c_int,
    /// `cuGetErrorString`, which must also take codes that the bindings' enum lacks.
    pub(crate) error_string: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int,
    _loaded: Library,
}

impl DriverLibrary {
    /// Loads it once. No driver function may be called before this has succeeded.
    pub(crate) fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<DriverLibrary>> =
            LazyLock::new(|| DriverLibrary::probe(&candidates()));
        LIBRARY.as_ref().map_err(Error::clone)
    }

    /// Examines the first of `names` that loads, as that is the one that `cudarc` will take.
    fn probe(names: &[String]) -> Result<Self> {
        let found = names.iter().find_map(|name| Some((name, open(name.as_ref()).ok()?)));
        let Some((name, library)) = found else {
            let remedy = format!("{INSTALL}, or give the container access to the GPU");
            return Err(missing_driver("its library, libcuda, was not found", remedy));
        };
        let incomplete = |cause| missing_driver(format!("{name} {cause}"), INSTALL);

        // SAFETY: The type is that of `cuda.h`, and the pointer is used while `library` lives.
        let get_version: unsafe extern "C" fn(*mut c_int) -> c_int =
            unsafe { function(&library, "cuDriverGetVersion") }.map_err(incomplete)?;
        let mut code = 0;
        // SAFETY: It writes one integer, and needs no `cuInit`.
        if Status(unsafe { get_version(&mut code) }) == Status::STUB_LIBRARY {
            let remedy = format!("{INSTALL}, and keep `stubs` folders out of LD_LIBRARY_PATH");
            return Err(missing_driver(format!("{name} is the toolkit's stub"), remedy));
        }
        let version = Version::from_code(code);
        if version < Version::OLDEST {
            let cause = format!("it supports CUDA {version}, and {} is needed", Version::OLDEST);
            return Err(missing_driver(cause, INSTALL));
        }

        for symbol in SYMBOLS {
            // SAFETY: The address is not used.
            unsafe { function::<*const ()>(&library, symbol) }.map_err(incomplete)?;
        }
        // SAFETY: The types are those of `cuda.h`, and the pointers are kept with `library`.
        unsafe {
            Ok(Self {
                version,
                elapsed_time: function(&library, "cuEventElapsedTime").map_err(incomplete)?,
                error_string: function(&library, "cuGetErrorString").map_err(incomplete)?,
                _loaded: library,
            })
        }
    }
}

pub(crate) fn missing_driver(cause: impl Into<String>, remedy: impl Into<String>) -> Error {
    let component = "the NVIDIA driver".to_owned();
    Error::missing(component, cause, remedy)
}

/// Loads one of NVIDIA's libraries, or gives the loader's reason why not.
pub(crate) fn open(path: &Path) -> Result<Library, String> {
    // SAFETY: NVIDIA's libraries can be loaded and unloaded at any time.
    unsafe { Library::new(path) }
        .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

/// Looks a function up.
///
/// # Safety
///
/// `F` must be its type, and the result must not be called after `library` is dropped.
pub(crate) unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: The caller vouches for the type.
    unsafe { library.get(name) }.map(|symbol| *symbol).map_err(|_| format!("lacks {name}"))
}

/// The names that `cudarc` tries, in its order. Its own list is gone when a user links statically
/// or dynamically.
fn candidates() -> Vec<String> {
    let Version { major, minor } = Version::from_code(sys::CUDA_VERSION.cast_signed());
    let tags = format!("_{major} _{major}{minor} _{major}{minor}_0 _{major}0_{minor}")
        + &format!(" _10 _11 _12 _{major}0_0 _9");
    let mut endings = vec![DLL_SUFFIX.to_owned(), format!("64{DLL_SUFFIX}")];
    endings.extend(tags.split(' ').map(|tag| format!("64{tag}{DLL_SUFFIX}")));
    endings.extend([major, 12, 11, 10, 9, 1].map(|number| format!("{DLL_SUFFIX}.{number}")));
    let names = |stem| endings.iter().map(move |ending| format!("{DLL_PREFIX}{stem}{ending}"));
    names("cuda").chain(names("nvcuda")).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::fake;

    fn probe_fake(get_version: &str, symbols: &[&str]) -> Result<DriverLibrary> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("libcuda.so.1");
        let source = format!("int cuDriverGetVersion(int* version) {{ {get_version} }}");
        fake::library(&path, &source, symbols);
        let names = [folder.path().join("libcuda.so"), path];
        DriverLibrary::probe(&names.map(|name| name.display().to_string()))
    }

    #[test]
    fn the_candidates_are_those_of_cudarc() {
        assert_eq!(candidates(), ["cuda", "nvcuda"].map(cudarc::get_lib_name_candidates).concat());
    }

    #[test]
    fn no_library_says_what_to_install() {
        let error = DriverLibrary::probe(&["libcuda-absent.so".to_owned()]).unwrap_err();
        fake::assert_missing(error, "not found", "install NVIDIA's driver");
    }

    #[rstest]
    #[case::stub("return 34;", "stub", "LD_LIBRARY_PATH")]
    #[case::old("*version = 11080; return 0;", "CUDA 11.8", "525 or later")]
    #[case::incomplete("*version = 12000; return 0;", "lacks cuInit", "525 or later")]
    fn an_unusable_library_says_why(#[case] body: &str, #[case] cause: &str, #[case] remedy: &str) {
        fake::assert_missing(probe_fake(body, &[]).unwrap_err(), cause, remedy);
    }

    #[test]
    fn a_complete_library_gives_its_version() {
        let symbols = [SYMBOLS, &["cuEventElapsedTime", "cuGetErrorString"]].concat();
        let library = probe_fake("*version = 12040; return 0;", &symbols).unwrap();
        assert_eq!(library.version, Version::new(12, 4));
    }
}
