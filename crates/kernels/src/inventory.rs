//! The kernels in the library's source, so that none is left out unnoticed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpu_core::{Program, SourceFile};

use crate::arch::ARCHITECTURES;
use crate::recorder::record;

const SIGNATURE: &str = "static WW_DEVICE void run(";
/// The emulator lacks the capability team_matrix.
const NEEDS_A_GPU: &str = "team_multiply<";

/// A struct with a `run` function.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    name: String,
    /// Its lines, which tell it from another file's kernel of the same name.
    text: String,
}

impl Definition {
    /// Whether `program` is an instantiation of it.
    pub(crate) fn is_entry_of(&self, program: &Program) -> bool {
        self.is_named(&program.name) && program.text.contains(&self.text)
    }

    fn is_named(&self, instantiation: &str) -> bool {
        let path = instantiation.split('<').next().unwrap_or_default();
        path.rsplit("::").next() == Some(&self.name)
    }
}

/// Fails unless `log`, an instantiation a line, has each of `kernels` that the emulator can run.
pub(crate) fn require_loaded(kernels: &[Definition], log: &str) -> Result<()> {
    let emulated = kernels.iter().filter(|kernel| !kernel.text.contains(NEEDS_A_GPU));
    let absent = emulated.filter(|kernel| !log.lines().any(|name| kernel.is_named(name)));
    let absent: Vec<_> = absent.map(|kernel| kernel.name.as_str()).collect();
    ensure!(absent.is_empty(), "the tests never loaded {}", absent.join(", "));
    Ok(())
}

/// The kernels of the published crates. It is an error if the calls leave one out on every
/// architecture, or use one that the scan did not find.
pub(crate) fn checked() -> Result<Vec<Definition>> {
    let kernels = library_kernels()?;
    let mut programs = Vec::new();
    for arch in ARCHITECTURES {
        programs.extend(record(&arch.target()?, SourceFile { path: "", text: "" })?);
    }
    for program in &programs {
        ensure!(
            kernels.iter().any(|(_, kernel)| kernel.is_entry_of(program)),
            "{} is no struct with `{SIGNATURE}` in a .cu or .cuh file",
            program.name
        );
    }
    let unreached: String = kernels
        .iter()
        .filter(|(_, kernel)| !programs.iter().any(|program| kernel.is_entry_of(program)))
        .map(|(file, kernel)| format!("\n  {} in {}", kernel.name, file.display()))
        .collect();
    ensure!(unreached.is_empty(), "no call in crates/kernels/src/calls reaches:{unreached}");
    Ok(kernels.into_iter().map(|(_, kernel)| kernel).collect())
}

fn library_kernels() -> Result<Vec<(PathBuf, Definition)>> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?;
    let mut kernels = Vec::new();
    for folder in crates.read_dir()? {
        let folder = folder?.path();
        if !folder.is_dir()
            || fs::read_to_string(folder.join("Cargo.toml"))?.contains("publish = false")
        {
            continue;
        }
        let pattern = format!("{}/src/**/*.cu*", glob::Pattern::escape(&folder.to_string_lossy()));
        for file in glob::glob(&pattern)? {
            let file = file?;
            let found = definitions(&fs::read_to_string(&file)?).context(format!("in {file:?}"))?;
            kernels.extend(found.into_iter().map(|kernel| (file.clone(), kernel)));
        }
    }
    Ok(kernels)
}

/// Relies on clang-format, which starts and ends a struct at the margin.
fn definitions(source: &str) -> Result<Vec<Definition>> {
    let lines: Vec<_> = source.lines().collect();
    let definition = |run: usize| {
        let start = lines[..run].iter().rposition(|line| line.starts_with("struct "))?;
        let end = start + lines[start..].iter().position(|line| line.starts_with("};"))?;
        let name = lines[start].split([' ', '<']).nth(1)?.to_owned();
        (run < end).then(|| Definition { name, text: lines[start..=end].join("\n") })
    };
    (0..lines.len())
        .filter(|&index| lines[index].trim_start().starts_with(SIGNATURE))
        .map(|run| definition(run).with_context(|| format!("line {} is in no struct", run + 1)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_the_outer_struct_of_a_run_function() {
        let kernel = "struct Pass {\n  struct Shared {\n  };\n  static WW_DEVICE void run(P);\n};";
        let source = format!("struct Part {{\n}};\ntemplate <class T>\n{kernel}\n// {SIGNATURE}");
        let expected = Definition { name: "Pass".into(), text: kernel.into() };
        assert_eq!(definitions(&source).unwrap(), [expected]);
    }

    #[test]
    fn a_run_function_outside_a_struct_is_an_error() {
        let source = "struct Part {\n};\nclass Pass {\n  static WW_DEVICE void run(P);\n};";
        assert_eq!(definitions(source).unwrap_err().to_string(), "line 4 is in no struct");
    }

    #[test]
    fn a_kernel_that_was_not_loaded_is_named() {
        let kernels =
            ["Scan", "ScanRows"].map(|name| Definition { name: name.into(), text: String::new() });
        let error = require_loaded(&kernels, "ww::ScanRows<ww::Scan>").unwrap_err();
        assert_eq!(error.to_string(), "the tests never loaded Scan");
        require_loaded(&kernels, "ww::ScanRows<ww::u8>\nww::Scan").unwrap();
    }

    #[test]
    fn the_calls_reach_every_kernel() {
        assert!(!checked().unwrap().is_empty());
    }
}
