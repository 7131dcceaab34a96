//! Where NVRTC is looked for, and which one is taken.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use gpu_core::Result;

use super::{NvrtcLibrary, how_to_install, missing_nvrtc};
use crate::version::Version;

/// The variable that names the only file or folder to try.
pub(crate) const OVERRIDE: &str = "WARPWAVE_NVRTC";

const FILE_NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"];
const PIP_FOLDERS: [&str; 2] = ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"];

/// The files to try, in order.
#[derive(Debug)]
pub(crate) struct Search {
    candidates: Vec<PathBuf>,
    /// The same in words, for the error.
    places: String,
}

impl Search {
    /// The search in an environment whose variables `lookup` reads.
    pub(crate) fn new(lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        // An empty value has no absolute form, so it counts as unset.
        let variable = |name| path::absolute(lookup(name)?).ok();
        if let Some(place) = variable(OVERRIDE) {
            let places = format!("at {}, which {OVERRIDE} names", place.display());
            let candidates = if place.is_dir() { files_in(&place).collect() } else { vec![place] };
            return Self { candidates, places };
        }

        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
        let toolkits = toolkits.chain([PathBuf::from("/usr/local/cuda")]);
        let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
        // In the empty folder the names stay bare, so the loader searches its own path.
        let mut folders = vec![PathBuf::new()];
        folders.extend(toolkits.flat_map(|toolkit| [toolkit.join("lib64"), toolkit.join("lib")]));
        folders.extend(environments.flat_map(|prefix| python_folders(&prefix)));
        Self {
            candidates: folders.iter().flat_map(|folder| files_in(folder)).collect(),
            places: "on the loader's path or under CUDA_HOME, CUDA_PATH, /usr/local/cuda, \
                     VIRTUAL_ENV or CONDA_PREFIX"
                .to_owned(),
        }
    }

    /// Takes the first NVRTC with the driver's major version, or else the first older one, or else
    /// a newer one, which can still compile for other machines.
    pub(crate) fn run(&self, driver: Option<Version>) -> Result<NvrtcLibrary> {
        let (mut others, mut refusals) = (Vec::new(), Vec::new());
        for path in &self.candidates {
            match NvrtcLibrary::load(path) {
                Ok(found) if driver.is_none_or(|driver| driver.major == found.version.major) => {
                    return Ok(found);
                }
                Ok(found) => others.push(found),
                Err(refusal) if path.is_file() => refusals.push(refusal),
                Err(_absent) => {}
            }
        }
        others.into_iter().min_by_key(|other| Some(other.version) > driver).ok_or_else(|| {
            refusals.insert(0, format!("there is none {}", self.places));
            let wanted = driver.unwrap_or(Version::OLDEST);
            missing_nvrtc(refusals.join("; "), how_to_install(wanted.major))
        })
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILE_NAMES.iter().map(move |name| folder.join(name))
}

/// Where pip and conda put NVRTC in a Python environment.
fn python_folders(prefix: &Path) -> Vec<PathBuf> {
    let lib = prefix.join("lib");
    let entries = lib.read_dir().into_iter().flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python"));
    let mut sites: Vec<_> = pythons.map(|python| python.path().join("site-packages")).collect();
    sites.sort();
    let pip = sites.iter().flat_map(|site| PIP_FOLDERS.map(|folder| site.join(folder)));
    pip.chain([lib]).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rstest::rstest;
    use tempfile::tempdir;

    use super::*;
    use crate::fake;
    use crate::nvrtc::Functions;

    fn search_with(variable: &str, value: &Path) -> Search {
        Search::new(|name| (name == variable).then(|| value.into()))
    }

    fn fake_nvrtc(path: &Path, major: i32) {
        let source =
            format!("int nvrtcVersion(int* major, int*) {{ *major = {major}; return 0; }}");
        fake::library(path, &source, &Functions::SYMBOLS[1..]);
    }

    #[rstest]
    #[case(12, "nvidia-cuda-nvrtc-cu12")]
    #[case(13, "nvidia-cuda-nvrtc==13.*")]
    fn no_library_names_the_package_for_the_driver(#[case] driver: i32, #[case] package: &str) {
        let folder = tempdir().unwrap();
        let found = search_with(OVERRIDE, folder.path()).run(Some(Version::new(driver, 0)));
        fake::assert_missing(found.unwrap_err(), folder.path().to_str().unwrap(), package);
    }

    #[test]
    fn a_file_that_is_of_no_use_is_named() {
        let folder = tempdir().unwrap();
        let [damaged, unrelated, old] = FILE_NAMES.map(|name| folder.path().join(name));
        fs::write(&damaged, "not a library").unwrap();
        fake::library(&unrelated, "", &[]);
        fake_nvrtc(&old, 11);
        let error = search_with(OVERRIDE, folder.path()).run(None).unwrap_err();
        for cause in ["libnvrtc.so.13: ", "libnvrtc.so.12 lacks nvrtcVersion", "version 11.0"] {
            fake::assert_missing(error.clone(), cause, "pip install");
        }
    }

    #[test]
    fn the_library_that_suits_the_driver_is_preferred() {
        let folder = tempdir().unwrap();
        fake_nvrtc(&folder.path().join("libnvrtc.so.13"), 15);
        fake_nvrtc(&folder.path().join("libnvrtc.so.12"), 12);
        fake_nvrtc(&folder.path().join("libnvrtc.so"), 13);
        let taken = |place: &Path, driver: Option<i32>| {
            let driver = driver.map(|major| Version::new(major, 4));
            search_with(OVERRIDE, place).run(driver).unwrap().version.major
        };
        let drivers = [None, Some(12), Some(13), Some(14)];
        assert_eq!(drivers.map(|driver| taken(folder.path(), driver)), [15, 12, 13, 12]);
        assert_eq!(taken(&folder.path().join("libnvrtc.so.13"), Some(12)), 15);
    }

    #[rstest]
    #[case("CUDA_HOME", "lib64/libnvrtc.so")]
    #[case("CUDA_PATH", "lib/libnvrtc.so.12")]
    #[case("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13")]
    #[case("CONDA_PREFIX", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")]
    #[case("CONDA_PREFIX", "lib/libnvrtc.so.12")]
    fn installations_come_after_the_loader(#[case] variable: &str, #[case] file: &str) {
        let prefix = tempdir().unwrap();
        fs::create_dir_all(prefix.path().join("lib/python3.12")).unwrap();
        let Search { candidates, .. } = search_with(variable, prefix.path());
        assert_eq!(candidates[..3], FILE_NAMES.map(PathBuf::from));
        assert!(candidates.contains(&prefix.path().join(file)), "{candidates:?}");
    }

    #[test]
    fn an_empty_override_counts_as_unset() {
        assert_eq!(search_with(OVERRIDE, "".as_ref()).candidates, Search::new(|_| None).candidates);
    }
}
