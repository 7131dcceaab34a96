//! Stand-ins for NVIDIA's libraries, for the tests of finding them.

use std::fs;
use std::path::Path;
use std::process::Command;

use gpu_core::Error;

/// Builds a shared library from `source`, with a function that returns 0 for each of `symbols`.
pub(crate) fn library(path: &Path, source: &str, symbols: &[&str]) {
    let others: String =
        symbols.iter().map(|name| format!("int {name}() {{ return 0; }}")).collect();
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    fs::write(&file, format!("extern \"C\" {{ {source} {others} }}")).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(path).arg(file.path());
    assert!(compiler.status().expect("the tests need a C++ compiler").success());
}

#[track_caller]
pub(crate) fn assert_missing(error: Error, in_cause: &str, in_remedy: &str) {
    let Error::Missing { cause, remedy, .. } = error else { panic!("{error:?}") };
    assert!(cause.contains(in_cause), "{cause}");
    assert!(remedy.contains(in_remedy), "{remedy}");
}
