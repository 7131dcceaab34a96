//! Driver calls that fail: nothing panics, nothing unsafe is reused, and the accounts stay right.

use allocator::Allocator;
use gpu_core::MemoryKind::{Device, Managed};
use rstest::rstest;

use crate::driver::Call;
use crate::rig::{KIB, MIB, Rig};

fn failing<T>(rig: &Rig, call: Call, body: impl FnOnce() -> T) -> T {
    rig.model.script.lock().failing = Some(call);
    let result = body();
    rig.model.script.lock().failing = None;
    rig.audit();
    result
}

#[rstest]
fn a_failed_allocation_keeps_its_error(#[values(Call::Allocate, Call::MemoryInfo)] call: Call) {
    let (rig, [stream]) = Rig::new(MIB);
    let error = failing(&rig, call, || rig.fill(Managed, KIB, stream).unwrap_err());
    assert_eq!(error, call.error());
    rig.fill(Managed, MIB, stream).unwrap();
}

#[rstest]
fn a_block_stays_put_if_its_event_fails(
    #[values(Call::CreateEvent, Call::Record, Call::Query)] call: Call,
) {
    let (rig, [first, second]) = Rig::new(MIB);
    let block = rig.cycle(KIB, first);
    assert_ne!(failing(&rig, call, || rig.cycle(KIB, second)), block);
    assert_eq!(rig.cycle(KIB, first), block);
    rig.close();
}

#[rstest]
fn a_failed_release_can_be_repeated(
    #[values(Call::CreateEvent, Call::Record, Call::Wait)] call: Call,
) {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(KIB, stream);
    assert_eq!(failing(&rig, call, || rig.allocator.trim()), Err(call.error()));
    assert_eq!(failing(&rig, call, || rig.fill(Device, MIB, stream).unwrap_err()), call.error());
    assert_eq!(rig.stats().device.cached, KIB);
    rig.free(rig.buffer(MIB, stream));
    rig.close();
}

#[test]
fn a_failed_free_strands_the_block() {
    let (rig, [stream]) = Rig::new(MIB);
    let block = rig.cycle(KIB, stream);
    assert_eq!(failing(&rig, Call::Free, || rig.allocator.trim()), Err(Call::Free.error()));
    assert_eq!(rig.stats().device.stranded, KIB);
    assert_ne!(rig.cycle(KIB, stream), block);
}

#[test]
fn a_failed_retirement_strands_the_blocks() {
    let (rig, [stream]) = Rig::new(MIB);
    let block = rig.cycle(KIB, stream);
    let stream = failing(&rig, Call::Record, || rig.replace(stream));
    assert_ne!(rig.cycle(KIB, stream), block);
    rig.allocator.trim().unwrap();
    assert_eq!((rig.stats().device.stranded, rig.stats().device.reserved), (KIB, KIB));
}

#[rstest]
#[case(Call::CreateEvent, 1)]
#[case(Call::Record, 1)]
#[case(Call::Wait, 1)]
#[case(Call::Free, 1)]
#[case(Call::Query, 0)]
#[case(Call::DestroyEvent, 0)]
fn drop_frees_what_it_safely_can(#[case] call: Call, #[case] blocks_left: usize) {
    let (rig, [stream]) = Rig::new(MIB);
    rig.cycle(KIB, stream);
    rig.model.script.lock().failing = Some(call);
    drop(rig.allocator);
    assert_eq!(rig.model.machine.lock().blocks.len(), blocks_left);
}

#[test]
fn a_second_free_is_ignored() {
    let (rig, [stream]) = Rig::new(MIB);
    let block = rig.cycle(KIB, stream);
    // SAFETY: this breaks the contract on purpose, with an address that nothing dereferences.
    unsafe { rig.allocator.free(Device, block, KIB, stream) };
    assert_ne!(rig.buffer(KIB, stream).address, rig.buffer(KIB, stream).address);
    rig.audit();
}
