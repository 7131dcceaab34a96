//! The [`Compiler`] for NVIDIA devices.

use std::env;
use std::ffi::CStr;

use gpu_core::{Binary, Compiler, Error, Program, Result, SourceFile, Target};

use crate::library::DriverLibrary;
use crate::nvrtc::{NvrtcLibrary, Search, Unit, how_to_install, missing_nvrtc};
use crate::target::{first_nvrtc, parse_sm};
use crate::version::Version;

const PRELUDE: SourceFile = SourceFile {
    path: "cuda/prelude.cuh",
    text: concat!(include_str!("prelude.cuh"), include_str!("matrix.cuh")),
};

/// The instance of the prelude's template that is launched.
const ENTRY: &CStr = c"ww_entry<sizeof(WwKernel::Shared), ww::backend::STARTS_EARLY, WwKernel>";
/// How its symbol starts. The first template argument follows, in decimal.
const ENTRY_SYMBOL_START: &str = "_Z8ww_entryILy";

/// Each option, with the first NVRTC that has it.
const OPTIONS: &[(&str, Version)] = &[
    ("--std=c++17", Version::OLDEST),
    ("--fmad=false", Version::OLDEST),
    ("--ftz=false", Version::OLDEST),
    // Lambdas and constexpr functions need no annotation, as on the other backends.
    ("--device-as-default-execution-space", Version::OLDEST),
    // Unused constants of the vocabulary would be the first thing in every log.
    ("--diag-suppress=177", Version::OLDEST),
    // A missing `return` would otherwise only be a warning, and give garbage. 12.0 does not see it.
    ("--diag-error=940", Version::new(13, 0)),
    // Leaves out textures and the device runtime, whose declarations take time to parse.
    ("--minimal", Version::new(12, 4)),
    // The caller caches kernels, and NVRTC's own cache would start the driver.
    ("--no-cache", Version::new(12, 9)),
];

/// NVIDIA's run-time compiler. It makes machine code for exactly one architecture.
#[derive(Debug)]
pub struct Nvrtc {
    library: NvrtcLibrary,
    /// The CUDA version of this machine's driver, if it has one.
    driver: Option<Version>,
    identity: String,
}

impl Nvrtc {
    /// Finds NVRTC 12.0 or later, or fails with an [`Error::Missing`]. It needs no driver.
    ///
    /// If `WARPWAVE_NVRTC` names a file or folder, only that is tried. Otherwise the places are the
    /// loader's path, `CUDA_HOME`, `CUDA_PATH`, `/usr/local/cuda`, and the packages under
    /// `VIRTUAL_ENV` and `CONDA_PREFIX`. One with the driver's major version is preferred.
    pub fn load() -> Result<Self> {
        let driver = DriverLibrary::get().ok().map(|driver| driver.version);
        let library = Search::new(|name| env::var_os(name)).run(driver)?;
        Ok(Self { identity: format!("NVRTC {}", library.version), library, driver })
    }

    /// Checks that this NVRTC compiles for `target`, and that this machine's driver, if there is
    /// one, can load the result. If not, the [`Error::Missing`] says which NVRTC to install.
    pub fn check(&self, target: &Target) -> Result<()> {
        check_driver(self.library.version, self.driver)?;
        check_arch(self.library.version, &self.library.archs, &target.arch)
    }
}

impl Compiler for Nvrtc {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn prelude(&self) -> SourceFile {
        PRELUDE
    }

    fn options(&self, target: &Target) -> Vec<String> {
        let known = OPTIONS.iter().filter(|&&(_, since)| since <= self.library.version);
        let known = known.map(|&(option, _)| option.to_owned());
        known.chain([format!("--gpu-architecture={}", target.arch)]).collect()
    }

    fn compile(&self, program: &Program, target: &Target) -> Result<Binary> {
        check_arch(self.library.version, &self.library.archs, &target.arch)?;
        let mut unit = Unit::new(&self.library, program)?;
        let symbol = unit.compile(ENTRY, &self.options(target))?;
        let shared_bytes = shared_bytes(&symbol).ok_or_else(|| {
            Error::compile(
                program.name.clone(),
                format!("its symbol, {symbol}, does not hold the size of `Shared`"),
            )
        })?;
        Ok(Binary::new(unit.cubin()?, symbol, shared_bytes))
    }
}

/// Reads the size of `Shared` from the entry's symbol. A size past any device's limit saturates.
fn shared_bytes(symbol: &str) -> Option<u32> {
    let (digits, _) = symbol.strip_prefix(ENTRY_SYMBOL_START)?.split_once('E')?;
    Some(digits.parse::<u64>().ok()?.try_into().unwrap_or(u32::MAX))
}

/// Whether the entry's second template argument, which follows the size, is true.
pub(crate) fn starts_early(symbol: &str) -> bool {
    let arguments = symbol.strip_prefix(ENTRY_SYMBOL_START).and_then(|rest| rest.split_once('E'));
    arguments.is_some_and(|(_, after_size)| after_size.starts_with("Lb1E"))
}

/// A driver loads machine code from any NVRTC of its own or an earlier major version.
fn check_driver(nvrtc: Version, driver: Option<Version>) -> Result<()> {
    match driver {
        Some(driver) if driver.major < nvrtc.major => Err(missing_nvrtc(
            format!("NVRTC {nvrtc} is too new for the driver, which supports CUDA {driver}"),
            format!("update the driver, or {}", how_to_install(driver.major)),
        )),
        _ => Ok(()),
    }
}

fn check_arch(nvrtc: Version, supported: &[u32], arch: &str) -> Result<()> {
    let sm = parse_sm(arch)?;
    if supported.contains(&sm) {
        return Ok(());
    }
    let (cause, remedy) = match first_nvrtc(sm) {
        Some(first) if first <= nvrtc => {
            (format!("NVRTC {nvrtc} is too new for {arch}"), how_to_install(first.major))
        }
        Some(first) => (
            format!("NVRTC {nvrtc} is too old for {arch}, which needs {first}"),
            how_to_install(first.major),
        ),
        None => (
            format!("NVRTC {nvrtc} does not know {arch}"),
            "install the latest CUDA toolkit that the driver supports".to_owned(),
        ),
    };
    Err(missing_nvrtc(cause, remedy))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::fake::assert_missing;

    #[rstest]
    #[case("_Z8ww_entryILy1E6DoubleEvNT0_6ParamsE", Some(1))]
    #[case("_Z8ww_entryILy232448E4SortILj8EEEvNT0_6ParamsE", Some(232_448))]
    #[case("_Z8ww_entryILy4294967297E4HugeEvNT0_6ParamsE", Some(u32::MAX))]
    #[case("_Z8ww_entryILyE", None)]
    #[case("entry", None)]
    fn the_symbol_holds_the_shared_size(#[case] symbol: &str, #[case] bytes: Option<u32>) {
        assert_eq!(shared_bytes(symbol), bytes);
    }

    #[test]
    fn the_symbol_says_whether_it_starts_early() {
        assert!(starts_early("_Z8ww_entryILy16ELb1E4SortILb0EEEvNT1_6ParamsE"));
        assert!(!starts_early("_Z8ww_entryILy16ELb0E4SortILy1ELb1EEEvNT1_6ParamsE"));
    }

    #[rstest]
    #[case(13, "sm_70", "NVRTC 13.0 is too new for sm_70", "nvidia-cuda-nvrtc-cu12")]
    #[case(12, "sm_120", "NVRTC 12.0 is too old for sm_120, which needs 12.8", "CUDA 12")]
    #[case(12, "sm_110", "which needs 13.0", "nvidia-cuda-nvrtc==13.*")]
    #[case(13, "sm_130", "does not know sm_130", "latest CUDA toolkit")]
    fn an_unsupported_architecture_says_what_to_install(
        #[case] major: i32,
        #[case] arch: &str,
        #[case] cause: &str,
        #[case] remedy: &str,
    ) {
        let check = |arch| check_arch(Version::new(major, 0), &[75, 80, 90], arch);
        assert_missing(check(arch).unwrap_err(), cause, remedy);
        assert_eq!(check("sm_90a"), Ok(()));
    }

    #[test]
    fn only_a_later_major_version_is_too_new_for_the_driver() {
        let driver = Some(Version::new(12, 2));
        assert_eq!(check_driver(Version::new(12, 9), driver), Ok(()));
        assert_eq!(check_driver(Version::new(13, 0), None), Ok(()));
        let error = check_driver(Version::new(13, 0), driver).unwrap_err();
        assert_missing(error, "supports CUDA 12.2", "nvidia-cuda-nvrtc-cu12");
    }
}
