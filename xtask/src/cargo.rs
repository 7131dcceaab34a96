//! Building with Cargo, and finding what it built.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

/// The options that choose the profile for programs that run on a GPU.
pub(crate) const GPU_PROFILE: [&str; 4] =
    ["--config", "xtask/gpu-profile.toml", "--profile", "gpu"];

/// The programs that one build made.
pub(crate) struct Programs(Vec<Artifact>);

#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    executable: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Target {
    pub(crate) name: String,
    pub(crate) kind: Vec<String>,
}

/// Runs `cargo build` with `arguments`.
pub(crate) fn build(shell: &Shell, arguments: &[&str]) -> Result<Programs> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(shell, "cargo build {arguments...} {format}").read()?;
    // Other messages, and artifacts that are no programs, lack a field.
    Ok(Programs(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()))
}

/// Builds the binary `name` of `crates/{folder}`, unoptimised.
///
/// With `--workspace` and the examples among the targets, Cargo resolves the features as it does for
/// `cargo test --workspace`, so neither build compiles a crate again for the other.
pub(crate) fn debug_program(shell: &Shell, folder: &str, name: &str) -> Result<PathBuf> {
    build(shell, &["--workspace", "--bin", name, "--examples"])?.find(folder, name)
}

impl Programs {
    pub(crate) fn examples(&self) -> impl Iterator<Item = &PathBuf> {
        self.0
            .iter()
            .filter(|built| built.target.kind == ["example"])
            .map(|built| &built.executable)
    }

    /// The binary, example or test `name` of the crate in `crates/{folder}`.
    pub(crate) fn find(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let manifest = format!("crates/{folder}/Cargo.toml");
        self.0
            .iter()
            .find(|built| built.target.name == name && built.manifest_path.ends_with(&manifest))
            .map(|built| built.executable.clone())
            .with_context(|| format!("crates/{folder} has no program `{name}`"))
    }
}
