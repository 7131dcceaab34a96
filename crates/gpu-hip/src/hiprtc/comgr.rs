//! The Code Object Manager, which holds hipRTC's compiler and can say what that compiles for.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use gpu_core::{Error, Result};
use libloading::os::unix::Library;

use super::file_of;
use crate::search::{functions, open};

const SUCCESS: c_int = 0;

/// `amd_comgr_action_info_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Action(u64);

functions!(Comgr {
    amd_comgr_create_action_info(*mut Action) -> c_int;
    amd_comgr_action_info_set_isa_name(Action, *const c_char) -> c_int;
    amd_comgr_destroy_action_info(Action) -> c_int;
});

impl Comgr {
    /// The one that the hipRTC at `path` uses. Some releases link to it. The others open it by
    /// name on first use, and then get the one that this has loaded.
    pub(super) fn of(hiprtc: &Library, path: &Path) -> Result<Self, String> {
        Self::resolve(hiprtc).or_else(|_| {
            let names = file_names(path);
            let beside = names.map(|name| path.with_file_name(name));
            let mut candidates = beside.into_iter().chain(names.map(PathBuf::from));
            let found = candidates.find_map(|path| Self::resolve(&open(&path).ok()?).ok());
            found.ok_or_else(|| "its compiler, libamd_comgr, is absent or does not load".to_owned())
        })
    }

    pub(super) fn path(&self) -> Result<PathBuf, String> {
        file_of(self.amd_comgr_create_action_info as *const c_void)
    }

    /// Whether it knows the architecture and its modes. hipRTC makes this very call, but does not
    /// survive a refusal.
    pub(crate) fn knows(&self, arch: &str) -> Result<bool> {
        let Ok(name) = CString::new(format!("amdgcn-amd-amdhsa--{arch}")) else { return Ok(false) };
        let mut action = Action(0);
        // SAFETY: The action is used between its making and its end, and the name is copied.
        unsafe {
            let code = (self.amd_comgr_create_action_info)(&mut action);
            if code != SUCCESS {
                let message = "the compiler is out of resources".to_owned();
                return Err(Error::driver("amd_comgr_create_action_info", code, message));
            }
            let code = (self.amd_comgr_action_info_set_isa_name)(action, name.as_ptr());
            (self.amd_comgr_destroy_action_info)(action);
            Ok(code == SUCCESS)
        }
    }
}

/// The names to try. A folder can hold both versions, and the second came with ROCm 6.4.
fn file_names(hiprtc: &Path) -> [&'static str; 3] {
    let name = hiprtc.file_name().unwrap_or_default().to_string_lossy();
    let mut names = ["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"];
    if (0..4).any(|minor| name.starts_with(&format!("libhiprtc.so.6.{minor}."))) {
        names.swap(0, 1);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_of_the_same_release_comes_first() {
        let first = |hiprtc: &str| file_names(hiprtc.as_ref())[0];
        assert_eq!(first("/rocm/lib/libhiprtc.so.6.3.42134"), "libamd_comgr.so.2");
        assert_eq!(first("/rocm/lib/libhiprtc.so.6.4.60403"), "libamd_comgr.so.3");
        assert_eq!(first("/rocm/lib/libhiprtc.so.7.0.70002"), "libamd_comgr.so.3");
    }
}
