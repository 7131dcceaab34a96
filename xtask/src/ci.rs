//! The checks that `ci/matrix.toml` describes.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::tools::Tool;

const MATRIX: &str = "ci/matrix.toml";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The cells to run. Without any, all but those marked `only-when-named`.
    cells: Vec<String>,
    /// Only print the names of the cells that would run, as a JSON array.
    #[arg(long)]
    list: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Matrix {
    cell: Vec<Cell>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Cell {
    name: String,
    about: String,
    #[serde(default)]
    only_when_named: bool,
    #[serde(default)]
    tools: Vec<Tool>,
    script: String,
}

pub(crate) fn run(shell: &Shell, options: &Options) -> Result<()> {
    let matrix: Matrix = toml::from_str(&shell.read_file(MATRIX)?).context(MATRIX)?;
    let cells = matrix.choose(&options.cells)?;
    if options.list {
        println!("{}", cells.iter().map(|cell| &*cell.name).collect::<serde_json::Value>());
        return Ok(());
    }

    let (mut summary, mut failed) = (String::new(), Vec::new());
    for cell in &cells {
        eprintln!("\n== {}: {}", cell.name, cell.about);
        let start = Instant::now();
        let outcome = cell.run(shell);
        let verdict = if outcome.is_ok() { "passed" } else { "FAILED" };
        summary += &format!("{:<16} {verdict} {:>5} s\n", cell.name, start.elapsed().as_secs());
        if let Err(error) = outcome {
            eprintln!("{error:#}");
            failed.push(&*cell.name);
        }
    }
    println!("\n{summary}cells: {} passed, {} failed", cells.len() - failed.len(), failed.len());
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask ci {}", failed.join(" "));
    Ok(())
}

impl Matrix {
    fn choose(&self, names: &[String]) -> Result<Vec<&Cell>> {
        if names.is_empty() {
            return Ok(self.cell.iter().filter(|cell| !cell.only_when_named).collect());
        }
        let find = |name: &String| {
            self.cell.iter().find(|cell| cell.name == *name).with_context(|| {
                let known: Vec<_> = self.cell.iter().map(|cell| &*cell.name).collect();
                format!("{MATRIX} has no cell `{name}`; it has {}", known.join(", "))
            })
        };
        names.iter().map(find).collect()
    }
}

impl Cell {
    fn run(&self, shell: &Shell) -> Result<()> {
        let script = &self.script;
        let mut bash = cmd!(shell, "bash -euxo pipefail -c {script}").quiet();
        for tool in &self.tools {
            bash = bash.env(tool.variable(), tool.find(shell)?);
        }
        bash.run().ok().context("the last command above failed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(names: &[&str]) -> Result<Vec<String>> {
        let matrix: Matrix = toml::from_str(include_str!("../../ci/matrix.toml"))?;
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        Ok(matrix.choose(&names)?.iter().map(|cell| cell.name.clone()).collect())
    }

    #[test]
    fn a_gpu_cell_runs_only_when_named() {
        let default = chosen(&[]).unwrap();
        assert!(default.contains(&"test".into()) && !default.contains(&"cuda".into()));
        assert_eq!(chosen(&["cuda"]).unwrap(), ["cuda"]);
    }

    #[test]
    fn an_unknown_cell_lists_the_known_ones() {
        let error = chosen(&["test", "tset"]).unwrap_err().to_string();
        assert!(error.contains("no cell `tset`") && error.contains("clippy"), "{error}");
    }
}
