//! Stand-ins for NVIDIA's libraries, for the tests of finding them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use gpu_core::Error;

/// Builds a shared library from `source`, with a function that returns 0 for each of `symbols`.
pub(crate) fn library(path: &Path, source: &str, symbols: &[&str]) {
    let others: String =
        symbols.iter().map(|name| format!("int {name}() {{ return 0; }}")).collect();
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    fs::write(&file, format!("extern \"C\" {{ {source} {others} }}")).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut compiler = host_compiler();
    compiler.args(["-shared", "-fPIC", "-o"]).arg(path).arg(file.path());
    assert!(compiler.status().expect("the C++ compiler does not start").success());
}

/// The one that the emulator would take, so that the tests need no other.
fn host_compiler() -> Command {
    let chosen = env::var("CXX").unwrap_or_default();
    let mut words = chosen.split_whitespace();
    let runs = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let program = words.next().or_else(|| ["c++", "g++", "clang++"].into_iter().find(runs));
    let mut command = Command::new(program.expect("the tests need a C++ compiler"));
    command.args(words);
    command
}

#[track_caller]
pub(crate) fn assert_missing(error: Error, in_cause: &str, in_remedy: &str) {
    let Error::Missing { cause, remedy, .. } = error else { panic!("{error:?}") };
    assert!(cause.contains(in_cause), "{cause}");
    assert!(remedy.contains(in_remedy), "{remedy}");
}
