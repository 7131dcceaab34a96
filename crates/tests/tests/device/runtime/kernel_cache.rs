use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::probe::Probe;
use crate::support::*;

/// Reduces on a freshly opened device, checks the result, and counts the compilations.
fn compilations(folder: &Path, profile: &str, version: &str, op: op::Op) -> usize {
    let mut config = DeviceConfig::default();
    config.cache_dir = Some(folder.into());
    let (device, probe) = Probe::open_with(profile, version, config);
    let items = device.stream().unwrap().upload(&[0u32, 7]).unwrap();
    assert_eq!(prims::reduce(&items, op).unwrap().read(), Ok(7));
    probe.take_calls().iter().filter(|&&call| call == "compile").count()
}

fn usual(folder: &Path) -> usize {
    compilations(folder, "wave32", "", op::Sum)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_serves_only_its_source_compiler_and_architecture() {
    let folder = tempfile::tempdir().unwrap();
    let folder = &folder.path().join("not/made/yet");
    assert_eq!((usual(folder), usual(folder)), (1, 0));
    assert_eq!(compilations(folder, "wave32", "", op::Max), 1);
    assert_eq!(compilations(folder, "wave32", " patched", op::Sum), 1);
    assert_eq!(compilations(folder, "wave64", "", op::Sum), 1);
    assert_eq!(entries(folder).len(), 4);
}

#[test]
fn another_kernel_or_a_folder_in_the_place_of_an_entry_is_not_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    compilations(folder, "wave32", "", op::Max);
    let other_kernel = entries(folder).remove(0);
    usual(folder);
    let entry = entries(folder).into_iter().find(|entry| *entry != other_kernel).unwrap();
    fs::copy(other_kernel, &entry).unwrap();
    assert_eq!((usual(folder), usual(folder)), (1, 0));

    fs::remove_file(&entry).unwrap();
    fs::create_dir(&entry).unwrap();
    assert_eq!(usual(folder), 1);
    assert_eq!(entries(folder).len(), 2, "no temporary file is left");
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_time() {
    // Unlike permissions, a file in the way also stops the superuser.
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = &file.path().join("cache");
    assert_eq!((usual(folder), usual(folder)), (1, 1));
}

#[test]
fn racing_processes_leave_whole_entries() {
    let folder = tempfile::tempdir().unwrap();
    let race = |_| {
        Command::new(std::env::current_exe().unwrap())
            .args(["the_least_of_ten_infinities_is_the_first::case_1_on_emu_wave32"])
            .env("WARPWAVE_CACHE_DIR", folder.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let written = |entry: &PathBuf| fs::metadata(entry).unwrap().modified().unwrap();
    for mut process in (0..4).map(race).collect::<Vec<_>>() {
        assert!(process.wait().unwrap().success());
    }
    let entries = entries(folder.path());
    assert_eq!(entries.len(), 2, "the test uses two kernels");

    let before: Vec<_> = entries.iter().map(written).collect();
    assert!(race(0).wait().unwrap().success());
    assert!(entries.iter().map(written).eq(before), "a later process rewrote an entry");
}
