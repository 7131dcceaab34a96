//! The architectures that kernels are compiled for.

use anyhow::{Context, Result};
use gpu_core::{Compiler, Error, Program, Target};
use gpu_cuda::Nvrtc;
use gpu_hip::HipRtc;

use crate::usage::Usage;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Vendor {
    Nvidia,
    Amd,
}

#[derive(Clone, Copy)]
pub(crate) struct Arch {
    pub(crate) name: &'static str,
    vendor: Vendor,
    /// Whether it is left out where the installed compiler is too old for it.
    is_optional: bool,
}

pub(crate) const ARCHITECTURES: &[Arch] = &[
    Arch::new("sm_75", Vendor::Nvidia),
    Arch::new("sm_80", Vendor::Nvidia),
    Arch::new("sm_90a", Vendor::Nvidia),
    Arch::new("sm_120", Vendor::Nvidia),
    Arch::new("gfx90a", Vendor::Amd),
    Arch::new("gfx942", Vendor::Amd),
    Arch { is_optional: true, ..Arch::new("gfx950", Vendor::Amd) },
    Arch::new("gfx1030", Vendor::Amd),
    Arch::new("gfx1100", Vendor::Amd),
    Arch::new("gfx1151", Vendor::Amd),
    Arch::new("gfx1201", Vendor::Amd),
];

impl Arch {
    const fn new(name: &'static str, vendor: Vendor) -> Self {
        Self { name, vendor, is_optional: false }
    }

    pub(crate) fn target(self) -> Result<Target> {
        Ok(match self.vendor {
            Vendor::Nvidia => gpu_cuda::target(self.name)?,
            Vendor::Amd => gpu_hip::target(self.name)?,
        })
    }

    /// Its compiler, unless it is optional and too new for that.
    pub(crate) fn toolchain(self) -> Result<Option<Toolchain>> {
        let target = self.target()?;
        let (compiler, usage): (Box<dyn Compiler>, ReadUsage) = match self.vendor {
            Vendor::Nvidia => (Box::new(Nvrtc::load()?), Usage::of_cubin),
            Vendor::Amd => {
                let hiprtc = HipRtc::load()?;
                match hiprtc.check(&target) {
                    Err(Error::Missing { .. }) if self.is_optional => return Ok(None),
                    checked => checked?,
                }
                (Box::new(hiprtc), Usage::of_code_object)
            }
        };
        Ok(Some(Toolchain { target, compiler, usage }))
    }
}

type ReadUsage = fn(&[u8]) -> Result<Usage>;

/// A real compiler, with the target that it compiles for.
pub(crate) struct Toolchain {
    pub(crate) target: Target,
    pub(crate) compiler: Box<dyn Compiler>,
    usage: ReadUsage,
}

impl Toolchain {
    /// Compiles `program`, and gives its usage and its bytes of shared memory.
    ///
    /// Too much shared memory is an error. Registers cannot pass a limit: each prelude tells its
    /// compiler the block size, and the compiler spills what does not fit.
    pub(crate) fn compile(&self, program: &Program) -> Result<(Usage, u32)> {
        let binary = program.build(&*self.compiler, &self.target)?;
        let usage = (self.usage)(&binary.image).context("cannot read the compiled kernel")?;
        Ok((usage, binary.shared_bytes))
    }
}

#[cfg(test)]
mod tests {
    use gpu_core::{KernelSpec, ParamField, ParamLayout};

    use super::*;

    /// A kernel that needs 1 KiB of stack, as it indexes an array by what it has read.
    const SOURCE: &str = "
        template <ww::u32 SHARED_BYTES, bool USES_STACK>
        struct Probe {
          struct Params { ww::Span<ww::u32> words; };
          struct Shared { char bytes[SHARED_BYTES]; };
          static WW_DEVICE void run(const Params& params, Shared&) {
            ww::u32 counts[256] = {};
            if (USES_STACK) for (ww::u64 i = 0; i < params.words.size(); ++i) ++counts[params.words[i] % 256];
            params.words[0] = USES_STACK ? counts[params.words[1] % 256] : 1;
          }
        };";

    #[test]
    #[ignore = "needs NVRTC and hipRTC"]
    fn spills_are_seen_and_too_much_shared_memory_is_refused() {
        let params = ParamLayout(&[ParamField { name: "words", size: 32, align: 8 }]);
        for arch in ARCHITECTURES {
            let Some(toolchain) = arch.toolchain().unwrap() else { continue };
            let compile = |shared: u32, uses_stack: bool| {
                let spec = KernelSpec::new(format!("Probe<{shared}, {uses_stack}>"), SOURCE, 1024);
                toolchain.compile(&spec.program(params, &*toolchain.compiler, &toolchain.target)?)
            };
            let ((lean, shared), (spilling, _)) =
                (compile(48, false).unwrap(), compile(48, true).unwrap());
            assert_eq!((lean.spilled_bytes, shared), (0, 48), "{}", arch.name);
            assert!((1..32).contains(&lean.registers), "{}: {lean:?}", arch.name);
            assert!((1024..1100).contains(&spilling.spilled_bytes), "{}: {spilling:?}", arch.name);
            assert!(
                compile(toolchain.target.max_shared_bytes + 1, false).is_err(),
                "{}",
                arch.name
            );
        }
    }
}
