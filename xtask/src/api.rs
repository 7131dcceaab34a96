//! The snapshot of all that users can reach through the crate `warpwave`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::cargo::Target;
use crate::tools::Tool;

const SNAPSHOT: &str = "ci/public-api.txt";
const HEADER: &str = "// The public API of warpwave. `cargo xtask api --update` writes this file.";

/// Rustdoc's JSON, and the traits that every type has, change with the compiler. Move this together
/// with [`Tool::ApiRust`] and the version of `public-api`.
const COMPILER: &str = "rustc 1.95.";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Write the snapshot, instead of comparing with it.
    #[arg(long)]
    update: bool,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    features: BTreeMap<String, Vec<String>>,
    targets: Vec<Target>,
    publish: Option<Vec<String>>,
}

pub(crate) fn run(shell: &Shell, options: &Options) -> Result<()> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let mut workspace: Workspace = serde_json::from_str(&metadata)?;
    workspace.packages.retain(|package| package.publish.is_none());
    let parts = [features(&workspace)?, settings(shell, &workspace)?, items(shell, &workspace)?];
    let current = format!("{HEADER}\n\n{}\n", parts.join("\n\n"));

    if options.update {
        return Ok(shell.write_file(SNAPSHOT, current)?);
    }
    let diff = cmd!(shell, "diff --unified=0 --label recorded --label now {SNAPSHOT} -");
    ensure!(
        diff.stdin(current).quiet().run().is_ok(),
        "the public API differs from {SNAPSHOT}, as shown above. A line that went may break users. \
         If the change is meant, run `cargo xtask api --update`"
    );
    Ok(())
}

fn features(workspace: &Workspace) -> Result<String> {
    let facade = workspace.packages.iter().find(|package| package.name == "warpwave");
    let features = &facade.context("there is no crate `warpwave`")?.features;
    let line = |name: &String| {
        let is_default = features.get("default").is_some_and(|default| default.contains(name));
        format!("feature {name}{}", if is_default { " (default)" } else { "" })
    };
    Ok(features.keys().filter(|name| *name != "default").map(line).collect::<Vec<_>>().join("\n"))
}

/// The environment variables that the published crates name.
fn settings(shell: &Shell, workspace: &Workspace) -> Result<String> {
    let sources =
        workspace.packages.iter().map(|package| package.manifest_path.with_file_name("src"));
    let literal = r#""WARPWAVE_[A-Z_]+""#;
    let found = cmd!(shell, "grep -rhoE --include=*.rs {literal} {sources...}").read()?;
    let lines: BTreeSet<_> =
        found.lines().map(|name| format!("setting {}", name.trim_matches('"'))).collect();
    Ok(Vec::from_iter(lines).join("\n"))
}

fn items(shell: &Shell, workspace: &Workspace) -> Result<String> {
    let documents = document(shell, workspace)?;
    let lister = ["--package", "xtask", "--features", "list-api", "--bin", "list-api"];
    Ok(cmd!(shell, "cargo run --quiet {lister...} -- {documents...}").read()?)
}

/// Writes rustdoc's JSON for each published crate, and gives the files.
fn document(shell: &Shell, workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let mut cargo = cmd!(shell, "cargo doc --quiet --no-deps --all-features")
        .env("RUSTDOC", shell.current_dir().join("ci/unstable-rustdoc"))
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    if !cmd!(shell, "rustc --version").read()?.starts_with(COMPILER) {
        eprintln!("The snapshot is that of {COMPILER}*, which is used in place of yours.");
        let others = shell.var_os("PATH").unwrap_or_default();
        let folders = iter::once(Tool::ApiRust.find(shell)?).chain(env::split_paths(&others));
        cargo = cargo.env("PATH", env::join_paths(folders)?).env_remove("RUSTC");
    }
    cargo.args(workspace.packages.iter().flat_map(|package| ["--package", &package.name])).run()?;

    let targets = workspace.packages.iter().flat_map(|package| &package.targets);
    let file =
        |target: &Target| workspace.target_directory.join(format!("doc/{}.json", target.name));
    Ok(targets.filter(|target| target.kind == ["lib"]).map(file).collect())
}
