//! Planted reads of fresh memory, and writes out of bounds.

use gpu_core::{DevicePtr, Driver, MemoryKind};
use gpu_emu::POISON;
use rstest::rstest;

use crate::rig::{Rig, assert_fault, params};

const POISON_WORD: u32 = u32::from_ne_bytes([POISON; 4]);

#[test]
fn counting_into_memory_that_was_never_cleared_is_wrong() {
    let rig = Rig::new("");
    let kernel = rig.kernel(32, "", "atomic_add(out, 1);");
    for (counter, expected) in [(rig.zeros(1), 32), (rig.fresh(1), POISON_WORD + 32)] {
        rig.run(kernel, 1, &params(counter, counter, false)).unwrap();
        assert_eq!(rig.read(counter, 1), [expected]);
    }
}

#[rstest]
fn shared_memory_is_poisoned_for_every_block(#[values("wave32", "seed=1")] config: &str) {
    let rig = Rig::new(config);
    let kernel = rig.kernel(
        64,
        "u32 count;",
        "if (thread == 0 && !option) shared.count = 0;
        block_barrier();
        atomic_add(&shared.count, 1);
        block_barrier();
        out[block_index()] = shared.count;",
    );
    let out = rig.fresh(200);
    for (forgets_to_clear, expected) in [(false, 64), (true, POISON_WORD + 64)] {
        rig.run(kernel, 200, &params(out, out, forgets_to_clear)).unwrap();
        assert_eq!(rig.read(out, 200), [expected; 200]);
    }
}

#[rstest]
#[case::global("out", "of the device memory")]
#[case::shared("shared.bytes", "block 0, in shared memory")]
fn one_byte_out_of_bounds_is_reported(#[case] target: &str, #[case] place: &str) {
    let rig = Rig::new("");
    let body = format!("reinterpret_cast<u8*>({target})[i64(option)] = 0;");
    let kernel = rig.kernel(32, "u8 bytes[13];", &body);
    let out = unsafe { rig.driver.allocate(MemoryKind::Device, 13) }.unwrap();
    let write_at = |offset: i64| rig.run(kernel, 1, &params(out, out, offset.cast_unsigned()));
    for outside in [13, -1, 4000, -4000] {
        assert_fault(write_at(outside), &format!("out of bounds, at byte {outside} of 13"));
        assert_fault(write_at(outside), place);
        write_at(0).and_then(|()| write_at(12)).unwrap();
    }
}

#[test]
fn copying_one_item_too_many_is_reported() {
    let rig = Rig::new("");
    let kernel = rig.kernel(32, "", "if (thread < option) out[thread] = in[thread];");
    let (out, input) = (rig.fresh(10), rig.fresh(10));
    rig.run(kernel, 1, &params(out, input, 10u64)).unwrap();
    assert_fault(rig.run(kernel, 1, &params(out, input, 11u64)), "at byte 40 of 40");
}

#[test]
fn an_overrun_through_a_pointer_in_memory_is_reported_by_free() {
    let rig = Rig::new("");
    let kernel = rig.kernel(32, "", "(*reinterpret_cast<u32**>(in))[option] = 0;");
    let write_and_free = |index: u64| {
        let target = rig.fresh(4);
        let table = rig.upload(bytemuck::cast_slice(&[target.0]));
        rig.run(kernel, 1, &params(DevicePtr(0), table, index)).unwrap();
        unsafe { rig.driver.free(MemoryKind::Device, target) }
    };
    write_and_free(3).unwrap();
    assert_fault(write_and_free(4), "at byte 16 of 16");
}

#[rstest]
#[case::index("Span<u32>{out, 4, nullptr, 0}[4 * bad] = 1;", "an index is out of its slice's")]
#[case::wide_store("store_vector(out + 3 * bad, Vector<u32, 2>{1, 0});", "a wide store is mis")]
#[case::atomic("atomic_store(reinterpret_cast<u64*>(out + 3 * bad), 1);", "an atomic word is mis")]
fn a_breach_names_its_thread_and_stops_before_the_access(
    #[case] access: &str,
    #[case] breach: &str,
) {
    let rig = Rig::new("");
    let body = format!("const u32 bad = option; if (block_index() == 2 && thread == 37) {access}");
    let (kernel, out) = (rig.kernel(64, "", &body), rig.zeros(5));
    let result = rig.run(kernel, 4, &params(out, out, true));
    assert_fault(result, &format!("block 2, thread 37: {breach}"));
    assert_eq!(rig.read(out, 5), [0; 5]);
    rig.run(kernel, 4, &params(out, out, false)).unwrap();
    assert_eq!(rig.read(out, 5), [1, 0, 0, 0, 0]);
}
