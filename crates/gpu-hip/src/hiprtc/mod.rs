//! hipRTC's functions, which `hip-runtime-sys` does not bind.

mod comgr;
mod unit;

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, mem};

use gpu_core::{Error, Result};
use libloading::os::unix::Library;

use self::comgr::Comgr;
pub(crate) use self::unit::Unit;
use crate::search::{Search, functions, not_installed};

type Text = *const c_char;
type ProgramHandle = *mut c_void;

functions!(Functions {
    hiprtcCreateProgram(*mut ProgramHandle, Text, Text, c_int, *const Text, *const Text) -> c_int;
    hiprtcDestroyProgram(*mut ProgramHandle) -> c_int;
    hiprtcCompileProgram(ProgramHandle, c_int, *const Text) -> c_int;
    hiprtcGetProgramLogSize(ProgramHandle, *mut usize) -> c_int;
    hiprtcGetProgramLog(ProgramHandle, *mut c_char) -> c_int;
    hiprtcGetCodeSize(ProgramHandle, *mut usize) -> c_int;
    hiprtcGetCode(ProgramHandle, *mut c_char) -> c_int;
    hiprtcGetErrorString(c_int) -> Text;
});

/// A loaded hipRTC.
#[derive(Debug)]
pub(crate) struct HipRtcLibrary {
    pub(crate) path: PathBuf,
    pub(crate) identity: String,
    pub(crate) comgr: Comgr,
    functions: Functions,
}

impl HipRtcLibrary {
    /// Loads it once: two copies of its LLVM cannot share a process.
    pub(crate) fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<HipRtcLibrary>> = LazyLock::new(|| {
            let search = Search::new(|name| env::var_os(name));
            let found = search.run("libhiprtc", HipRtcLibrary::adopt);
            found.map_err(|cause| not_installed("hipRTC", cause))
        });
        LIBRARY.as_ref().map_err(Error::clone)
    }

    fn adopt(library: &Library) -> Result<Self, String> {
        let functions = Functions::resolve(library)?;
        let path = file_of(functions.hiprtcCompileProgram as *const c_void)?;
        let comgr = Comgr::of(library, &path)?;
        // `hiprtcVersion` stays the same from release to release, so the files stand for it.
        let identity = format!("hipRTC {} with {}", stamp(&path)?, stamp(&comgr.path()?)?);
        Ok(Self { path, identity, comgr, functions })
    }
}

/// The real path of the library that holds a function.
fn file_of(function: *const c_void) -> Result<PathBuf, String> {
    // SAFETY: The struct holds only pointers. The name is that of a library which stays loaded.
    let name = unsafe {
        let mut place: libc::Dl_info = mem::zeroed();
        if libc::dladdr(function, &mut place) == 0 || place.dli_fname.is_null() {
            return Err("the loader does not know its file".to_owned());
        }
        Path::new(OsStr::from_bytes(CStr::from_ptr(place.dli_fname).to_bytes()))
    };
    name.canonicalize().map_err(|error| format!("{}: {error}", name.display()))
}

/// A file's name, size and time. The name usually has the version, but not in a Python wheel.
fn stamp(path: &Path) -> Result<String, String> {
    let file = path.metadata().map_err(|error| format!("{}: {error}", path.display()))?;
    let name = path.file_name().unwrap_or_default().display();
    Ok(format!("{name} ({:x}-{:x})", file.len(), file.mtime()))
}
