//! Which block a request gets, and what that costs.

use gpu_core::{DevicePtr, MemoryKind, RawStream};
use rstest::rstest;

use crate::driver::{Call, Model};
use crate::rig::{KIB, MIB, Rig};

#[rstest]
fn a_warm_allocate_and_free_make_no_driver_call(
    #[values(MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned)] kind: MemoryKind,
) {
    let (rig, [stream]) = Rig::new(MIB);
    let first = rig.free(rig.fill(kind, 10_000, stream).unwrap());
    rig.calls();
    for bytes in [10_000, 9217, 10_240] {
        assert_eq!(rig.free(rig.fill(kind, bytes, stream).unwrap()), first);
    }
    assert_eq!(rig.calls(), []);
    rig.close();
}

#[rstest]
fn zero_bytes_never_reach_the_driver(
    #[values(MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned)] kind: MemoryKind,
    #[values(false, true)] all_managed: bool,
) {
    let (rig, [stream]) =
        Rig::with(Model::new(MIB, true), |config| config.all_managed = all_managed);
    assert_eq!(rig.free(rig.fill(kind, 0, stream).unwrap()), DevicePtr(0));
    assert_eq!(rig.calls(), []);
    assert_eq!(rig.stats(), Default::default());
}

#[test]
fn exact_sizes_are_neither_rounded_nor_mixed() {
    let (rig, [stream]) = Rig::with(Model::new(MIB, true), |config| config.exact_sizes = true);
    let sizes = [1001, 1000, 3];
    let blocks = sizes.map(|bytes| rig.cycle(bytes, stream));
    assert_eq!(blocks.map(|block| rig.machine().block(block).bytes), sizes);
    assert_eq!(sizes.map(|bytes| rig.cycle(bytes, stream)), blocks);
}

#[test]
fn statistics_count_bytes_and_calls() {
    let (rig, [stream]) = Rig::new(MIB);
    let _kept = rig.buffer(1000, stream);
    rig.cycle(4 * KIB, stream);
    rig.cycle(4 * KIB, stream);
    rig.cycle(2 * KIB, stream);
    rig.free(rig.fill(MemoryKind::Pinned, 512, stream).unwrap());
    let stats = rig.stats();
    let (device, pinned) = (stats.device, stats.pinned);
    assert_eq!((device.in_use, device.cached, device.reserved), (KIB, 6 * KIB, 7 * KIB));
    assert_eq!((pinned.in_use, pinned.cached, pinned.reserved), (0, 512, 512));
    assert_eq!((stats.requests, stats.cache_hits, stats.driver_allocations), (5, 1, 4));

    rig.allocator.trim().unwrap();
    let stats = rig.stats();
    assert_eq!((stats.device.reserved, stats.pinned.reserved), (KIB, 0));
    assert_eq!((stats.device.peak_in_use, stats.device.peak_reserved), (5 * KIB, 7 * KIB));
    assert_eq!((stats.driver_frees, stats.retries), (3, 0));
    rig.allocator.reset_peaks();
    let device = rig.stats().device;
    assert_eq!((device.peak_in_use, device.peak_reserved), (KIB, KIB));
    rig.audit();
}

#[test]
fn a_block_reaches_another_stream_only_after_its_work() {
    let (rig, [first, second]) = Rig::new(MIB);
    let block = rig.cycle(KIB, first);
    assert_ne!(rig.buffer(KIB, second).address, block);
    rig.machine().finish(first);
    assert_eq!(rig.buffer(KIB, second).address, block);
    assert!(!rig.calls().contains(&Call::Wait));
}

#[test]
fn an_event_does_not_cover_a_later_use() {
    let (rig, [first, second]) = Rig::new(MIB);
    let block = rig.cycle(KIB, first);
    let _records_an_event = rig.buffer(KIB, second);
    rig.machine().finish(first);
    rig.calls();
    assert_eq!(rig.cycle(KIB, first), block);
    assert_eq!(rig.calls(), []);
    assert_ne!(rig.buffer(KIB, second).address, block);
}

#[test]
fn a_block_belongs_to_the_stream_of_its_free() {
    let (rig, [first, second]) = Rig::new(MIB);
    let block = rig.free(rig.moved(rig.buffer(KIB, first), second));
    rig.machine().finish(first);
    assert_ne!(rig.buffer(KIB, first).address, block);
    assert_eq!(rig.buffer(KIB, second).address, block);
}

#[rstest]
fn a_reused_handle_inherits_nothing(#[values(false, true)] already_fenced: bool) {
    let (rig, [old, other]) = Rig::new(MIB);
    let block = rig.cycle(KIB, old);
    let _held = already_fenced.then(|| rig.buffer(KIB, other));
    let new = rig.replace(old);
    assert_eq!(new, old);
    assert_ne!(rig.cycle(KIB, new), block);
    assert_ne!(rig.buffer(KIB, new).address, block);
    assert_ne!(rig.buffer(KIB, new).address, block);
    rig.machine().catch_up(0);
    assert_eq!(rig.buffer(KIB, new).address, block);
}

#[test]
fn retiring_only_records_and_only_if_something_is_cached() {
    let (rig, [foreign]) = Rig::new(MIB);
    for _ in 0..3 {
        let buffer = rig.buffer(KIB, foreign);
        rig.calls();
        rig.retire(foreign);
        assert_eq!(rig.calls(), []);
        rig.free(buffer);
        rig.retire(foreign);
        rig.retire(foreign);
        assert_eq!(rig.calls(), [Call::CreateEvent, Call::Record]);
        rig.machine().finish(foreign);
    }
    assert_eq!(rig.stats().driver_allocations, 1);
    rig.close();
}

/// Runs `step` many times on a device that stays `lag` work items behind, and checks that the
/// memory held levels off within `blocks` of 1 KiB, without any wait.
fn assert_flat(rig: Rig, lag: usize, blocks: usize, mut step: impl FnMut(&Rig, usize)) {
    let mut halfway = 0;
    for index in 0..600 {
        if index == 300 {
            halfway = rig.stats().device.reserved / KIB;
        }
        step(&rig, index);
        rig.machine().catch_up(lag);
        assert!(rig.machine().events.len() <= 2 * blocks);
    }
    let held = rig.stats().device.peak_reserved / KIB;
    assert!(held == halfway && held <= blocks as u64, "{halfway} blocks, then {held}");
    assert!(!rig.calls().contains(&Call::Wait));
    rig.close();
}

#[rstest]
fn a_stream_for_each_task_keeps_memory_flat(#[values(0, 1, 7)] lag: usize) {
    let (rig, [mut stream]) = Rig::new(MIB);
    assert_flat(rig, lag, lag + 1, |rig, _| {
        rig.cycle(KIB, stream);
        stream = rig.replace(stream);
    });
}

#[rstest]
fn a_producer_and_a_consumer_keep_memory_flat(#[values(0, 1, 7)] lag: usize) {
    let (rig, [producer, consumer]) = Rig::new(MIB);
    assert_flat(rig, lag, lag + 1, |rig, _| {
        rig.free(rig.moved(rig.buffer(KIB, producer), consumer));
    });
}

#[rstest]
fn streams_that_swap_roles_keep_memory_flat(#[values(0, 1, 7)] lag: usize) {
    let (rig, streams) = Rig::new::<2>(MIB);
    // Each direction has its blocks in flight, and each stream keeps one.
    assert_flat(rig, lag, 2 * (lag + 1) + 2, |rig, index| {
        let phase = index / 20 % 2;
        rig.free(rig.moved(rig.buffer(KIB, streams[phase]), streams[1 - phase]));
    });
}

/// A capture keeps the allocator from asking which blocks are idle, so it must have asked before.
#[rstest]
fn captures_between_tasks_keep_memory_flat(#[values(0, 1, 7)] lag: usize) {
    let (rig, [mut stream]) = Rig::new(MIB);
    assert_flat(rig, lag, lag + 3, |rig, index| {
        let mut task = || {
            rig.cycle(KIB, stream);
            stream = rig.replace(stream);
        };
        // This has no period for the cache to fall in step with, and never holds thrice in a row.
        if index.count_ones() % 2 == 0 { task() } else { rig.capturing(task) }
    });
}

#[test]
fn a_stream_keeps_no_more_than_it_has_needed_itself() {
    const HELD: u64 = 20;
    let (rig, [holder, first, second]) = Rig::new(MIB);
    let _held: Vec<_> = (0..HELD).map(|_| rig.buffer(KIB, holder)).collect();
    for index in 0..600 {
        let (from, to) = if index / 20 % 2 == 0 { (first, second) } else { (second, first) };
        rig.free(rig.moved(rig.buffer(KIB, from), to));
        rig.machine().catch_up(0);
    }
    // As when they swap roles alone.
    let blocks = rig.stats().driver_allocations;
    assert!(blocks <= HELD + 4, "{blocks} blocks");
}

#[rstest]
fn busy_streams_stop_taking_from_each_other(
    #[values(2, 3, 5)] count: usize,
    #[values(1, 4)] buffers: usize,
    #[values(0, 1, 6)] lag: usize,
) {
    let (rig, streams) = Rig::new::<5>(MIB);
    let turn = |&stream: &RawStream| {
        let held: Vec<_> = (0..buffers).map(|_| rig.buffer(KIB, stream)).collect();
        for buffer in held {
            rig.free(buffer);
        }
        rig.machine().catch_up(lag);
    };
    let rounds = |rounds| streams[..count].iter().cycle().take(rounds * count).for_each(turn);
    rounds(10);
    rig.calls();
    rounds(20);
    assert_eq!(rig.calls(), []);
    assert!(rig.stats().driver_allocations <= (count * buffers) as u64);
}
