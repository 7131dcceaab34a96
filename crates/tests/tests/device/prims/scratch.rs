//! How much scratch memory the algorithms take, by the allocator's statistics.

use warpwave::prims::{Reduce, Segments};

use crate::support::sorting::Entry;
use crate::support::*;

/// So many that the fixed allowance is half a byte for each.
const LEN: usize = 1 << 23;
const ALLOWANCE: usize = 4 << 20;

fn stream() -> Stream {
    private("emu:wave32").stream().unwrap()
}

fn buffer(stream: &Stream, dtype: DType, len: usize) -> Buffer {
    Buffer::new(stream, dtype, len, MemoryKind::Device).unwrap()
}

fn bytes(buffers: &[&Buffer]) -> usize {
    buffers.iter().map(|items| items.capacity() * items.dtype().container_bytes() as usize).sum()
}

/// The `call` is only captured, so its size costs no time.
fn check(stream: &Stream, name: &str, bound: usize, call: impl FnOnce() -> Result<()>) {
    check_peak(stream, name, bound, || stream.capture(call).map(drop));
}

fn check_peak(stream: &Stream, name: &str, bound: usize, call: impl FnOnce() -> Result<()>) {
    let allocator = stream.device().allocator();
    allocator.reset_peaks();
    let before = allocator.stats().device.in_use;
    call().unwrap();
    let scratch = (allocator.stats().device.peak_in_use - before) as usize;
    assert!(scratch <= ALLOWANCE + bound, "{name} takes {scratch} bytes, not {bound} and a few");
}

#[test]
fn a_merge_sort_takes_a_tenth_more_than_its_items() {
    let stream = stream();
    let offsets = buffer(&stream, DType::U32, LEN);
    let segmented = Sort::new().descending().segments(Segments::offsets(&offsets));
    let mut bytes_alone = buffer(&stream, DType::U8, LEN);
    check(&stream, "bytes", LEN * 11 / 10, || segmented.run_in_place(&mut bytes_alone));

    let (mut keys, mut values) =
        (buffer(&stream, DType::F32, LEN), buffer(&stream, DType::U32, LEN));
    let (mut sorted, bound) =
        (buffer(&stream, DType::F32, LEN), bytes(&[&keys, &values]) * 11 / 10);
    check(&stream, "pairs", bound, || segmented.run_pairs_in_place(&mut keys, &mut values));
    check(&stream, "indices", bound, || {
        segmented.run_with_indices_into(&keys, &mut sorted, &mut values)
    });

    let mut wide = buffer(&stream, DType::I128, LEN);
    check(&stream, "wide keys", bytes(&[&wide]) * 11 / 10, || prims::sort(&mut wide));
}

#[rstest]
fn an_argsort_takes_a_tenth_more_than_its_keys_and_indices(
    #[values(DType::F16, DType::U32, DType::F64, DType::I128)] key: DType,
    #[values(DType::U32, DType::I64)] index: DType,
) {
    // A device of this size makes a second copy of few keys.
    let stream = private("emu:wave32,multiprocessors=132").stream().unwrap();
    for len in [(3 << 20) / key.container_bytes() as usize, LEN / 2 + 1, LEN] {
        let (keys, mut indices) = (buffer(&stream, key, len), buffer(&stream, index, len));
        let (offsets, count) = (buffer(&stream, DType::U32, 9), stream.scalar(7u64).unwrap());
        let bound = bytes(&[&keys, &indices]) * 11 / 10;
        let counted = keys.as_slice().with_len(&count).unwrap();
        check(&stream, "flat", bound, || Sort::new().argsort_into(&keys, &mut indices));
        check(&stream, "counted", bound, || Sort::new().argsort_into(counted, &mut indices));
        let segmented = Sort::new().segments(Segments::offsets(&offsets));
        check(&stream, "segments", bound, || segmented.argsort_into(&keys, &mut indices));
    }
}

#[test]
fn a_sort_with_structs_as_values_takes_a_tenth_more_than_its_items() {
    let stream = stream();
    let none = stream.scalar(0u64).unwrap();
    let mut values = buffer(&stream, Entry::DTYPE, LEN / 4);
    for key in [DType::F32, DType::F64] {
        let mut keys = buffer(&stream, key, LEN / 4);
        // A capture would keep what the call frees, so this one runs, on no items.
        check_peak(&stream, &key.to_string(), bytes(&[&keys, &values]) * 11 / 10, || {
            Sort::new().run_pairs_in_place(keys.as_slice_mut().with_len(&none)?, &mut values)
        });
    }
}

#[test]
fn segmented_folds_and_merges_take_a_hundredth_of_their_input() {
    let stream = stream();
    let (items, offsets) = (buffer(&stream, DType::U8, LEN), buffer(&stream, DType::U32, LEN + 1));
    let (mut results, bound) = (buffer(&stream, DType::U8, LEN), bytes(&[&items, &offsets]) / 100);
    for segments in [Segments::offsets(&offsets), Segments::Rows(1), Segments::Rows(LEN)] {
        let count = segments.capacity(&items).unwrap();
        let (reduce, scan) = (Reduce::new(op::Sum), Scan::inclusive(op::Sum));
        check(&stream, "reduce", bound, || {
            reduce.segments(segments).run_into(&items, results.slice_mut(..count)?)
        });
        check(&stream, "scan", bound, || scan.segments(segments).run_into(&items, &mut results));
    }
    let (a, b) = (items.slice(..LEN / 2).unwrap(), items.slice(LEN / 2..).unwrap());
    check(&stream, "merge", LEN / 100, || Merge::new().run_into(a, b, &mut results));
}

#[test]
fn a_radix_sort_takes_a_tenth_more_than_its_items() {
    let stream = stream();
    for key in [DType::U8, DType::F16, DType::U32, DType::F64] {
        let (mut keys, mut indices) = (buffer(&stream, key, LEN), buffer(&stream, DType::I64, LEN));
        check(&stream, "keys", bytes(&[&keys]) * 11 / 10, || prims::sort(&mut keys));
        let bound = bytes(&[&keys, &indices]) * 11 / 10;
        check(&stream, "pairs", bound, || Sort::new().run_pairs_in_place(&mut keys, &mut indices));
    }
}
