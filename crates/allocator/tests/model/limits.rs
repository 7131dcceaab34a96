//! Running out of memory, the cap and `trim`.

use gpu_core::MemoryKind::{self, Device, Managed, Pinned};
use rstest::rstest;

use crate::driver::{Call, Model};
use crate::rig::{KIB, MIB, Rig};

#[test]
fn too_much_is_an_error_with_sizes_and_the_next_call_works() {
    let (rig, [stream]) = Rig::with(Model::new(10_000, true), |config| config.cap = Some(50_000));
    let _held = rig.buffer(4096, stream);
    assert_eq!(
        rig.reserve(Device, 6000, stream).unwrap_err().to_string(),
        "out of device memory: 6000 bytes were requested, but the device has 5904 free of 10000, \
         with 4096 in use and 0 cached under a cap of 50000; drop some buffers or ask for less"
    );
    rig.buffer(5000, stream);
    rig.audit();
}

#[rstest]
fn absurd_sizes_are_out_of_memory(
    #[values(Device, Managed, Pinned)] kind: MemoryKind,
    #[values(1 << 62, (1 << 63) + 1, u64::MAX - 511, u64::MAX)] bytes: u64,
    #[values(None, Some(u64::MAX))] cap: Option<u64>,
) {
    let (rig, [stream]) = Rig::with(Model::new(MIB, true), |config| config.cap = cap);
    let held = rig.fill(kind, KIB, stream).unwrap();
    rig.refusal(kind, bytes, stream);
    rig.free(held);
    rig.close();
}

#[rstest]
fn busy_blocks_are_waited_for_before_memory_runs_out(
    #[values(Device, Managed, Pinned)] kind: MemoryKind,
) {
    let (rig, [own, other, retired]) = Rig::new(MIB);
    for stream in [own, other, retired] {
        rig.free(rig.fill(kind, 256 * KIB, stream).unwrap());
    }
    rig.replace(retired);
    rig.free(rig.fill(kind, MIB, own).unwrap());
    assert_eq!((rig.stats().retries, rig.stats().driver_frees), (1, 3));
    rig.close();
}

#[test]
fn nothing_is_waited_for_if_idle_blocks_make_room() {
    let (rig, [idle, busy]) = Rig::new(MIB);
    rig.cycle(768 * KIB, idle);
    rig.cycle(128 * KIB, busy);
    rig.machine().finish(idle);
    rig.buffer(512 * KIB, busy);
    assert!(!rig.calls().contains(&Call::Wait));
    assert_eq!(rig.stats().device.cached, 128 * KIB);
}

#[rstest]
fn rounding_never_makes_a_request_fail(
    #[values(Device, Managed)] kind: MemoryKind,
    #[values((100_001, None), (MIB, Some(100_001)))] limits: (u64, Option<u64>),
) {
    let (total, cap) = limits;
    let (rig, [stream]) = Rig::with(Model::new(total, true), |config| config.cap = cap);
    rig.cycle(KIB, stream);
    let block = rig.free(rig.fill(kind, 100_001, stream).unwrap());
    rig.calls();
    assert_eq!(rig.free(rig.fill(kind, 100_001, stream).unwrap()), block);
    assert_eq!(rig.calls(), []);
    rig.refusal(kind, 100_002, stream);
    rig.close();
}

#[test]
fn the_cap_covers_device_and_managed_but_not_pinned_memory() {
    let (rig, [stream]) = Rig::with(Model::new(MIB, true), |config| config.cap = Some(8 * KIB));
    let _held = [Device, Managed].map(|kind| rig.fill(kind, 4 * KIB, stream).unwrap());
    rig.free(rig.fill(Pinned, 64 * KIB, stream).unwrap());
    for kind in [Device, Managed] {
        assert!(rig.refusal(kind, 1, stream).contains("cap of 8192"));
    }
    assert_eq!(rig.stats().pinned.cached, 64 * KIB, "releasing pinned memory cannot help");
    rig.allocator.set_cap(None);
    rig.buffer(1, stream);
}

#[test]
fn a_lowered_cap_applies_to_cached_blocks() {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(64 * KIB, stream);
    rig.cycle(KIB, stream);
    rig.allocator.set_cap(Some(2 * KIB));
    rig.cycle(KIB, stream);
    assert_eq!(rig.stats().device.reserved, KIB);
    rig.refusal(Device, 64 * KIB, stream);
}

#[test]
fn trim_and_drop_free_cached_blocks_in_every_state() {
    let filled = || {
        let (rig, [first, second, retired]) = Rig::new(MIB);
        for stream in [retired, first, second] {
            rig.cycle(KIB, stream);
        }
        rig.cycle(2 * KIB, retired);
        rig.replace(retired);
        assert_eq!(rig.stats().device.cached, 5 * KIB);
        rig
    };
    filled().close();

    let rig = filled();
    rig.allocator.trim().unwrap();
    assert_eq!((rig.stats().device.reserved, rig.machine().events.len()), (0, 0));
    rig.audit();
}
