//! Compiling and loading.

use std::thread;

use gpu_core::{Binary, Capability, Compiler, Driver, Error};
use gpu_emu::{HostCompiler, SCHEDULER_HEADER};
use rstest::rstest;

use crate::rig::{COMPILER, Rig, assert_refused, params};

#[rstest]
#[case("no-such-compiler")]
#[case("false")]
#[case(" ")]
fn a_missing_compiler_says_what_to_install(#[case] command: &str) {
    let error = HostCompiler::from_command(command).unwrap_err();
    assert!(matches!(&error, Error::Missing { remedy, .. } if remedy.contains("g++")), "{error}");
}

#[rstest]
#[case::undeclared("misspelt();", "kernel.cu:")]
#[case::never_defined("u32 only_declared(); out[0] = only_declared();", "only_declared")]
#[case::too_much_stack("u32 big[1 << 16] = {}; big[in[0]] = 1; out[0] = big[in[1]];", "frame")]
fn a_mistake_comes_back_with_the_log(#[case] body: &str, #[case] expected: &str) {
    let error = Rig::new("").build(32, "", body).unwrap_err();
    assert!(matches!(&error, Error::Compile { log, .. } if log.contains(expected)), "{error}");
}

#[test]
fn a_capability_that_was_taken_away_is_named() {
    let built = Rig::new("without=ordered_atomics").build(32, "", "fence<Order::SeqCst>();");
    assert!(matches!(
        built,
        Err(Error::Unsupported { capability: Capability::OrderedAtomics, .. })
    ));
}

#[test]
fn shared_memory_is_measured_and_limited() {
    let (roomy, cramped) = (Rig::new("wave32"), Rig::new("rdna"));
    let binary = roomy.build(32, "u8 bytes[65537];", "").unwrap();
    assert_eq!(binary.shared_bytes, 65537);
    roomy.load(&binary, 32);
    assert_refused(unsafe { cramped.driver.load(&binary) }, "a block has 65536");
    assert_refused(cramped.build(32, "u8 bytes[65537];", ""), "shared memory");
}

#[test]
fn only_images_for_this_device_load() {
    let rig = Rig::new("wave64");
    let for_wave32 = Rig::new("wave32").build(64, "", "").unwrap();
    assert_refused(unsafe { rig.driver.load(&for_wave32) }, "waves of 32");
    let foreign = Binary::new(b"\x7fELF and so on".to_vec(), "kernel", 0);
    assert_refused(unsafe { rig.driver.load(&foreign) }, "did not make it");
}

#[test]
fn racing_loads_never_confuse_images() {
    let build = |value| Rig::new("").build(32, "", &format!("out[0] = {value};")).unwrap();
    let binaries = [0, 1].map(build);
    let load_in_turn = || {
        for (value, binary) in (0..).zip(&binaries).cycle().take(40) {
            let rig = Rig::new("");
            let out = rig.fresh(1);
            rig.run(rig.load(binary, 32), 1, &params(out, out, false)).unwrap();
            assert_eq!(rig.read(out, 1), [value]);
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(load_in_turn)));
}

#[test]
fn another_dialect_runs_on_the_scheduler_header_with_extra_flags() {
    let rig = Rig::new("");
    let compiler = COMPILER.clone().with_flags(["-DSOURCE_LANE=7"]);
    assert!(compiler.options(&rig.driver.info().target).contains(&"-DSOURCE_LANE=7".into()));
    let source = "
        static void run(const void* params) {
          const unsigned thread = ww_emu::position().thread_index;
          (*static_cast<unsigned* const*>(params))[thread] = ww_emu::shuffle(thread, SOURCE_LANE);
        }
        WW_EMU_EXPORT(run, 32, 64, 8, 0)";
    let binary = compiler.compile_text("run", &[SCHEDULER_HEADER.text, source].concat()).unwrap();
    let out = rig.fresh(64);
    rig.run(rig.load(&binary, 64), 1, &out.0.to_ne_bytes()).unwrap();
    assert_eq!(rig.read(out, 64), [[7; 32], [39; 32]].concat());
}
