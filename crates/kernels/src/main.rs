//! Compiles the library's kernels with the real compilers, for GPUs that need not be there.
//!
//! The library has no list of its kernels. Instead, every algorithm is called on a device that only
//! records what it is asked to compile. That gives the very programs that a GPU would get, with
//! that GPU's tuning. A scan of the source then shows that the calls reached every kernel.

mod arch;
mod calls;
mod inventory;
mod recorder;
mod usage;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use gpu_core::Program;
use rayon::prelude::*;

use crate::arch::{ARCHITECTURES, Toolchain};
use crate::inventory::Definition;
use crate::usage::Usage;

/// The compilers recurse deeply, and expect a main thread's stack.
const STACK_BYTES: usize = 8 << 20;

/// Compiles warpwave's kernels for each architecture, and reports what they need.
#[derive(Parser)]
#[command(bin_name = "cargo xtask kernels")]
struct Options {
    /// Compile every instantiation, not just one of each kernel.
    #[arg(long)]
    full: bool,
    /// Only this architecture. It can be given several times.
    #[arg(long, value_parser = PossibleValuesParser::new(ARCHITECTURES.iter().map(|arch| arch.name)))]
    arch: Vec<String>,
    /// Compile nothing, and check that this WARPWAVE_TEST_KERNEL_LOG has every kernel.
    #[arg(long, value_name = "FILE")]
    loaded: Option<PathBuf>,
    /// Only the instantiations whose C++ name contains this.
    filter: Option<String>,
}

#[derive(Default)]
struct Tally {
    compiled: usize,
    spilling: usize,
    failed: usize,
}

fn main() -> Result<()> {
    let options = Options::parse();
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global()?;
    let kernels = inventory::checked()?;
    println!("The calls reach all {} kernels of the library.", kernels.len());
    if let Some(log) = &options.loaded {
        return inventory::require_loaded(&kernels, &fs::read_to_string(log)?);
    }

    let mut tally = Tally::default();
    for arch in ARCHITECTURES {
        if !options.arch.is_empty() && !options.arch.iter().any(|name| name == arch.name) {
            continue;
        }
        match arch.toolchain()? {
            Some(toolchain) => compile_all(&toolchain, &kernels, &options, &mut tally)?,
            None => {
                println!("\n{} is left out: the installed compiler does not know it.", arch.name)
            }
        }
    }
    let Tally { compiled, spilling, failed } = tally;
    println!("\n{compiled} compiled, of which {spilling} spill; {failed} failed.");
    ensure!(failed == 0, "some kernels do not compile, or need more than their device has");
    ensure!(compiled > 0, "the options leave nothing to compile");
    Ok(())
}

fn compile_all(
    toolchain: &Toolchain,
    kernels: &[Definition],
    options: &Options,
    tally: &mut Tally,
) -> Result<()> {
    let Toolchain { target, compiler, .. } = toolchain;
    let mut programs = recorder::record(target, compiler.prelude())?;
    programs.retain(|program| program.name.contains(options.filter.as_deref().unwrap_or("")));
    if !options.full {
        // The calls go from narrow types to wide ones, so the last is likeliest to pass a limit.
        let last = |kernel: &Definition| programs.iter().rfind(|each| kernel.is_entry_of(each));
        programs = kernels.iter().filter_map(last).cloned().collect();
    }
    programs.sort_by(|a, b| a.name.cmp(&b.name));

    println!("\n{}, with {}", target.arch, compiler.identity());
    println!("registers  shared bytes  spilled bytes  kernel");
    let outcomes: Vec<_> = programs.par_iter().map(|program| toolchain.compile(program)).collect();
    for (Program { name, .. }, outcome) in programs.iter().zip(outcomes) {
        match outcome {
            Ok((Usage { registers, spilled_bytes }, shared_bytes)) => {
                println!("{registers:>9}  {shared_bytes:>12}  {spilled_bytes:>13}  {name}");
                tally.compiled += 1;
                tally.spilling += usize::from(spilled_bytes > 0);
            }
            Err(error) => {
                println!("FAILED: {name}: {error:#}");
                tally.failed += 1;
            }
        }
    }
    Ok(())
}
