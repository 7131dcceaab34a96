//! NVRTC's functions. They are loaded here because `cudarc` cannot be pointed at a folder.

mod search;
mod signals;
mod unit;

use std::ffi::{c_char, c_int};
use std::mem::{self, ManuallyDrop};
use std::path::Path;
use std::sync::Once;

use cudarc::nvrtc::sys::nvrtcProgram;
use gpu_core::Error;

use self::search::OVERRIDE;
pub(crate) use self::search::Search;
pub(crate) use self::unit::Unit;
use crate::library::{function, open};
use crate::version::Version;

/// Declares the table of functions. Statuses are numbers, as NVRTC can be newer than the bindings.
macro_rules! nvrtc_functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*) -> $output:ty;)+) => {
        #[derive(Debug)]
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) -> $output,)+
        }

        impl Functions {
            #[cfg(test)]
            const SYMBOLS: &[&str] = &[$(stringify!($symbol)),+];

            fn load(path: &Path) -> Result<Self, String> {
                let library = ManuallyDrop::new(open(path)?);
                let name_file = |cause| format!("{} {cause}", path.display());
                // SAFETY: The types are those of `nvrtc.h`, and the library is never unloaded.
                unsafe {
                    Ok(Self {
                        $($field: function(&library, stringify!($symbol)).map_err(name_file)?,)+
                    })
                }
            }
        }
    };
}

type Text = *const c_char;

nvrtc_functions! {
    version = nvrtcVersion(*mut c_int, *mut c_int) -> c_int;
    arch_count = nvrtcGetNumSupportedArchs(*mut c_int) -> c_int;
    archs = nvrtcGetSupportedArchs(*mut c_int) -> c_int;
    error_string = nvrtcGetErrorString(c_int) -> Text;
    create = nvrtcCreateProgram(*mut nvrtcProgram, Text, Text, c_int, *const Text, *const Text)
        -> c_int;
    destroy = nvrtcDestroyProgram(*mut nvrtcProgram) -> c_int;
    add_name = nvrtcAddNameExpression(nvrtcProgram, Text) -> c_int;
    compile = nvrtcCompileProgram(nvrtcProgram, c_int, *const Text) -> c_int;
    lowered_name = nvrtcGetLoweredName(nvrtcProgram, Text, *mut Text) -> c_int;
    log_size = nvrtcGetProgramLogSize(nvrtcProgram, *mut usize) -> c_int;
    log = nvrtcGetProgramLog(nvrtcProgram, *mut c_char) -> c_int;
    cubin_size = nvrtcGetCUBINSize(nvrtcProgram, *mut usize) -> c_int;
    cubin = nvrtcGetCUBIN(nvrtcProgram, *mut c_char) -> c_int;
}

/// A loaded NVRTC.
#[derive(Debug)]
pub(crate) struct NvrtcLibrary {
    pub(crate) version: Version,
    /// The architectures that it compiles for, such as 90.
    pub(crate) archs: Vec<u32>,
    functions: Functions,
    first_compilation: Once,
}

impl NvrtcLibrary {
    /// Loads a file, or a bare name from the loader's path. The error says why it is of no use.
    fn load(path: &Path) -> Result<Self, String> {
        let functions = Functions::load(path)?;
        let (mut version, mut count) = (Version::new(0, 0), 0);
        // SAFETY: They write integers. A failure leaves zeros, and such a library is refused.
        let archs = unsafe {
            (functions.version)(&mut version.major, &mut version.minor);
            (functions.arch_count)(&mut count);
            let mut archs = vec![0u32; count.try_into().unwrap_or(0)];
            (functions.archs)(archs.as_mut_ptr().cast());
            archs
        };
        if version < Version::OLDEST {
            return Err(format!("{} is version {version}, which is too old", path.display()));
        }
        preload_builtins(path, version);
        Ok(Self { version, archs, functions, first_compilation: Once::new() })
    }
}

/// NVRTC opens its builtins by bare name, which finds a file beside it only if that is loaded
/// already. If they are nowhere, the first compilation says so.
fn preload_builtins(nvrtc: &Path, version: Version) {
    if !nvrtc.is_absolute() {
        return;
    }
    let name = format!("libnvrtc-builtins.so.{version}");
    let real = nvrtc.canonicalize().unwrap_or_else(|_| nvrtc.to_owned());
    mem::forget(open(&real.with_file_name(&name)).or_else(|_| open(&nvrtc.with_file_name(&name))));
}

pub(crate) fn missing_nvrtc(cause: String, remedy: String) -> Error {
    Error::missing("a suitable NVRTC", cause, remedy)
}

/// How to get the latest NVRTC of a major version.
pub(crate) fn how_to_install(major: i32) -> String {
    let package = match major {
        ..=12 => "nvidia-cuda-nvrtc-cu12".to_owned(),
        _ => format!("'nvidia-cuda-nvrtc=={major}.*'"),
    };
    format!(
        "install the CUDA {major} toolkit or run `pip install -U {package}`, and if another NVRTC \
         or none is found, set {OVERRIDE} to the folder with libnvrtc.so.{major}"
    )
}
