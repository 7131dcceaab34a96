//! The [`Compiler`] for AMD devices.

use gpu_core::{Binary, Compiler, Error, Program, Result, SourceFile, Target};

use crate::hiprtc::{HipRtcLibrary, Unit};

const PRELUDE: SourceFile =
    SourceFile { path: "hip/prelude.cuh", text: include_str!("prelude.cuh") };

/// The prelude's kernel.
const ENTRY: &str = "ww_entry";

/// In an image, the size of `Shared` follows this, as the prelude's `ww_shared_size` lays it out.
const SHARED_SIZE_MARK: &[u8; 16] = b"\x7fww-shared-size\0";

const OPTIONS: &[&str] = &[
    "-std=c++17",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    // Wide loads and atomics see items through another type.
    "-fno-strict-aliasing",
    // A missing `return` would otherwise only be a warning, and give garbage.
    "-Werror=return-type",
];

/// AMD's run-time compiler. It makes machine code for exactly one architecture.
#[derive(Debug)]
pub struct HipRtc {
    library: &'static HipRtcLibrary,
}

impl HipRtc {
    /// Finds hipRTC, or fails with an [`Error::Missing`]. It needs no device and no driver.
    pub fn load() -> Result<Self> {
        HipRtcLibrary::get().map(|library| Self { library })
    }

    /// Checks that this hipRTC compiles for `target`. If its architecture is too new, the
    /// [`Error::Missing`] says so.
    pub fn check(&self, target: &Target) -> Result<()> {
        let Target { arch, wave_size, .. } = crate::target(&target.arch)?;
        if target.wave_size != wave_size {
            let asked = target.wave_size;
            return Err(Error::Invalid(format!("{arch} has waves of {wave_size}, not {asked}")));
        }
        if self.library.comgr.knows(&arch)? {
            return Ok(());
        }
        Err(Error::missing(
            "a suitable hipRTC",
            format!("{} does not know {arch}", self.library.path.display()),
            "install a ROCm that supports it, and set ROCM_PATH to its folder",
        ))
    }
}

impl Compiler for HipRtc {
    fn identity(&self) -> &str {
        &self.library.identity
    }

    fn prelude(&self) -> SourceFile {
        PRELUDE
    }

    fn options(&self, target: &Target) -> Vec<String> {
        let arch = format!("--offload-arch={}", target.arch);
        OPTIONS.iter().map(|&option| option.to_owned()).chain([arch]).collect()
    }

    fn compile(&self, program: &Program, target: &Target) -> Result<Binary> {
        // hipRTC crashes on an architecture that it does not know.
        self.check(target)?;
        let image = Unit::new(self.library, program)?.compile(&self.options(target))?;
        let shared_bytes = shared_bytes(&image).ok_or_else(|| {
            Error::compile(
                program.name.clone(),
                "its machine code does not hold the size of `Shared`",
            )
        })?;
        Ok(Binary::new(image, ENTRY, shared_bytes))
    }
}

/// Reads the size of `Shared` from an image. A size past any device's limit saturates.
fn shared_bytes(image: &[u8]) -> Option<u32> {
    let start = image.windows(SHARED_SIZE_MARK.len()).position(|mark| mark == SHARED_SIZE_MARK)?;
    let bytes = image[start + SHARED_SIZE_MARK.len()..].first_chunk()?;
    Some(u64::from_le_bytes(*bytes).try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_image_holds_the_shared_size() {
        let image = |size: u64| [b"code", &SHARED_SIZE_MARK[..], &size.to_le_bytes()].concat();
        assert_eq!(shared_bytes(&image(163_840)), Some(163_840));
        assert_eq!(shared_bytes(&image((1 << 32) + 1)), Some(u32::MAX));
        assert_eq!(shared_bytes(&image(1)[..27]), None);
        assert_eq!(shared_bytes(b"code"), None);
    }
}
