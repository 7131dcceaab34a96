//! Segmented reduce and scan.

use warpwave::prims::func::Map;
use warpwave::prims::op::{Op, Operator};
use warpwave::prims::{Reduce, Segments};

use super::fold;
use super::layout::{self, Layout};
use crate::support::*;

const KINDS: [(DType, Op); 4] =
    [(DType::U32, op::Sum), (DType::F16, op::Max), (DType::I64, op::Min), (DType::U8, op::Sum)];

/// The steps in a scan's tile of 32-bit items.
const TILE: usize = 256 * 19;

/// The items before the data: so many that it is aligned for wide loads, or one.
fn lead(seed: u64) -> usize {
    if seed % 3 == 2 { 16 } else { 1 }
}

/// The data, and a buffer in which it starts after its `lead`.
fn placed(stream: &Stream, dtype: DType, len: usize, seed: u64) -> (Data, Buffer) {
    let pattern = [Pattern::Numbers, Pattern::Small, Pattern::Wild][seed as usize / 4 % 3];
    let data = Data::new(dtype, len, pattern, seed);
    let buffer = Data::indices(dtype, &vec![1; lead(seed)]).then(&data).upload(stream);
    (data, buffer)
}

fn part(data: &Data, range: &std::ops::Range<usize>) -> Data {
    Data::of(data.dtype, data.items[range.clone()].iter().copied())
}

fn check_reduce(stream: &Stream, layout: &Layout, (dtype, op): (DType, Op), seed: u64) {
    let (data, buffer) = placed(stream, dtype, layout.len, seed);
    let initial = data::from_f64(dtype, 3.0);
    let total = |range| fold::running(&part(&data, range), op, initial).pop().unwrap();
    let reduce = Reduce::new(op).initial(initial).segments(layout.segments());
    let found = reduce.run(buffer.slice(lead(seed)..).unwrap()).unwrap();
    Data::of(dtype, layout.ranges.iter().map(total)).assert_computed_in(found, "reduce");
}

fn check_scan(stream: &Stream, layout: &Layout, (dtype, op): (DType, Op), seed: u64) {
    let (data, mut buffer) = placed(stream, dtype, layout.len, seed);
    let (initial, is_exclusive) = (data::from_f64(dtype, 3.0), seed % 5 < 2);
    let mut wanted = data.clone();
    for range in &layout.ranges {
        let running = fold::running(&part(&data, range), op, initial);
        let running = &running[usize::from(!is_exclusive)..][..range.len()];
        wanted.items[range.clone()].copy_from_slice(running);
    }
    let scan = if is_exclusive { Scan::exclusive(op) } else { Scan::inclusive(op) };
    let mut items = buffer.slice_mut(lead(seed)..).unwrap();
    scan.initial(initial).segments(layout.segments()).run_in_place(&mut items).unwrap();
    wanted.assert_computed_in(items, "scan");
}

fn check_indices(stream: &Stream, layout: &Layout, (dtype, op): (DType, Op), seed: u64) {
    let (data, buffer) = placed(stream, dtype, layout.len, seed);
    let is_rows = matches!(layout.segments(), Segments::Rows(_));
    let better =
        |best, at| if fold::beats(op, data.items[at], data.items[best]) { at } else { best };
    let best = |range: &std::ops::Range<usize>| match range.clone().reduce(better) {
        Some(at) => (data.items[at], if is_rows { at - range.start } else { at }),
        None => (fold::identity(dtype, op), usize::MAX),
    };
    let (values, indices): (Vec<_>, Vec<_>) = layout.ranges.iter().map(best).unzip();

    let (values, index_type) = (Data::of(dtype, values), layout::INDEX_TYPES[seed as usize % 4]);
    let mut found =
        [dtype, index_type].map(|of| Data::indices(of, &vec![9; values.len()]).upload(stream));
    let [found_values, found_indices] = &mut found;
    let reduce = Reduce::new(op).segments(layout.segments());
    reduce
        .run_with_indices_into(buffer.slice(lead(seed)..).unwrap(), found_values, found_indices)
        .unwrap();
    values.assert_in(&found[0], "values");
    Data::indices(index_type, &indices).assert_in(&found[1], "indices");
}

#[apply(every_device)]
fn any_mix_of_segments_reduces_and_scans(device: Device) {
    let stream = device.stream().unwrap();
    for seed in 0..20 {
        let layout = Layout::any(&stream, [0, 50, 6000, 30_000, 110_000][seed as usize % 5], seed);
        check_reduce(&stream, &layout, KINDS[seed as usize % 4], seed);
        check_scan(&stream, &layout, KINDS[seed as usize % 4], seed);
        check_indices(&stream, &layout, KINDS[1 + seed as usize % 2], seed);
    }
}

#[apply(every_device)]
fn segments_end_around_the_edges_of_tiles(device: Device) {
    let stream = device.stream().unwrap();
    for size in TILE - 2..=TILE + 1 {
        let sizes = [&[size, 0, 2 * TILE - 2][..], &[0; TILE], &[size]].concat();
        let layout = Layout::offsets(&stream, DType::U32, &sizes);
        check_reduce(&stream, &layout, KINDS[0], 0);
        check_scan(&stream, &layout, KINDS[0], 0);
    }
}

#[apply(every_device)]
fn rows_of_any_length_have_teams_of_any_size_and_any_number_of_parts(device: Device) {
    let stream = device.stream().unwrap();
    let short = [2, 4, 16, 17, 33, 64, 129, 512, 1024, 1025].map(|row_len| (9, row_len));
    for ((count, row_len), seed) in short.into_iter().chain([(3, 20_000), (1, 300_001)]).zip(0..) {
        let layout = Layout::rows(count, row_len);
        for kind in [KINDS[0], KINDS[1]] {
            check_reduce(&stream, &layout, kind, seed);
            check_scan(&stream, &layout, kind, seed);
        }
        check_indices(&stream, &layout, KINDS[1], seed);
    }
}

#[test]
fn shares_of_many_tiles_run_on_few_blocks() {
    // This device has four shares, and a search finds 63 tiles.
    let stream = shared("emu:rdna,seed=3,max_blocks=2").stream().unwrap();
    let layout = Layout::offsets(&stream, DType::U32, &[1000; 4 * 65 * TILE / 1000]);
    check_scan(&stream, &layout, KINDS[0], 0);
    let layout = Layout::any(&stream, 9 * TILE, 1);
    check_reduce(&stream, &layout, KINDS[0], 0);
    check_scan(&stream, &layout, KINDS[0], 0);
}

#[test]
fn teams_of_any_size_pass_on_the_segments_that_are_too_long() {
    // These devices hold 1024 threads, so the number of segments decides the size of a team.
    for device in ["emu:rdna,seed=3,max_blocks=2", "emu:wave64,multiprocessors=1"] {
        let stream = shared(device).stream().unwrap();
        for (count, seed) in [2000, 200, 60, 30, 14, 7, 4].into_iter().zip(0..) {
            let mut sizes: Vec<_> = (0..count).map(|index| index % 11).collect();
            sizes.splice(1..4, [300, 1500, if count < 30 { 70_000 } else { 20_000 }]);
            let layout = Layout::offsets(&stream, layout::INDEX_TYPES[seed as usize % 4], &sizes);
            check_reduce(&stream, &layout, KINDS[0], seed);
            check_indices(&stream, &layout, KINDS[1], seed + 1);
            check_order(&stream, &layout);
        }
    }
}

#[test]
fn teams_keep_long_segments_that_are_near_the_mean() {
    // Three segments have a block each, and six share theirs in twos. The second is passed on.
    let sizes = [40_000, 150_000, 3, 65_000, 0, 50_000];
    let stream = shared("emu:wave64,multiprocessors=1").stream().unwrap();
    for count in [3, 6] {
        let layout = Layout::offsets(&stream, DType::U32, &sizes[..count]);
        check_reduce(&stream, &layout, KINDS[0], 0);
        check_order(&stream, &layout);
    }
}

#[test]
fn a_wave_with_a_full_backlog_reduces_long_segments_itself() {
    for device in ["emu:rdna,max_blocks=1", "emu:wave64,multiprocessors=1,max_blocks=1"] {
        // The first wave gets more long segments than it can list, and then more huge ones.
        let size = |index| match index {
            0..64 => 1100,
            256..280 => 8300,
            _ => 2,
        };
        let stream = shared(device).stream().unwrap();
        let ranges = (0..2000).map(|index| index..index + size(index)).collect();
        check_reduce(&stream, &Layout::ranges(&stream, DType::U32, ranges, 9000), KINDS[0], 2);
    }
}

#[apply(every_device)]
fn overlapping_ranges_reduce_exactly_and_scan_in_bounds(device: Device) {
    let stream = device.stream().unwrap();
    let windows = (0..40).map(|window| 10 + window * 100..10 + window * 100 + 3000).collect();
    let layout = Layout::ranges(&stream, DType::I32, windows, 7000);
    check_reduce(&stream, &layout, KINDS[0], 0);
    check_indices(&stream, &layout, KINDS[2], 4);

    let mut items = stream.upload(&[1u32; 7000]).unwrap();
    Scan::inclusive(op::Sum).segments(layout.segments()).run_in_place(&mut items).unwrap();
    let items = items.to_vec().unwrap();
    assert!(items[..10].iter().chain(&items[6910..]).all(|&item| item == 1));
}

#[apply(every_device)]
fn many_scattered_ranges_share_their_extents(device: Device) {
    let stream = device.stream().unwrap();
    let count = 2048 * device.info().multiprocessors as usize + 3;
    let ranges = (0..count).rev().map(|index| 4 * index..4 * index + index % 5).collect();
    let layout = Layout::ranges(&stream, DType::U32, ranges, 4 * count);
    check_reduce(&stream, &layout, KINDS[0], 0);
    check_scan(&stream, &layout, KINDS[0], 0);
    check_indices(&stream, &layout, KINDS[1], 4);
}

#[apply(every_device)]
fn a_bad_segment_is_empty_and_a_fault(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[1u32, 2, 4, 8, 16]).unwrap();
    for bad in [-1, i32::MIN, 6, i32::MAX] {
        let offsets = stream.upload(&[0, 2, bad, 3, 5]).unwrap();
        let sums = Reduce::new(op::Sum).segments(Segments::offsets(&offsets)).run(&items).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(sums.to_vec().unwrap(), [3, 0, 0, 24]);
        let scan = Scan::inclusive(op::Sum).segments(Segments::offsets(&offsets)).run(&items);
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(scan.unwrap().to_vec().unwrap(), [1, 3, 0, 8, 24]);
    }
}

#[apply(every_device)]
fn a_graph_follows_lengths_and_counts_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let ones = stream.upload(&[1u32; 12_000]).unwrap();
    let offsets = stream.upload(&(0..=4000).map(|index| 3 * index).collect::<Vec<u64>>()).unwrap();
    let mut len = stream.scalar(0u64).unwrap();
    let (graph, (rows, scanned, counted)) = stream
        .capture(|| {
            let (some, offsets) =
                (ones.as_slice().with_len(&len)?, offsets.as_slice().with_len(&len)?);
            let rows = Reduce::new(op::Sum).segments(Segments::Rows(3)).run(some)?;
            let scanned = Scan::exclusive(op::Sum).segments(Segments::Rows(3)).run(some)?;
            Ok((
                rows,
                scanned,
                Reduce::new(op::Sum).segments(Segments::offsets(offsets)).run(&ones)?,
            ))
        })
        .unwrap();
    for count in [12_000, 0, 1, 3002] {
        len.set(count as u64).unwrap();
        graph.launch().unwrap();
        let sizes = [0; 12_000][..count].chunks(3).map(|row| row.len() as u32);
        assert!(rows.to_vec().unwrap().into_iter().eq(sizes));
        assert!(scanned.to_vec().unwrap().into_iter().eq((0..count as u32).map(|at| at % 3)));
        assert_eq!(counted.to_vec().unwrap(), vec![3; count.clamp(1, 4001) - 1]);
    }
}

#[apply(every_device)]
fn segments_of_no_items_are_counted_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let (none, offsets) = (stream.zeros::<i8>(0).unwrap(), stream.zeros::<u32>(9).unwrap());
    let count = stream.scalar(3u64).unwrap();
    let offsets = offsets.as_slice().with_len(&count).unwrap();
    let least = Reduce::new(op::Min).segments(Segments::offsets(offsets));
    let (values, indices) = least.run_with_indices(&none).unwrap();
    assert_eq!(values.to_vec().unwrap(), [i8::MAX; 2]);
    assert_eq!(indices.to_vec().unwrap(), [u64::MAX; 2]);
}

#[apply(every_device)]
fn float_sums_have_the_same_bits_at_any_time_and_address(device: Device) {
    let stream = device.stream().unwrap();
    check_float_sums(&stream, &Layout::any(&stream, 60_000, 0));
    check_float_sums(&stream, &Layout::rows(3, 20_000));
}

fn check_float_sums(stream: &Stream, layout: &Layout) {
    let mut random = fastrand::Rng::with_seed(3);
    let items: Vec<f32> = (0..layout.len).map(|_| random.f32()).collect();
    let results = [0, 0, 3].map(|offset| {
        let padded = stream.upload(&[&[9.0; 3][..offset], &items].concat()).unwrap();
        let input = padded.slice(offset..).unwrap();
        let sums = Reduce::new(op::Sum).segments(layout.segments()).run(input).unwrap();
        let scan = Scan::inclusive(op::Sum).segments(layout.segments()).run(input).unwrap();
        (sums.to_vec().unwrap(), scan.to_vec().unwrap())
    });
    assert!(results.iter().all(|result| *result == results[0]));
    for (range, &found) in layout.ranges.iter().zip(&results[0].0) {
        let exact: f64 = items[range.clone()].iter().map(|&item| f64::from(item)).sum();
        assert!((f64::from(found) - exact).abs() <= exact * 64.0 * f64::from(f32::EPSILON));
    }
}

/// The function `x -> scale * x + shift`, and how many were composed into it.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Line {
    scale: u32,
    shift: u32,
    count: u32,
}

// SAFETY: the C++ is a plain struct with the same fields.
element!(unsafe Line = "struct Line { u32 scale, shift, count; };");

#[apply(every_device)]
fn a_mapped_struct_is_composed_in_order(device: Device) {
    let stream = device.stream().unwrap();
    for seed in [0, 1, 5, 11] {
        check_order(&stream, &Layout::any(&stream, 40_000, seed));
    }
}

fn check_order(stream: &Stream, layout: &Layout) {
    let nothing = Line { scale: 1, shift: 0, count: 0 };
    let text = "Line{a.scale * b.scale, a.shift * b.scale + b.shift, a.count + b.count}";
    // SAFETY: both are unsigned arithmetic.
    let (compose, line) =
        unsafe { (Operator::new(text, nothing), Map::<u8, Line>::new("Line{scale, x, 1}")) };
    let (line, initial) = (line.arg("scale", 31u32), Line { shift: 5, ..nothing });
    let then = |Line { scale, shift, count }, &item: &u8| {
        let shift = shift.wrapping_mul(31).wrapping_add(item.into());
        Line { scale: scale.wrapping_mul(31), shift, count: count + 1 }
    };

    let mut random = fastrand::Rng::with_seed(layout.len as u64);
    let items: Vec<u8> = (0..layout.len).map(|_| random.u8(..)).collect();
    let (input, segments) = (stream.upload(&items).unwrap(), layout.segments());
    let totals = Reduce::new(&compose).map(&line).initial(initial).segments(segments).run(&input);
    let scan = Scan::exclusive(&compose).map(&line).initial(initial).segments(segments).run(&input);
    let (totals, scan) = (totals.unwrap().to_vec().unwrap(), scan.unwrap().to_vec().unwrap());
    for (range, total) in layout.ranges.iter().zip(totals) {
        let wanted = range.clone().fold(initial, |before, at| {
            assert_eq!(scan[at], before, "item {at}");
            then(before, &items[at])
        });
        assert_eq!(total, wanted);
    }
}

#[test]
fn outputs_and_operators_that_do_not_suit_are_refused() {
    let stream = shared("emu:wave32").stream().unwrap();
    let (zeros, rows) = (|len| stream.zeros::<u32>(len).unwrap(), Segments::Rows(2));
    let (sum, least) = (Reduce::new(op::Sum).segments(rows), Reduce::new(op::Min));
    assert_fails!(sum.run_into(zeros(6), zeros(2)), Error::Length { .. });
    assert_fails!(sum.run(zeros(5)), Error::Invalid(_));
    assert_fails!(sum.run_with_indices(zeros(6)), Error::Invalid(_));
    assert_fails!(least.initial(1).segments(rows).run_with_indices(zeros(6)), Error::Invalid(_));
    assert_fails!(
        Scan::inclusive(op::Sum).segments(rows).run_into(zeros(6), zeros(4)),
        Error::Length { .. }
    );
}

#[test]
#[ignore = "needs a GPU with 10 GB: cargo xtask test --device D"]
fn segments_of_more_than_2_to_the_32_items_on_gpu() {
    let Roomy { stream, .. } = &Roomy::new(10 << 30);
    let sizes = [7, 0, (1 << 32) + 5, 1000u64];
    let len = sizes.iter().sum::<u64>() as usize;
    let (values, counts) =
        (stream.upload(&[1u8, 2, 3, 4]).unwrap(), stream.upload(&sizes).unwrap());
    let mut items = prims::repeat_interleave(values, counts, len).expect("the GPU needs 10 GB");
    let offsets = stream.upload(&[0, 7, 7, len as u64 - 1000, len as u64]).unwrap();
    let segments = Segments::offsets(&offsets);
    let sums = Reduce::new(op::Sum).map(&Map::<u8, u64>::cast()).segments(segments);
    let wanted = [7, 0, 3 * sizes[2], 4000];
    assert_eq!(sums.run(&items).unwrap().to_vec().unwrap(), wanted);
    let (_, indices) = Reduce::new(op::Max).segments(segments).run_with_indices(&items).unwrap();
    assert_eq!(indices.to_vec().unwrap(), [0, u64::MAX, 7, len as u64 - 1000]);

    let mut copy = stream.zeros::<u8>(len).expect("the GPU needs 10 GB");
    let destinations = stream.upload(&[len as u64 - 7, 0, 1000, 0]).unwrap();
    prims::copy_segments(&items, segments, destinations, &mut copy).unwrap();
    let moved = [1, 0, 3, 4].iter().zip(sizes).map(|(value, size)| value * size).sum::<u64>();
    assert_eq!(
        Reduce::new(op::Sum).map(&Map::<u8, u64>::cast()).run(&copy).unwrap().read(),
        Ok(moved)
    );
    assert_eq!(copy.slice(len - 8..len - 6).unwrap().to_vec().unwrap(), [3, 1]);

    Scan::inclusive(op::Sum).segments(segments).run_in_place(&mut items).unwrap();
    assert_eq!(items.slice(len - 1001..len - 998).unwrap().to_vec().unwrap(), [15, 4, 8]);
}

#[test]
#[ignore = "needs a GPU: cargo xtask test --device D"]
fn segments_that_span_hundreds_of_shares_on_gpu() {
    let stream = chosen().stream().unwrap();
    for seed in [0, 1, 11] {
        let layout = Layout::any(&stream, 4_000_000, seed);
        check_reduce(&stream, &layout, KINDS[0], seed);
        check_scan(&stream, &layout, KINDS[0], seed);
        check_indices(&stream, &layout, KINDS[2], seed);
    }
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn segmented_reduce_and_scan(device: Device) {
        let stream = device.stream().unwrap();
        for seed in [0, 1, 8, 11] {
            let layout = Layout::any(&stream, 3 * TILE, seed);
            check_reduce(&stream, &layout, KINDS[0], seed);
            check_scan(&stream, &layout, KINDS[0], seed);
            check_indices(&stream, &layout, KINDS[1], seed);
        }
    }
}
