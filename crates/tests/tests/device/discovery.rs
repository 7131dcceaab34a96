//! Opening devices. What depends on the environment is tested in a child process.

use std::process::{Command, Output};

use crate::support::*;

#[test]
fn a_name_chooses_the_emulators_profile() {
    let wave_size = |name| open(name).unwrap().target().wave_size;
    assert_eq!((wave_size("emu"), wave_size(" EMU:wave64\n")), (32, 64));
    assert_eq!(open("emu:rdna").unwrap().info().multiprocessors, 1);
}

#[test]
fn a_device_that_is_absent_is_an_error() {
    assert_fails!(open("cuda:4096"), Error::NoDevice { .. } | Error::Missing { .. });
    assert_fails!(open("emu:wave48"), Error::NoDevice { reason, .. } if reason.contains("wave64"));
    assert_fails!(open(""), Error::NoDevice { reason, .. } if reason.contains("auto"));
}

#[test]
fn every_listed_device_opens() {
    let survey = devices();
    assert!(survey.available.last().unwrap().id.starts_with("emu"));
    for info in survey.available {
        assert_eq!(*open(&info.id).unwrap().info(), info);
    }
}

#[test]
#[ignore = "the child process of the tests below"]
fn open_auto_twice() {
    let [first, second] = [(); 2].map(|()| open("auto").unwrap());
    assert_eq!(first.info(), second.info());
    let _items = first.stream().unwrap().zeros::<u8>(1).unwrap();
    let is_managed = first.allocator().stats().managed_reserved > 0;
    println!("opened {}, managed: {is_managed}", first.info().id);
}

/// Runs the child with every GPU hidden, and gives its two outputs.
fn child_with(variables: &[(&str, &str)]) -> (String, String) {
    let Output { stdout, stderr, .. } = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "open_auto_twice"])
        .envs([("CUDA_VISIBLE_DEVICES", "-1"), ("HIP_VISIBLE_DEVICES", "-1")])
        .envs([("WARPWAVE_DEVICE", ""), ("WARPWAVE_MEMORY", "")])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn auto_falls_back_to_the_emulator_with_one_warning() {
    let (output, errors) = child_with(&[]);
    assert!(output.contains("opened emu:wave32, managed: false"), "{output}{errors}");
    assert_eq!(errors.matches("warpwave: warning").count(), 1, "{errors}");
}

#[test]
fn the_environment_chooses_device_and_memory_without_a_warning() {
    let (output, errors) =
        child_with(&[("WARPWAVE_DEVICE", "emu:wave64"), ("WARPWAVE_MEMORY", "managed")]);
    assert!(output.contains("opened emu:wave64, managed: true"), "{output}{errors}");
    assert_eq!(errors, "");
}

#[rstest]
#[case("WARPWAVE_DEVICE", "cuda:0")]
#[case("WARPWAVE_MEMORY", "plenty")]
fn a_setting_that_cannot_be_met_does_not_fall_back(#[case] name: &str, #[case] value: &str) {
    let (output, errors) = child_with(&[(name, value)]);
    assert!(output.contains("1 failed") && !output.contains("opened"), "{output}{errors}");
}
