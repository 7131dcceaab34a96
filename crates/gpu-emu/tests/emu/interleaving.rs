//! Planted races that only the seeded mode brings out.

use gpu_core::Binary;
use rstest::rstest;

use crate::rig::{Rig, params};

/// A decoupled look-back over tiles that each hold a 1. It writes each tile's exclusive prefix, the
/// windows it read and the times it waited. With `option` it forgets to wait.
const LOOK_BACK: &str = "
    constexpr u32 AGGREGATE = 1u << 30, PREFIX = 1u << 31, VALUE = AGGREGATE - 1;
    u32* states = in + 1;
    const i32 tile = shuffle(thread == 0 ? atomic_add(in, 1) : 0, 0);
    block_barrier();
    if (thread == 0) atomic_store(states + tile, AGGREGATE | 1);

    u32 prefix = 0, windows = 0, waits = 0;
    for (LaneMask prefixes = 0; prefixes == 0; ++windows) {
      const i32 seen = tile - 1 - i32(windows * WAVE_SIZE + thread);
      u32 state;
      for (;; ++waits, pause()) {
        state = seen < 0 ? PREFIX : atomic_load(states + seen);
        if (option || ballot(state == 0) == 0) break;
      }
      prefixes = ballot(state & PREFIX);
      u32 sum = prefixes & lanes_below() ? 0 : state & VALUE;
      for (u32 distance = 1; distance < WAVE_SIZE; distance *= 2) sum += shuffle_down(sum, distance);
      prefix += sum;
    }

    if (thread != 0) return;
    atomic_store(states + tile, PREFIX | (prefix + 1));
    out[3 * tile] = prefix, out[3 * tile + 1] = windows, out[3 * tile + 2] = waits;";

const TILES: u32 = 400;

/// A row of prefix, windows and waits for each tile. `blocks` at a time get to run together.
fn look_back(rig: &Rig, binary: &Binary, blocks: u32, forgets_to_wait: bool) -> Vec<[u32; 3]> {
    let kernel = rig.load(binary, rig.wave_size());
    let (out, states) = (rig.fresh(3 * TILES), rig.zeros(TILES + 1));
    for _ in 0..TILES / blocks {
        rig.run(kernel, blocks, &params(out, states, forgets_to_wait)).unwrap();
    }
    rig.read(out, 3 * TILES).as_chunks().0.to_vec()
}

fn is_right(rows: &[[u32; 3]]) -> bool {
    rows.iter().map(|&[prefix, ..]| prefix).eq(0..TILES)
}

#[rstest]
fn a_look_back_that_forgets_to_wait_is_caught(#[values("wave32", "wave64")] profile: &str) {
    let plain = Rig::new(profile);
    let binary = plain.build(plain.wave_size(), "", LOOK_BACK).unwrap();
    assert!(is_right(&look_back(&plain, &binary, TILES, false)));
    assert!(is_right(&look_back(&plain, &binary, 1, true)), "blocks in order hide the bug");

    for seed in 0..10 {
        let rig = Rig::new(&format!("{profile},seed={seed}"));
        assert!(!is_right(&look_back(&rig, &binary, TILES, true)), "seed {seed}");
        let rows = look_back(&rig, &binary, TILES, false);
        assert!(is_right(&rows), "seed {seed}");
        assert!(rows.iter().any(|&[_, _, waits]| waits > 0), "seed {seed}");
        assert!(rows.iter().any(|&[_, windows, _]| windows > 1), "seed {seed}");
    }
}

#[test]
fn a_seed_fixes_the_order_in_which_threads_run() {
    let body = "out[atomic_add(in, 1)] = block_index() * BLOCK_THREADS + thread;";
    let binary = Rig::new("").build(64, "", body).unwrap();
    let order = |config| {
        let rig = Rig::new(config);
        let out = rig.fresh(200 * 64);
        rig.run(rig.load(&binary, 64), 200, &params(out, rig.zeros(1), false)).unwrap();
        rig.read(out, 200 * 64)
    };
    let mut threads = order("seed=1");
    assert!(threads == order("seed=1") && threads != order("seed=2"));
    let first_of = |block| threads.iter().position(|thread| thread / 64 == block);
    assert!(!(0..200).map(first_of).is_sorted(), "blocks start out of order");
    threads.sort_unstable();
    assert!(threads.into_iter().eq(0..200 * 64));
}

#[rstest]
#[case::between_lanes(32, "wave_barrier")]
#[case::between_waves(128, "block_barrier")]
fn a_missing_barrier_is_caught(#[case] threads: u32, #[case] barrier: &str) {
    let body = format!(
        "if (thread == 0) shared.word = 7;
        if (!option) {barrier}();
        if (thread == BLOCK_THREADS - 1) out[block_index()] = shared.word;"
    );
    let is_right = |config, is_buggy| {
        let rig = Rig::new(config);
        let (kernel, out) = (rig.kernel(threads, "u32 word;", &body), rig.fresh(40));
        rig.run(kernel, 40, &params(out, out, is_buggy)).unwrap();
        rig.read(out, 40) == [7; 40]
    };
    assert!(is_right("wave32", true), "threads in order hide the bug");
    assert!(!is_right("seed=1", true));
    assert!(is_right("seed=1", false));
}
