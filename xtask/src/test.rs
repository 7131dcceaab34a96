//! The tests, on the emulator and on every GPU present, or on one chosen device.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::cargo::{self, GPU_PROFILE};

/// The name for both devices of `crates/hip-double`.
const HIP_DOUBLE: &str = "hip-double";

/// What the tests' `Roomy` says.
const TOO_LITTLE_MEMORY: &str = "has too little memory for this test";

const DEVICE_TESTS: [&str; 3] = ["--workspace", "--test", "device"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run the device tests on this device alone, such as `cuda:0` or `emu:wave64,seed=7`.
    /// `hip-double` runs them through the HIP backend, with a stand-in for ROCm.
    #[arg(long)]
    device: Option<String>,
    /// Compile the emulator's kernels with AddressSanitizer and UBSan. It needs GCC on Linux.
    #[arg(long, requires = "device")]
    sanitize: bool,
    /// Only the device tests whose names contain one of these.
    #[arg(requires = "device")]
    filters: Vec<String>,
}

pub(crate) fn run(shell: &Shell, Options { device, sanitize, filters }: &Options) -> Result<()> {
    match device.as_deref() {
        None => everywhere(shell),
        Some(device) if *sanitize => sanitized(shell, device, filters),
        Some(HIP_DOUBLE) => on_hip_double(shell, filters),
        Some(device) => on_device(shell, device, is_gpu(shell, device)?, filters),
    }
}

fn everywhere(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo test --workspace --no-fail-fast --quiet").run()?;

    let devices =
        cargo::build(shell, &["--workspace", "--examples"])?.find("warpwave", "devices")?;
    let listing = cmd!(shell, "{devices}").read()?;
    let gpus = gpus(&listing);
    if gpus.is_empty() {
        println!("{listing}\nNo GPU can be used, so the tests ran on the emulator alone.");
    }
    gpus.iter().try_for_each(|gpu| on_device(shell, gpu, true, &[]))
}

fn on_hip_double(shell: &Shell, filters: &[String]) -> Result<()> {
    let installer = cargo::debug_program(shell, HIP_DOUBLE, HIP_DOUBLE)?;
    let _rocm = shell.push_env("ROCM_PATH", cmd!(shell, "{installer}").read()?);
    ["hip:0", "hip:1"].iter().try_for_each(|device| on_device(shell, device, false, filters))
}

fn sanitized(shell: &Shell, device: &str, filters: &[String]) -> Result<()> {
    ensure!(
        device.starts_with("emu"),
        "--sanitize is for the emulator; a GPU has `dist/run sanitize`"
    );
    let tests = cargo::build(shell, &DEVICE_TESTS)?.find("tests", "device")?;
    let runtime = cmd!(shell, "g++ -print-file-name=libasan.so").read()?;
    ensure!(Path::new(&runtime).is_absolute(), "g++ has no libasan.so; install it");
    // The kernels stay there, as the tests never drop their devices.
    let scratch = shell.create_temp_dir()?;
    let _variables = [
        shell.push_env("CXX", "g++"),
        shell.push_env("LD_PRELOAD", runtime),
        shell.push_env("TMPDIR", scratch.path()),
        shell.push_env("WARPWAVE_MEMORY", "exact"),
        shell.push_env("WARPWAVE_TEST_DEVICE", device),
    ];
    let planted = run_ignored(shell, &tests, "under_sanitizers", &[])?;
    ensure!(planted > 0, "no test shows that the sanitizers work");
    let count = run_ignored(shell, &tests, "on_chosen", filters)?;
    ensure!(count > 0, "no test's name contains one of {filters:?}");
    println!("{count} tests passed on {device} under the sanitizers.");
    Ok(())
}

/// Opens the device, so that an absent one fails once, and not in every test.
fn is_gpu(shell: &Shell, device: &str) -> Result<bool> {
    let bench = cargo::debug_program(shell, "bench", "bench")?;
    let arch = cmd!(shell, "{bench} --device {device} --print-arch").read().ok();
    Ok(!arch.with_context(|| format!("the tests cannot run on {device}"))?.starts_with("emu"))
}

fn on_device(shell: &Shell, device: &str, is_gpu: bool, filters: &[String]) -> Result<()> {
    let _device = shell.push_env("WARPWAVE_TEST_DEVICE", device);
    // The references of the large tests need optimised host code.
    let profile: &[_] = if is_gpu { &GPU_PROFILE } else { &[] };
    let built = cargo::build(shell, &[profile, &DEVICE_TESTS].concat())?;
    let tests = built.find("tests", "device")?;
    let mut count = run_ignored(shell, &tests, "on_chosen", filters)?;
    if is_gpu {
        count += run_large(shell, &tests, filters)?;
    }
    if device.starts_with("cuda") {
        count += run_ignored(shell, &built.find("gpu-cuda", "device")?, "", filters)?;
    }
    ensure!(count > 0, "no test's name contains one of {filters:?}");
    println!("{count} tests passed on {device}.");
    Ok(())
}

/// Runs the ignored tests with `mark` in their names, and counts them.
fn run_ignored(shell: &Shell, program: &Path, mark: &str, filters: &[String]) -> Result<usize> {
    let listing = cmd!(shell, "{program} --list --ignored").read()?;
    let names = &test_names(&listing, mark, filters);
    if !names.is_empty() {
        // Secret, or an error would repeat every name.
        let tests = cmd!(shell, "{program} --ignored --exact --quiet {names...}");
        tests.secret().quiet().run().ok().with_context(|| format!("{program:?} failed"))?;
    }
    Ok(names.len())
}

/// Runs the tests that can each take most of a card's memory, and counts those that passed. One for
/// which the card is too small is listed, and neither passes nor fails.
fn run_large(shell: &Shell, program: &Path, filters: &[String]) -> Result<usize> {
    let listing = cmd!(shell, "{program} --list --ignored").read()?;
    let mut passed = 0;
    for name in test_names(&listing, "on_gpu", filters) {
        let output = cmd!(shell, "{program} --ignored --exact {name}").ignore_status().output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            println!("{name}: passed");
            passed += 1;
        } else if let Some(reason) = report.lines().find(|line| line.contains(TOO_LITTLE_MEMORY)) {
            println!("{name}: NOT RUN, as {reason}");
        } else {
            bail!("{name} failed:\n{report}{}", String::from_utf8_lossy(&output.stderr));
        }
    }
    Ok(passed)
}

fn test_names<'a>(listing: &'a str, mark: &str, filters: &[String]) -> Vec<&'a str> {
    let names = listing.lines().filter_map(|line| line.strip_suffix(": test"));
    let is_wanted =
        |name: &str| filters.is_empty() || filters.iter().any(|part| name.contains(part));
    names.filter(|name| name.contains(mark) && is_wanted(name)).collect()
}

/// The ids of the GPUs in the output of the `devices` example.
fn gpus(listing: &str) -> Vec<&str> {
    let is_gpu = |id: &&str| id.split_once(':').is_some_and(|(_, n)| n.parse::<u32>().is_ok());
    listing.lines().filter_map(|line| line.split_whitespace().next()).filter(is_gpu).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_the_numbered_devices() {
        let listing = "cuda:0  A\ncuda:1  B\nemu:wave32  C\n\nunavailable: hip:0 is absent";
        assert_eq!(gpus(listing), ["cuda:0", "cuda:1"]);
    }

    #[test]
    fn a_name_must_contain_the_mark_and_any_filter() {
        let listing = "sort::on_chosen: test\nscan::on_chosen: test\nsort::on_gpu: test\n\n3 tests";
        assert_eq!(
            test_names(listing, "on_chosen", &["sort".into(), "merge".into()]),
            ["sort::on_chosen"]
        );
        assert_eq!(test_names(listing, "", &[]).len(), 3);
    }
}
