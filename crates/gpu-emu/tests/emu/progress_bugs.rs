//! Planted barriers that cannot complete, and spins that never end.

use gpu_core::DevicePtr;
use rstest::rstest;

use crate::rig::{Rig, assert_fault, params};

#[rstest]
#[case::a_lane_left(
    "if (option && thread == 70) return; block_barrier();",
    "thread 64: a block barrier cannot complete, as thread 70 has left the kernel"
)]
#[case::a_wave_left(
    "if (option && thread >= 64) return; block_barrier();",
    "thread 0: a block barrier cannot complete, as thread 64 has left the kernel"
)]
#[case::a_shuffle_in_a_branch(
    "if (!option || thread != 3) shuffle(thread, 0); block_barrier();",
    "thread 3: a block barrier cannot complete, as thread 0 waits at a shuffle"
)]
#[case::lanes_diverged(
    "if (option && thread == 5) ballot(true); else wave_barrier();",
    "thread 0: a wave barrier cannot complete, as thread 5 waits at a ballot"
)]
fn a_meeting_that_cannot_complete_is_reported(#[case] body: &str, #[case] expected: &str) {
    for config in ["wave32", "wave64,seed=1"] {
        let rig = Rig::new(config);
        let kernel = rig.kernel(128, "", body);
        let run = |is_buggy| rig.run(kernel, 3, &params(DevicePtr(0), DevicePtr(0), is_buggy));
        assert_fault(run(true), expected);
        run(false).unwrap();
    }
}

/// Each block takes a ticket and waits for the one before. `before_publishing` can plant a bug.
fn chain(wait: &str, before_publishing: &str) -> String {
    format!(
        "const u32 ticket = shuffle(thread == 0 ? atomic_add(out, 1) : 0, 0);
        u32* done = out + 1;
        if (ticket > 0) {{ u32* flag = done + ticket - 1; {wait} }}
        {before_publishing}
        if (thread == 0) atomic_store(done + ticket, 1);"
    )
}

const WAVE_WAIT: &str = "while (ballot(atomic_load(flag) == 0) != 0) pause();";

#[rstest]
fn blocks_that_wait_for_a_flag_that_nobody_sets_are_reported(
    #[values("wave32", "seed=1")] config: &str,
    #[values(WAVE_WAIT, "if (thread == 0) while (atomic_load(flag) == 0) {}")] wait: &str,
) {
    let rig = Rig::new(config);
    let kernel = rig.kernel(32, "", &chain(wait, "if (option && ticket == 5) return;"));
    let run = |is_buggy| rig.run(kernel, 300, &params(rig.zeros(301), DevicePtr(0), is_buggy));
    assert_fault(run(true), "spins for ever");
    run(false).unwrap();
}

#[rstest]
fn a_fault_ends_the_blocks_that_wait_for_its_block(#[values("wave32", "seed=1")] config: &str) {
    let rig = Rig::new(config);
    let fail_late = "if (ticket == 0) for (u32 i = 0; i < 9999; ++i) wave_barrier();
        expect(ticket != 0, \"planted\");";
    let kernel = rig.kernel(32, "", &chain(WAVE_WAIT, fail_late));
    assert_fault(rig.run(kernel, 50, &params(rig.zeros(51), DevicePtr(0), true)), "planted");
}

/// The first block only passes barriers, for longer than it takes to report a deadlock.
#[rstest]
fn waiting_for_a_slow_block_is_no_deadlock(#[values("wave32", "seed=1")] config: &str) {
    let rig = Rig::new(config);
    let dawdle = "if (ticket == 0) for (u32 i = 0; i < 1 << 23; ++i) block_barrier();";
    let kernel = rig.kernel(32, "", &chain("while (atomic_load(flag) == 0) {}", dawdle));
    let out = rig.zeros(3);
    rig.run(kernel, 2, &params(out, out, false)).unwrap();
    assert_eq!(rig.read(out, 3), [2, 1, 1]);
}

#[rstest]
fn a_spin_without_pause_lets_the_rest_of_its_block_run(
    #[values(
        "atomic_load(out) == 0",
        "atomic_add(out, 0) == 0",
        "atomic_max(out, 0) == 0",
        "atomic_compare_exchange(out, 1, 1) == 0",
        "atomic_add(out + 1, 1), atomic_load(out) == 0"
    )]
    is_unset: &str,
) {
    let rig = Rig::new("");
    let body = format!("if (thread == 63) atomic_store(out, 1); while ({is_unset}) {{}}");
    let out = rig.zeros(2);
    rig.run(rig.kernel(64, "", &body), 1, &params(out, out, false)).unwrap();
    assert_eq!(rig.read(out, 1), [1]);
}

#[test]
fn a_lagging_block_comes_back_to_release_its_lock() {
    let rig = Rig::new("seed=1");
    let kernel = rig.kernel(
        32,
        "",
        "if (thread != 0) return;
        while (atomic_or(out, 1) == 1) {}
        out[1] += 1;
        atomic_store(out, 0);",
    );
    let out = rig.zeros(2);
    rig.run(kernel, 200, &params(out, out, false)).unwrap();
    assert_eq!(rig.read(out, 2), [0, 200]);
}
