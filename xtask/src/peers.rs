//! The benchmark's peers: one shared library for each version of CUB.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{self, Tool};

/// The folder with the peers' source and the script that builds it.
pub(crate) const SOURCE: &str = "crates/bench/peers";

const VERSIONS: [(&str, Tool); 2] = [("cub_3_0", Tool::Cccl30), ("cub_3_5", Tool::Cccl35)];

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// The architecture that CUB is compiled for, as nvcc names it.
    #[arg(long, default_value = "sm_90")]
    pub(crate) arch: String,
}

pub(crate) fn run(shell: &Shell, options: &Options) -> Result<()> {
    println!("{}", build(shell, &options.arch)?.display());
    Ok(())
}

/// Builds the libraries that are absent, and gives their folder. It is named after all that shapes
/// them, so none is ever out of date.
pub(crate) fn build(shell: &Shell, arch: &str) -> Result<PathBuf> {
    let nvcc = Tool::Nvcc.find(shell)?;
    let includes: Vec<_> =
        VERSIONS.iter().map(|(_, cccl)| cccl.find(shell)).collect::<Result<_>>()?;

    let mut hasher = DefaultHasher::new();
    (cmd!(shell, "{nvcc} --version").read()?, &includes).hash(&mut hasher);
    for file in shell.read_dir(SOURCE)? {
        shell.read_binary_file(file)?.hash(&mut hasher);
    }
    let folder = tools::home(shell)?.join(format!("peers/{arch}-{:016x}", hasher.finish()));

    for ((name, _), include) in VERSIONS.iter().zip(&includes) {
        if !folder.join(format!("lib{name}.so")).exists() {
            cmd!(shell, "bash {SOURCE}/build {nvcc} {arch} {folder} {name} -I {include}").run()?;
        }
    }
    Ok(folder)
}
