//! Managed memory, which drivers grant beyond what the device has.

use gpu_core::MemoryKind::{Device, Managed, Pinned};
use gpu_core::{Capability, Error};
use rstest::rstest;

use crate::driver::{Call, Model};
use crate::rig::{KIB, MIB, Rig};

#[test]
fn a_request_above_the_free_memory_never_reaches_the_driver() {
    let (rig, [stream]) = Rig::new(8 * MIB);
    rig.machine().held_by_others = 6 * MIB;
    rig.refusal(Managed, 2 * MIB + 1, stream);
    assert!(!rig.calls().contains(&Call::Allocate));
    rig.fill(Managed, 2 * MIB, stream).unwrap();
}

#[rstest]
fn requests_add_up_to_the_free_memory_touched_or_not(
    #[values(0, 3)] others: u64,
    #[values(1, 2, 100)] touch_every: u64,
) {
    let (rig, [stream]) = Rig::new(8 * MIB);
    rig.machine().held_by_others = others * MIB;
    let _device = rig.buffer(MIB, stream);
    for count in 1..8 - others {
        let buffer = rig.reserve(Managed, MIB, stream).unwrap();
        if count % touch_every == 0 {
            rig.machine().touch(buffer.address, stream);
        }
    }
    for kind in [Managed, Device] {
        assert!(rig.refusal(kind, 1, stream).contains("are managed"));
    }
}

#[test]
fn the_room_follows_other_processes() {
    let (rig, [stream]) = Rig::new(8 * MIB);
    let _untouched = rig.reserve(Managed, MIB, stream).unwrap();
    rig.machine().held_by_others = 6 * MIB;
    rig.refusal(Managed, 3 * MIB, stream);
    rig.machine().held_by_others = 0;
    rig.reserve(Managed, 7 * MIB, stream).unwrap();
}

#[test]
fn all_managed_changes_only_device_requests() {
    let (rig, [stream]) = Rig::with(Model::new(MIB, true), |config| config.all_managed = true);
    for (asked, given) in [(Device, Managed), (Managed, Managed), (Pinned, Pinned)] {
        let block = rig.free(rig.fill(asked, KIB, stream).unwrap());
        assert_eq!(rig.machine().block(block).kind, given);
    }
    rig.close();
}

#[rstest]
fn it_is_unsupported_without_the_capability(#[values(false, true)] all_managed: bool) {
    let (rig, [stream]) =
        Rig::with(Model::new(MIB, false), |config| config.all_managed = all_managed);
    let error = rig.reserve(if all_managed { Device } else { Managed }, KIB, stream).unwrap_err();
    assert!(matches!(error, Error::Unsupported { capability: Capability::ManagedMemory, .. }));
    assert_eq!(rig.calls(), []);
}
