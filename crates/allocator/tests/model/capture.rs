//! Graph captures. The model fails a test on any query, wait or free during one.

use gpu_core::{Error, MemoryKind};

use crate::rig::{KIB, MIB, Rig};

#[test]
fn a_capture_reuses_and_grows_without_a_query() {
    let (rig, [stream, other]) = Rig::new(MIB);
    let own = rig.cycle(KIB, stream);
    let unchecked = rig.cycle(KIB, other);
    rig.machine().catch_up(0);
    rig.capturing(|| {
        rig.retire(other);
        assert_eq!(rig.buffer(KIB, stream).address, own);
        assert_ne!(rig.buffer(KIB, stream).address, unchecked);
    });
    assert_eq!(rig.buffer(KIB, stream).address, unchecked);
}

#[test]
fn running_out_during_a_capture_releases_nothing_and_says_so() {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(512 * KIB, stream);
    let limit = rig.capturing(|| rig.refusal(MemoryKind::Device, MIB, stream));
    assert!(limit.contains("524288 cached") && limit.contains("capture"), "{limit}");
    rig.buffer(MIB, stream);
}

#[test]
fn trim_is_refused_until_the_last_guard_ends() {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(KIB, stream);
    for guard in [rig.allocator.capture_guard(), rig.allocator.capture_guard()] {
        assert!(matches!(rig.allocator.trim(), Err(Error::Capturing { .. })));
        drop(guard);
    }
    rig.allocator.trim().unwrap();
    assert_eq!(rig.stats().device.reserved, 0);
}

#[test]
fn a_graphs_block_is_its_own_until_freed_and_ordinary_after() {
    let (rig, [stream, other]) = Rig::new(MIB);
    let captured = rig.capturing(|| rig.reserve(MemoryKind::Device, KIB, stream).unwrap());
    assert_ne!(rig.cycle(KIB, stream), captured.address);
    rig.allocator.trim().unwrap();
    let replayed = rig.moved(captured, other);
    let block = rig.free(replayed);
    assert_ne!(rig.cycle(KIB, stream), block);
    rig.close();
}

#[test]
fn a_leaked_guard_does_not_leak_the_cache() {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(KIB, stream);
    std::mem::forget(rig.allocator.capture_guard());
    rig.close();
}
