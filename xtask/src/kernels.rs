//! The kernels under the real compilers. `crates/kernels` does the work, and this supplies them.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo;
use crate::tools::Tool;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Compile every instantiation, not just one of each kernel.
    #[arg(long)]
    full: bool,
    /// Only this architecture, such as `sm_90a` or `gfx942`. It can be given several times.
    #[arg(long)]
    arch: Vec<String>,
    /// Compile nothing, and check that this WARPWAVE_TEST_KERNEL_LOG has every kernel.
    #[arg(long, value_name = "FILE")]
    loaded: Option<PathBuf>,
    /// Only the instantiations whose C++ name contains this.
    filter: Option<String>,
}

pub(crate) fn run(shell: &Shell, Options { full, arch, loaded, filter }: &Options) -> Result<()> {
    let program = cargo::debug_program(shell, "kernels", "kernels")?;
    if let Some(log) = loaded {
        return Ok(cmd!(shell, "{program} --loaded {log}").run()?);
    }
    let mut kernels = cmd!(shell, "{program} {filter...}").args(full.then_some("--full"));
    kernels = kernels.args(arch.iter().flat_map(|arch| ["--arch", arch]));
    for (prefix, tool) in [("sm_", Tool::Nvrtc), ("gfx", Tool::Rocm)] {
        if arch.is_empty() || arch.iter().any(|arch| arch.starts_with(prefix)) {
            kernels = kernels.env(tool.variable(), tool.find(shell)?);
        }
    }
    Ok(kernels.run()?)
}
