//! A program with both GPU backends needs neither vendor's libraries.

use std::process::Command;
use std::{env, fs};

use crate::support::*;

const NAME: &str = "linking::a_program_with_both_backends_starts_with_neither";
const IS_CHILD: &str = "WARPWAVE_TEST_WITHOUT_GPUS";

/// It runs itself again, in a process that no other test has loaded a library into.
#[test]
fn a_program_with_both_backends_starts_with_neither() {
    if env::var_os(IS_CHILD).is_some() {
        return start_without_gpus();
    }
    let no_rocm = tempfile::tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", NAME]).env(IS_CHILD, "1").env_remove("WARPWAVE_DEVICE");
    let output = child.env("ROCM_PATH", no_rocm.path()).env("CUDA_VISIBLE_DEVICES", "").output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn start_without_gpus() {
    let loaded = fs::read_to_string("/proc/self/maps").unwrap();
    for library in ["libcuda", "libnvrtc", "libamdhip64", "libhiprtc"] {
        assert!(!loaded.contains(library), "the program links to {library}");
    }
    assert!(open("cuda").is_err());
    assert_fails!(open("hip"), Error::Missing { remedy, .. } if remedy.contains("ROCM_PATH"));
    assert!(open("auto").unwrap().info().id.starts_with("emu"));
}
