//! The prelude gives the vocabulary's functions their stated meaning.

use half::f16;
use rstest::rstest;

use crate::rig::{Rig, params};

#[rstest]
fn waves_and_blocks_work_together(
    #[values("wave32", "wave64", "rdna", "seed=1", "wave64,seed=2")] config: &str,
    #[values(64, 1024)] threads: u32,
) {
    let rig = Rig::new(config);
    let kernel = rig.kernel(
        threads,
        "u32 words[BLOCK_THREADS];",
        "const u32 item = block_index() * BLOCK_THREADS + thread;
        shared.words[thread] = item;
        block_barrier();
        u32* results = out + item * 5;
        results[0] = shared.words[BLOCK_THREADS - 1 - thread];
        results[1] = shuffle_up(u64(item) << 32, 3) >> 32;
        results[2] = popcount(ballot(lane_index() % 3 == 0) & lanes_below());
        results[3] = highest_lane(match<2>(thread));
        results[4] = block_count();",
    );
    let (blocks, wave) = (37, rig.wave_size());
    let out = rig.fresh(blocks * threads * 5);
    rig.run(kernel, blocks, &params(out, out, 0u64)).unwrap();

    let expected = (0..blocks * threads).flat_map(|item| {
        let (thread, lane) = (item % threads, item % wave);
        let mirrored = item - thread + (threads - 1 - thread);
        let three_below = item - lane + (lane + wave - 3) % wave;
        [mirrored, three_below, lane.div_ceil(3), wave - 4 + lane % 4, blocks]
    });
    assert!(rig.read(out, blocks * threads * 5).into_iter().eq(expected));
}

#[rstest]
fn atomics_give_exact_totals(#[values("wave32", "seed=1")] config: &str) {
    let rig = Rig::new(config);
    let kernel = rig.kernel(
        128,
        "",
        "const u32 item = block_index() * BLOCK_THREADS + thread;
        atomic_add<Order::SeqCst, Scope::System>(reinterpret_cast<u64*>(out), 1ull << 31);
        atomic_min(reinterpret_cast<i32*>(out + 2), 5 - i32(item));
        atomic_max<Order::AcqRel>(out + 3, item);
        atomic_or(out + 4, 1u << item % 20);
        atomic_and(out + 5, ~(1u << item % 20));
        atomic_xor(out + 6, item + 1);
        u32 seen = atomic_load<Order::Acquire>(out + 7);
        for (u32 found; (found = atomic_compare_exchange(out + 7, seen, seen + 1)) != seen;)
          seen = found;
        while (atomic_exchange<Order::Acquire>(out + 8, 1) == 1) {}
        out[9] += 1;
        atomic_store<Order::Release>(out + 8, 0);",
    );
    let out = rig.upload(&[0, 0, 0, 0, 0, u32::MAX, 0, 0, 0, 0]);
    rig.run(kernel, 8, &params(out, out, 0u64)).unwrap();
    let least = (5 - 1023i32).cast_unsigned();
    assert_eq!(rig.read(out, 10), [0, 512, least, 1023, 0xF_FFFF, !0xF_FFFF, 1024, 1024, 0, 1024]);
}

#[test]
fn every_f16_widens_exactly_and_every_tie_rounds_to_even() {
    let rig = Rig::new("");
    let kernel = rig.kernel(
        256,
        "",
        "const u32 item = block_index() * BLOCK_THREADS + thread;
        out[item] = option ? narrow<f16>(bit_cast<f32>(in[item])).bits
                           : bit_cast<u32>(widen(f16{u16(item)}));",
    );
    let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    // Every pattern of the high 20 bits is a tie or exact somewhere; each comes with its neighbours.
    let floats: Vec<u32> = (0..1u32 << 20)
        .flat_map(|high| [(high << 12).wrapping_sub(1), high << 12, (high << 12) + 1])
        .collect();
    let (out, input) = (rig.fresh(3 << 20), rig.upload(&floats));

    rig.run(kernel, 256, &params(out, input, false)).unwrap();
    for (bits, wide) in (0..=u16::MAX).zip(rig.read(out, 1 << 16)) {
        assert!(same(f32::from_bits(wide), f16::from_bits(bits).to_f32()), "{bits:#x}");
    }
    rig.run(kernel, 3 << 12, &params(out, input, true)).unwrap();
    for (bits, narrow) in floats.into_iter().zip(rig.read(out, 3 << 20)) {
        let narrow = f16::from_bits(narrow.try_into().unwrap());
        assert!(same(narrow.to_f32(), f16::from_f32(f32::from_bits(bits)).to_f32()), "{bits:#x}");
    }
}

#[test]
fn floats_fuse_only_when_asked_and_bits_are_counted() {
    let rig = Rig::new("");
    let kernel = rig.kernel(
        32,
        "",
        "const f32 a = bit_cast<f32>(in[0]), c = bit_cast<f32>(in[1]);
        store_vector(out, Vector<u32, 4>{bit_cast<u32>(a * a + c), bit_cast<u32>(fma(a, a, c)),
                                         leading_zeros(u32(option)), leading_zeros(option)});",
    );
    let (a, c) = (1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON);
    let (out, input) = (rig.fresh(4), rig.upload(&[a.to_bits(), c.to_bits()]));
    rig.run(kernel, 1, &params(out, input, 0u64)).unwrap();
    assert_eq!(rig.read(out, 4), [0, (f32::EPSILON * f32::EPSILON).to_bits(), 32, 64]);
}
