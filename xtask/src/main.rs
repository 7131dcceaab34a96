//! The project's tasks: `cargo xtask --help` lists them.
//!
//! This crate depends on no other in the workspace, so it builds quickly and runs while they are
//! broken.

mod api;
mod bench;
mod bundle;
mod cargo;
mod ci;
mod kernels;
mod peers;
mod test;
mod tools;
mod wheel;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Tests, checks, benchmarks and bundles warpwave.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the tests on the emulator and on every GPU present, or on one device.
    Test(test::Options),
    /// Run the checks of ci/matrix.toml.
    Ci(ci::Options),
    /// Compare the public API with its snapshot, ci/public-api.txt.
    Api(api::Options),
    /// Compile the kernels with NVRTC and hipRTC, and report registers, shared memory and spills.
    Kernels(kernels::Options),
    /// Time the primitives beside CUB and a device copy.
    Bench(bench::Options),
    /// Put tests, examples, the wheel and the benchmark into dist/, for a GPU machine without Rust.
    Bundle(bundle::Options),
    /// Build the benchmark's CUB libraries, and print their folder.
    Peers(peers::Options),
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else { return ExitCode::SUCCESS };
    // Without a backtrace, which would bury what the task has printed.
    eprintln!("Error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Test(options) => test::run(&shell, &options),
        Task::Ci(options) => ci::run(&shell, &options),
        Task::Api(options) => api::run(&shell, &options),
        Task::Kernels(options) => kernels::run(&shell, &options),
        Task::Bench(options) => bench::run(&shell, &options),
        Task::Bundle(options) => bundle::run(&shell, &options),
        Task::Peers(options) => peers::run(&shell, &options),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_command_line_is_consistent() {
        super::Task::command().debug_assert();
    }
}
