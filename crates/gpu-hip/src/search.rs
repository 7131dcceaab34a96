//! Where ROCm's libraries are looked for.

use std::env::consts::ARCH;
use std::error::Error as _;
use std::ffi::{OsString, c_int};
use std::path::{self, Path, PathBuf};

use gpu_core::{Error, Result};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

/// What follows a library's stem, in order of preference.
const ENDINGS: [&str; 3] = [".so.7", ".so.6", ".so"];

/// Declares a struct of C functions, and `resolve`, which looks each one up by its name.
macro_rules! functions {
    ($table:ident { $($name:ident($($parameter:ty),*) -> $output:ty;)+ }) => {
        #[derive(Debug)]
        #[allow(non_snake_case, reason = "the fields have the symbols' names")]
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($parameter),*) -> $output,)+
        }

        impl $table {
            fn resolve(library: &libloading::os::unix::Library) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: The type is that of ROCm's header, and `open` never unloads.
                    $name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| concat!("it lacks ", stringify!($name)))?,
                )+})
            }
        }
    };
}
pub(crate) use functions;

/// The folders to try, in order.
#[derive(Debug, PartialEq)]
pub(crate) struct Search {
    folders: Vec<PathBuf>,
    /// The same in words, for the error.
    places: String,
}

impl Search {
    /// The search in an environment whose variables `lookup` reads.
    pub(crate) fn new(lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        // An empty value has no absolute form, so it counts as unset.
        let variable = |name| path::absolute(lookup(name)?).ok();
        if let Some(root) = variable("ROCM_PATH") {
            let folders = ["lib", "lib64", &format!("lib/{ARCH}-linux-gnu")];
            return Self {
                folders: folders.map(|folder| root.join(folder)).into(),
                places: format!("under {}, which ROCM_PATH names", root.display()),
            };
        }
        // In the empty folder the names stay bare, so the loader searches its own path.
        let mut folders = vec![PathBuf::new(), PathBuf::from("/opt/rocm/lib")];
        folders.extend(variable("CONDA_PREFIX").map(|prefix| prefix.join("lib")));
        Self { folders, places: "on the loader's path or under /opt/rocm or CONDA_PREFIX".into() }
    }

    /// Takes the first library called `stem` that `adopt` can use. The error names the others.
    pub(crate) fn run<T>(
        &self,
        stem: &str,
        adopt: impl Fn(&Library) -> Result<T, String>,
    ) -> Result<T, String> {
        let names = ENDINGS.map(|ending| PathBuf::from(format!("{stem}{ending}")));
        // A second runtime in the process would not know the streams and memory of the first.
        let mut loaded = names.iter().filter_map(|name| open_with(name, libc::RTLD_NOLOAD).ok());
        if let Some(found) = loaded.find_map(|library| adopt(&library).ok()) {
            return Ok(found);
        }
        let mut refusals = vec![format!("there is no usable {stem} {}", self.places)];
        for path in self.folders.iter().flat_map(|folder| names.iter().map(|n| folder.join(n))) {
            match open(&path).map(|library| adopt(&library)) {
                Ok(Ok(found)) => return Ok(found),
                Err(_absent) if !path.is_file() => {}
                Ok(Err(cause)) | Err(cause) => {
                    refusals.push(format!("{}: {cause}", path.display()))
                }
            }
        }
        Err(refusals.join("; "))
    }
}

/// Loads one of ROCm's libraries for good, or gives the loader's reason why not.
pub(crate) fn open(path: &Path) -> Result<Library, String> {
    open_with(path, 0)
}

fn open_with(path: &Path, flags: c_int) -> Result<Library, String> {
    // SAFETY: ROCm's libraries can be loaded at any time. They start threads, so they stay.
    unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NODELETE | flags) }
        .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

/// The error for a library that the search did not find.
pub(crate) fn not_installed(component: &str, cause: String) -> Error {
    let remedy = "install ROCm 6 or 7, and set ROCM_PATH to its folder unless that is /opt/rocm";
    Error::missing(component, cause, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_with(variable: &str, value: &str) -> Search {
        Search::new(|name| (name == variable).then(|| value.into()))
    }

    #[test]
    fn rocm_path_is_the_only_place_when_it_is_set() {
        let Search { folders, .. } = search_with("ROCM_PATH", "/rocm");
        assert_eq!(folders[..2], ["/rocm/lib", "/rocm/lib64"].map(PathBuf::from));
        assert!(folders.iter().all(|folder| folder.starts_with("/rocm")), "{folders:?}");
    }

    #[test]
    fn installations_come_after_the_loader() {
        let Search { folders, .. } = search_with("CONDA_PREFIX", "/conda");
        assert_eq!(folders, ["", "/opt/rocm/lib", "/conda/lib"].map(PathBuf::from));
    }

    #[test]
    fn an_empty_variable_counts_as_unset() {
        assert_eq!(search_with("ROCM_PATH", ""), Search::new(|_| None));
    }

    #[test]
    fn a_damaged_file_is_named_and_an_absent_one_is_not() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("lib")).unwrap();
        std::fs::write(root.path().join("lib/libdamaged.so.6"), "not a library").unwrap();
        let search = search_with("ROCM_PATH", root.path().to_str().unwrap());
        let cause = search.run("libdamaged", |_| Ok(())).unwrap_err();
        assert!(cause.contains("which ROCM_PATH names; "), "{cause}");
        assert!(cause.contains("libdamaged.so.6: ") && !cause.contains(".so.7"), "{cause}");
    }

    #[test]
    #[cfg(target_env = "gnu")]
    fn a_library_that_is_loaded_comes_before_rocm_path() {
        assert_eq!(search_with("ROCM_PATH", "/absent").run("libc", |_| Ok(7)), Ok(7));
    }
}
