//! Top-k and the k-th value, against the front of a stable sort.

use std::ops::Range;

use warpwave::prims::{Segments, TopK};

use crate::support::data::from_f64;
use crate::support::*;

/// More than any shortlist takes.
const MANY: usize = 2049;

/// So long that every device splits it into chunks.
const SPLIT: usize = 20_000;

/// One of each width, with both families of order.
const WIDTHS: [DType; 4] = [DType::U8, DType::BF16, DType::F32, DType::I64];

fn top(k: usize, largest: bool) -> TopK<'static> {
    if largest { TopK::largest(k) } else { TopK::smallest(k) }
}

fn padding(dtype: DType, largest: bool) -> Dyn {
    let sign = if dtype.kind() == Kind::Signed { 1 << (dtype.bits() - 1) } else { 0 };
    match (dtype.kind(), largest) {
        (Kind::Float, true) => from_f64(dtype, f64::NEG_INFINITY),
        (_, true) => Dyn::from_bits(dtype, sign),
        (_, false) => Dyn::from_bits(dtype, !sign),
    }
}

/// The indices of each segment in the order of the results.
struct Reference<'a> {
    data: &'a Data,
    largest: bool,
    orders: Vec<Vec<usize>>,
    /// What is taken off the indices, as a modulus.
    row_len: usize,
}

impl<'a> Reference<'a> {
    fn new(data: &'a Data, largest: bool, ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let order = |range: Range<usize>| {
            let part = Data::of(data.dtype, data.items[range.clone()].iter().copied());
            part.order(largest).iter().map(|index| range.start + index).collect()
        };
        Self { data, largest, orders: ranges.into_iter().map(order).collect(), row_len: usize::MAX }
    }

    fn flat(data: &'a Data, largest: bool, len: usize) -> Self {
        Self::new(data, largest, std::iter::once(0..len))
    }

    fn rows(data: &'a Data, largest: bool, len: usize, row_len: usize) -> Self {
        let rows = (0..len).step_by(row_len).map(|start| start..len.min(start + row_len));
        Self { row_len, ..Self::new(data, largest, rows) }
    }

    fn offsets(data: &'a Data, largest: bool, offsets: &[usize]) -> Self {
        Self::new(data, largest, offsets.windows(2).map(|pair| pair[0]..pair[1]))
    }

    fn column(&self, ranks: Range<usize>, padding: Dyn, item: impl Fn(usize) -> Dyn) -> Data {
        let rows = self.orders.iter().flat_map(|order| ranks.clone().map(|rank| order.get(rank)));
        Data::of(padding.dtype(), rows.map(|index| index.map_or(padding, |&index| item(index))))
    }

    #[track_caller]
    fn assert_in<I: Item>(&self, ranks: Range<usize>, found: &(Buffer, Buffer<I>)) {
        let (Self { data, largest, .. }, index_type) = (self, found.1.dtype());
        let context = format!("{ranks:?} of {} {}, largest: {largest}", data.len(), data.dtype);
        let as_index = |index: usize| Dyn::from_bits(index_type, index as u64);
        let indices = self.column(ranks.clone(), as_index(!0), |at| as_index(at % self.row_len));
        indices.assert_in(found.1.as_slice().erase(), &context);
        let keys = self.column(ranks, padding(data.dtype, *largest), |at| data.items[at]);
        keys.assert_in(&found.0, &context);
    }

    /// Checks the top `k` and the `k`-th.
    #[track_caller]
    fn check(&self, keys: impl AsSlice<Dyn>, segments: Option<Segments<'_>>, k: usize) {
        let flat = top(k, self.largest);
        let (top, ranks) = match segments {
            Some(segments) => (flat.segments(segments), k),
            None => (flat, k.min(self.orders[0].len())),
        };
        self.assert_in(0..ranks, &top.run(&keys).unwrap());
        if k > 0 {
            self.assert_in(k - 1..k, &top.kth(&keys).unwrap());
        }
    }
}

fn check_flat(stream: &Stream, data: &Data, largest: bool, ks: &[usize]) {
    let (keys, reference) = (data.upload(stream), Reference::flat(data, largest, data.len()));
    for &k in ks {
        reference.check(&keys, None, k);
    }
}

/// A lone row is sieved, but a segment is split into chunks.
fn check_flat_and_as_segment(keys: Slice<'_>, data: &Data, largest: bool, ks: &[usize]) {
    let offsets = Data::indices(DType::U32, &[0, data.len()]).upload(keys.stream());
    let reference = Reference::flat(data, largest, data.len());
    for &k in ks {
        reference.check(keys, None, k);
        reference.check(keys, Some(Segments::offsets(&offsets)), k);
    }
}

fn offsets_of(first: usize, lens: &[usize]) -> Vec<usize> {
    (0..=lens.len()).map(|count| first + lens[..count].iter().sum::<usize>()).collect()
}

#[apply(every_device)]
fn every_type_has_the_order_of_the_sort(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in NUMBERS {
        let data = Data::new(dtype, 1100, Pattern::Wild, 1);
        for largest in [false, true] {
            check_flat(&stream, &data, largest, &[150]);
        }
    }
}

#[apply(every_device)]
fn bools_have_the_order_of_the_sort(device: Device) {
    let stream = device.stream().unwrap();
    let bytes: Vec<_> = (0..SPLIT).map(|index| [128, 0, 1, 2, 0][index % 5]).collect();
    let keys = stream.upload_bytes(DType::Bool, &bytes).unwrap();
    for (largest, len, k) in [(true, 9, 8), (false, 900, 400), (true, SPLIT, MANY)] {
        let mut wanted: Vec<_> = (0..len as u64).collect();
        wanted.sort_by_key(|&index| (bytes[index as usize] != 0) != largest);
        let (_, indices) = top(k, largest).run(keys.slice(..len).unwrap()).unwrap();
        assert_eq!(indices.to_vec().unwrap(), wanted[..k]);
    }
    for (largest, wanted) in [(true, [128, 0, 0]), (false, [0, 128, 1])] {
        let padded = top(3, largest).segments(Segments::Rows(2));
        let (found, _) = padded.run(keys.slice(..2).unwrap()).unwrap();
        assert_eq!(found.as_slice().to_bytes().unwrap(), wanted);
    }
}

#[apply(every_device)]
fn any_k_of_any_length(device: Device) {
    let stream = device.stream().unwrap();
    for len in [0, 1, 65, 256, 257, 1025, 4096, 4097, 8193, 16_385] {
        let data = Data::new(DType::F32, len, Pattern::Numbers, 2);
        check_flat(&stream, &data, len % 3 == 0, &[0, 1, len / 2, len + 1]);
    }
    let data = Data::new(DType::F32, SPLIT, Pattern::Numbers, 2);
    let ks = [1024, 1025, 2048, MANY, SPLIT];
    check_flat_and_as_segment(data.upload(&stream).as_slice(), &data, true, &ks);
    // The greatest k that is sieved, and the next.
    let data = Data::new(DType::F32, 2 * SPLIT, Pattern::Numbers, 2);
    check_flat(&stream, &data, false, &[1 << 15, (1 << 15) + 1]);
}

#[apply(every_device)]
fn ties_and_sorted_keys_are_exact(device: Device) {
    let stream = device.stream().unwrap();
    for pattern in [Pattern::Small, Pattern::Equal, Pattern::Rising, Pattern::Falling] {
        let data = Data::new(DType::F32, SPLIT, pattern, 3);
        check_flat_and_as_segment(data.upload(&stream).as_slice(), &data, true, &[700, MANY]);
    }
    // The ordinals at both ends of the range.
    for bits in [0, 255] {
        let data = Data::of(DType::U8, vec![Dyn::from_bits(DType::U8, bits); SPLIT]);
        check_flat_and_as_segment(data.upload(&stream).as_slice(), &data, false, &[3, MANY]);
    }
}

/// One multiprocessor has long chunks, whose shortlists fill up. Eight have many lists to merge.
#[rstest]
fn chunks_pool_their_samples_and_merge_their_lists(#[values(1, 8)] multiprocessors: u32) {
    let device = shared(&format!("emu:rdna,seed=4,multiprocessors={multiprocessors}"));
    let stream = device.stream().unwrap();
    let data = |dtype, pattern| Data::new(dtype, 50_000, pattern, 14);
    for dtype in [DType::F32, DType::I64] {
        let hill = data(dtype, Pattern::Rising).then(&data(dtype, Pattern::Falling));
        let ties = data(dtype, Pattern::Small).then(&data(dtype, Pattern::Small));
        for data in [hill, ties] {
            let (row_len, data) = (data.len(), data.then(&data));
            let rows = top(1000, true).segments(Segments::Rows(row_len));
            let found = rows.run(data.upload(&stream)).unwrap();
            Reference::rows(&data, true, data.len(), row_len).assert_in(0..1000, &found);
        }
    }
    let data = data(DType::F32, Pattern::Numbers);
    let rows = Reference::rows(&data, false, data.len(), 25_000);
    rows.check(data.upload(&stream), Some(Segments::Rows(25_000)), 200);
}

/// Each call draws other splitters. With one multiprocessor they are so few that about three calls
/// in ten get too few candidates, and some too many.
#[rstest]
#[case(1, 60)]
#[case(8, 1)]
fn a_sieve_is_exact_whatever_it_draws(#[case] multiprocessors: u32, #[case] calls: usize) {
    let device = shared(&format!("emu:wave32,multiprocessors={multiprocessors}"));
    let stream = device.stream().unwrap();
    for (pattern, k) in [(Pattern::Small, 300), (Pattern::Rising, 2500)] {
        let data = Data::new(DType::F32, 9000, pattern, 15);
        let (keys, reference) = (data.upload(&stream), Reference::flat(&data, true, data.len()));
        for _ in 0..calls {
            reference.assert_in(0..k, &top(k, true).run(&keys).unwrap());
        }
    }
}

#[test]
fn a_very_long_row_is_split_into_chunks() {
    let stream = shared("emu:wave32,multiprocessors=1").stream().unwrap();
    check_flat(&stream, &Data::new(DType::F32, 300_000, Pattern::Numbers, 4), true, &[300]);
}

#[apply(every_device)]
fn the_bound_may_be_any_special_float(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::F32, DType::F64] {
        let special = [f64::NAN, f64::INFINITY, 1.0, 0.0, -0.0, -1.0, f64::NEG_INFINITY, -f64::NAN];
        let special = Data::of(dtype, special.map(|value| from_f64(dtype, value)));
        let least_subnormals =
            [1, 1 | 1 << (dtype.bits() - 1)].map(|bits| Dyn::from_bits(dtype, bits));
        let special = special.then(&Data::of(dtype, least_subnormals));
        // Nearly all keys tie on one value, which becomes the bound, and the others come late.
        for common in 0..special.len() {
            let data = special.gather(&[common; 4100]).then(&special);
            let sieved = special.gather(&[common; 4100]).then(&data);
            for (data, largest) in [(&data, false), (&data, true), (&sieved, common % 2 == 0)] {
                let found = top(12, largest).run(data.upload(&stream)).unwrap();
                Reference::flat(data, largest, data.len()).assert_in(0..12, &found);
            }
        }
    }
}

#[apply(every_device)]
fn chunks_of_many_tiles_start_anywhere(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, len) in WIDTHS.into_iter().zip([SPLIT, SPLIT, 200_000, SPLIT]) {
        let data = Data::new(dtype, len, Pattern::Numbers, 4);
        let keys = data.gather(&[0]).then(&data).upload(&stream);
        check_flat_and_as_segment(keys.slice(1..).unwrap(), &data, true, &[50, MANY]);
    }
}

#[apply(every_device)]
fn an_empty_segment_is_all_padding(device: Device) {
    let stream = device.stream().unwrap();
    let keys = stream.upload(&[5i32, 9, 7, 1, 8, 8, 3]).unwrap();
    let offsets = stream.upload(&[0i32, 3, 3, 7]).unwrap();
    let (mut top, mut indices) = (stream.alloc(6).unwrap(), stream.alloc::<i32>(6).unwrap());
    let best = TopK::largest(2).segments(Segments::offsets(&offsets));
    best.run_into(&keys, &mut top, &mut indices).unwrap();
    assert_eq!(top.to_vec().unwrap(), [9, 7, i32::MIN, i32::MIN, 8, 8]);
    assert_eq!(indices.to_vec().unwrap(), [1, 2, -1, -1, 4, 5]);

    let no_offsets = stream.zeros::<u32>(3).unwrap();
    let best = TopK::smallest(1).segments(Segments::offsets(&no_offsets));
    assert_eq!(best.run(keys.slice(..0).unwrap()).unwrap().0.to_vec().unwrap(), [i32::MAX; 2]);
}

#[apply(every_device)]
fn rows_count_from_their_start(device: Device) {
    let stream = device.stream().unwrap();
    for (rows, row_len, k) in [(19, 7, 9), (9, 1301, 50), (2, SPLIT + 1, 50), (2, 3001, MANY)] {
        let data = Data::new(DType::F32, rows * row_len, Pattern::Wild, 5);
        let reference = Reference::rows(&data, rows == 2, data.len(), row_len);
        reference.check(data.upload(&stream), Some(Segments::Rows(row_len)), k);
    }
}

#[apply(every_device)]
fn any_mix_of_segments(device: Device) {
    let stream = device.stream().unwrap();
    let len = prop_oneof![4 => 0..4usize, 4 => 0..40usize, 3 => 250..600usize, 1 => 0..9000usize];
    let k = prop_oneof![1..40usize, Just(300)];
    let cases = (proptest::collection::vec(len, 0..6), k, Pattern::any(), any::<bool>());
    for_all(cases, |(lens, k, pattern, largest)| {
        let offsets = offsets_of(3, &lens);
        let data = Data::new(DType::F32, offsets[lens.len()] + 2, pattern, 6);
        let on_device = Data::indices(DType::I64, &offsets).upload(&stream);
        let reference = Reference::offsets(&data, largest, &offsets);
        reference.check(data.upload(&stream), Some(Segments::offsets(&on_device)), k);
    });
}

#[apply(every_device)]
fn ranges_may_overlap(device: Device) {
    let stream = device.stream().unwrap();
    let data = Data::new(DType::F32, SPLIT, Pattern::Numbers, 7);
    // Together they have more chunks than there is room for.
    let (begins, ends) = ([100, 0, 7, 5], [SPLIT, SPLIT - 9, 20, SPLIT]);
    let reference = Reference::new(&data, true, begins.iter().zip(ends).map(|(&at, end)| at..end));
    let [begins, ends] = [begins, ends].map(|at| Data::indices(DType::U32, &at).upload(&stream));
    for k in [20, MANY] {
        reference.check(data.upload(&stream), Some(Segments::ranges(&begins, &ends)), k);
    }
}

#[apply(every_device)]
fn a_bad_segment_is_empty_and_a_fault(device: Device) {
    let stream = device.stream().unwrap();
    let data = Data::new(DType::F32, 900, Pattern::Numbers, 8);
    let offsets = stream.upload(&[-1i32, 400, 0, 900, 901]).unwrap();
    let best = TopK::largest(3).segments(Segments::offsets(&offsets));
    let found = best.run(data.upload(&stream)).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(_));
    Reference::new(&data, true, [0..0, 0..0, 0..900, 0..0]).assert_in(0..3, &found);
}

#[apply(every_device)]
fn values_move_with_their_keys(device: Device) {
    let stream = device.stream().unwrap();
    let (data, offsets) = (Data::new(DType::F32, 3000, Pattern::Small, 9), [0, 2, 3000]);
    let (keys, reference) = (data.upload(&stream), Reference::offsets(&data, false, &offsets));
    let offsets = Data::indices(DType::U32, &offsets).upload(&stream);
    for (dtype, k) in [(DType::U8, 5), (DType::F16, 5), (DType::F32, 5), (DType::U64, MANY)] {
        let values = Data::new(dtype, data.len(), Pattern::Wild, 10);
        let best = TopK::smallest(k).segments(Segments::offsets(&offsets));
        let (_, found) = best.run_pairs(&keys, values.upload(&stream)).unwrap();
        let wanted = reference.column(0..k, Dyn::from_bits(dtype, !0), |at| values.items[at]);
        wanted.assert_in(&found, "the values");
    }
}

#[apply(every_device)]
fn a_graph_follows_lengths_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let data = Data::new(DType::F32, SPLIT, Pattern::Numbers, 11);
    let (keys, mut len) = (data.upload(&stream), stream.scalar(0u64).unwrap());
    let mut offset_count = stream.scalar(0u64).unwrap();
    let offsets = [0, 5, 300, SPLIT];
    let on_device = Data::indices(DType::U32, &offsets).upload(&stream);
    for k in [30, MANY] {
        let best = TopK::largest(k);
        let record = || {
            let front = keys.as_slice().with_len(&len)?;
            let some = Segments::offsets(on_device.as_slice().with_len(&offset_count)?);
            let rows = best.segments(Segments::Rows(SPLIT / 2)).run(front)?;
            Ok([best.run(front)?, best.kth(front)?, rows, best.segments(some).run(&keys)?])
        };
        let (graph, [flat, kth, rows, listed]) = stream.capture(record).unwrap();
        for (items, count) in [(SPLIT, 4), (0, 0), (SPLIT / 2 + 9, 3), (17, 2)] {
            len.set(items as u64).unwrap();
            offset_count.set(count as u64).unwrap();
            graph.launch().unwrap();
            let reference = Reference::flat(&data, true, items);
            reference.assert_in(0..k.min(items), &flat);
            reference.assert_in(k - 1..k, &kth);
            Reference::rows(&data, true, items, SPLIT / 2).assert_in(0..k, &rows);
            Reference::offsets(&data, true, &offsets[..count]).assert_in(0..k, &listed);
        }
    }
}

#[apply(every_device)]
fn outputs_past_a_device_length_are_left(device: Device) {
    let stream = device.stream().unwrap();
    let (keys, len) = (stream.upload(&[2.0f32; 3000]).unwrap(), stream.scalar(2u64).unwrap());
    for k in [4, MANY] {
        let (mut top, mut indices) = (stream.zeros(k).unwrap(), stream.zeros::<u64>(k).unwrap());
        let front = keys.as_slice().with_len(&len).unwrap();
        TopK::largest(k).run_into(front, &mut top, &mut indices).unwrap();
        assert_eq!(top.to_vec().unwrap()[..4], [2.0, 2.0, 0.0, 0.0]);
        assert_eq!(indices.to_vec().unwrap()[..4], [0, 1, 0, 0]);
    }
}

#[apply(every_device)]
fn bad_operands_are_refused(device: Device) {
    let (stream, other) = (device.stream().unwrap(), device.stream().unwrap());
    let items = |len| stream.zeros::<u32>(len).unwrap();
    let best = TopK::largest(2);
    assert_fails!(best.run_into(items(6), items(3), items(2)), Error::Length { .. });
    assert_fails!(best.run_into(items(6), items(2), items(1)), Error::Length { .. });
    assert_fails!(best.run_pairs(items(6), items(5)), Error::Length { .. });
    let (floats, foreign) = (stream.zeros::<f32>(2).unwrap(), other.zeros::<u32>(2).unwrap());
    assert_fails!(best.run_into(items(6), items(2), floats), Error::Type { .. });
    assert_fails!(best.run_into(items(6), foreign, items(2)), Error::StreamMismatch { .. });
    assert_fails!(best.segments(Segments::Rows(4)).run(items(6)), Error::Invalid(_));
    assert_fails!(prims::kth_value(items(6), 0), Error::Invalid(_));
    let all = TopK::largest(usize::MAX);
    assert_fails!(all.segments(Segments::Rows(2)).run(items(6)), Error::Invalid(_));
    assert_eq!(all.run(items(3)).unwrap().1.to_vec().unwrap(), [0, 1, 2]);
}

#[test]
#[ignore = "needs a GPU: cargo xtask test --device D"]
fn hundreds_of_chunks_race_on_gpu() {
    let stream = chosen().stream().unwrap();
    let (rows, row_len) = (64, 128_256);
    for pattern in [Pattern::Numbers, Pattern::Small, Pattern::Rising] {
        let data = Data::new(DType::F32, rows * row_len, pattern, 12);
        check_flat(&stream, &data, true, &[1, 1024, 5000, 1 << 15, 100_000]);
        let (keys, by_row) =
            (data.upload(&stream), Reference::rows(&data, true, data.len(), row_len));
        for k in [50, 5000] {
            by_row.check(&keys, Some(Segments::Rows(row_len)), k);
        }
    }
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn tiny_whole_and_split_segments(device: Device) {
        let stream = device.stream().unwrap();
        let offsets = offsets_of(1, &[70, 0, SPLIT, 5000]);
        let on_device = Data::indices(DType::U32, &offsets).upload(&stream);
        for (dtype, pattern) in [(DType::F32, Pattern::Numbers), (DType::I64, Pattern::Small)] {
            let data = Data::new(dtype, offsets[4], pattern, 13);
            let reference = Reference::offsets(&data, true, &offsets);
            for k in [40, MANY] {
                reference.check(data.upload(&stream), Some(Segments::offsets(&on_device)), k);
            }
            check_flat(&stream, &data, false, &[300]);
            let (row_len, data) = (data.len(), data.then(&data));
            let rows = Reference::rows(&data, false, data.len(), row_len);
            rows.check(data.upload(&stream), Some(Segments::Rows(row_len)), 300);
        }
    }
}
