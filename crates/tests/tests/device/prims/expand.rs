//! Expand and batched copy.

use warpwave::prims::Segments;

use super::layout::{self, INDEX_TYPES, Layout};
use crate::support::*;

const MOVED: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];

/// Each output's source and rank.
fn expanded(counts: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let runs = counts.iter().enumerate();
    runs.flat_map(|(source, &count)| (0..count).map(move |rank| (source, rank))).unzip()
}

fn check_expand(stream: &Stream, counts: &[usize], seed: u64) {
    let (wanted_sources, wanted_ranks) = expanded(counts);
    let (len, index_type) = (wanted_sources.len(), INDEX_TYPES[seed as usize / 4 % 4]);
    let on_device = Data::indices(INDEX_TYPES[seed as usize % 4], counts).upload(stream);

    let untouched = Data::indices(index_type, &vec![77; len + 2]);
    let (mut sources, mut ranks) = (untouched.upload(stream), untouched.upload(stream));
    let mut total = stream.scalar(9u64).unwrap();
    prims::expand_into(&on_device, &mut sources, &mut ranks, &mut total).unwrap();
    assert_eq!(total.read(), Ok(len as u64));
    for (wanted, found) in [(&wanted_sources, sources), (&wanted_ranks, ranks)] {
        Data::indices(index_type, &[wanted, &[77; 2][..]].concat()).assert_in(found, "expand");
    }

    let items = Data::new(MOVED[seed as usize % 4], counts.len(), Pattern::Wild, seed);
    let repeated = prims::repeat_interleave(items.upload(stream), &on_device, len).unwrap();
    items.gather(&wanted_sources).assert_in(repeated, "repeat_interleave");
}

fn check_copy(stream: &Stream, layout: &Layout, dtype: DType, seed: u64) {
    let sizes: Vec<_> = layout.ranges.iter().map(|range| range.len()).collect();
    let (targets, room) = layout::scatter(&sizes, seed + 1);
    // Both slices start one item into their buffers.
    let data = Data::new(dtype, 1 + layout.len, Pattern::Wild, seed);
    let mut wanted = Data::new(dtype, room + 2, Pattern::Equal, seed);
    let (input, mut output) = (data.upload(stream), wanted.upload(stream));
    for (source, target) in layout.ranges.iter().zip(&targets) {
        wanted.items[1..][target.clone()].copy_from_slice(&data.items[1..][source.clone()]);
    }

    let destinations: Vec<_> = targets.iter().map(|target| target.start).collect();
    let destinations = Data::indices(INDEX_TYPES[seed as usize % 4], &destinations).upload(stream);
    let (input, inner) = (input.slice(1..).unwrap(), output.slice_mut(1..=room).unwrap());
    prims::copy_segments(input, layout.segments(), destinations, inner).unwrap();
    wanted.assert_in(output, "copy");
}

#[apply(every_device)]
fn any_counts_expand(device: Device) {
    let stream = device.stream().unwrap();
    for seed in 0..16 {
        let total = [0, 5, 3000, 30_000, 90_000][seed as usize % 5];
        check_expand(&stream, &layout::mixed_sizes(total, seed), seed);
    }
    check_expand(&stream, &[0; 9000], 0);
}

#[apply(every_device)]
fn a_small_output_gets_the_first_outputs_and_a_fault(device: Device) {
    let stream = device.stream().unwrap();
    let mut total = stream.scalar(0u64).unwrap();
    let (mut sources, mut ranks) = (stream.zeros::<u32>(4).unwrap(), stream.zeros(4).unwrap());
    for (count, wanted) in [(3, 8), (u64::MAX, i64::MAX as u64)] {
        let counts = stream.upload(&[2, 0, count, count]).unwrap();
        prims::expand_into(&counts, &mut sources, &mut ranks, &mut total).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(cause) if cause.contains("room"));
        assert_eq!(total.read(), Ok(wanted));
        assert_eq!(
            (sources.to_vec(), ranks.to_vec()),
            (Ok(vec![0, 0, 2, 2]), Ok(vec![0, 1, 0, 1]))
        );
    }
}

#[apply(every_device)]
fn a_negative_count_is_zero_and_a_fault(device: Device) {
    let stream = device.stream().unwrap();
    let (sources, _) = prims::expand(stream.upload(&[1i32, -1, 2]).unwrap(), 9).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(_));
    assert_eq!(sources.to_vec().unwrap(), [0, 2, 2]);
}

#[apply(every_device)]
fn a_graph_expands_and_copies_as_many_as_the_device_says(device: Device) {
    let stream = device.stream().unwrap();
    let counts: Vec<usize> = (0..5000).map(|index| index % 7).collect();
    let on_device = Data::indices(DType::U32, &counts).upload(&stream);
    let items = stream.upload(&(0..5000u64).collect::<Vec<_>>()).unwrap();
    let (mut len, mut copied) = (stream.scalar(0u64).unwrap(), stream.zeros(5000).unwrap());
    let (graph, ((sources, ranks), repeated)) = stream
        .capture(|| {
            let some = items.as_slice().with_len(&len)?;
            copied.as_slice_mut().fill_bytes(0)?;
            prims::copy_segments(some, Segments::Rows(1), &items, &mut copied)?;
            let indices = prims::expand(on_device.as_slice().with_len(&len)?, 15_000)?;
            Ok((indices, prims::repeat_interleave(some, &on_device, 15_000)?))
        })
        .unwrap();
    for count in [5000, 0, 2049] {
        len.set(count as u64).unwrap();
        graph.launch().unwrap();
        let wanted = expanded(&counts[..count]);
        for (found, wanted) in [(&sources, &wanted.0), (&ranks, &wanted.1), (&repeated, &wanted.0)]
        {
            Data::indices(DType::U64, wanted).assert_in(found.as_slice().erase(), "expand");
        }
        assert!(
            copied.to_vec().unwrap().into_iter().eq((0..count as u64).chain(vec![0; 5000 - count]))
        );
    }
}

#[apply(every_device)]
fn any_segments_are_copied(device: Device) {
    let stream = device.stream().unwrap();
    for seed in 0..24 {
        let layout = Layout::any(&stream, [0, 40, 3000, 20_000, 70_000][seed as usize % 5], seed);
        check_copy(&stream, &layout, MOVED[seed as usize / 2 % 4], seed);
    }
    // Overlapping ranges of bytes, from every alignment and up to the input's last byte.
    let ranges = (0..1000).map(|index| index % 19..100 - index % 53).collect();
    check_copy(&stream, &Layout::ranges(&stream, DType::U32, ranges, 100), DType::U8, 1);
}

#[apply(every_device)]
fn a_copy_out_of_bounds_is_skipped(device: Device) {
    let stream = device.stream().unwrap();
    let input = stream.upload(&[1u8, 2, 3]).unwrap();
    for (end, destination) in [(4, 0i64), (3, 2), (3, -1), (3, i64::MAX), (-1, 0)] {
        let offsets = stream.upload(&[0i32, 1, end]).unwrap();
        let destinations = stream.upload(&[2, destination]).unwrap();
        let mut output = stream.zeros(3).unwrap();
        prims::copy_segments(&input, Segments::offsets(&offsets), destinations, &mut output)
            .unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(output.to_vec().unwrap(), [0, 0, 1]);
    }
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let device = shared("emu:wave32");
    let (stream, other) = (device.stream().unwrap(), device.stream().unwrap());
    let zeros = |len| stream.zeros::<u32>(len).unwrap();
    let (floats, foreign) = (stream.zeros::<f32>(3).unwrap(), other.zeros::<u32>(3).unwrap());
    assert_fails!(prims::expand(&floats, 9), Error::Type { .. });
    assert_fails!(prims::repeat_interleave(&floats, zeros(2), 9), Error::Length { .. });
    let total = stream.scalar(0u64).unwrap();
    assert_fails!(prims::expand_into(zeros(2), zeros(4), zeros(3), total), Error::Length { .. });

    let copy = |segments| prims::copy_segments(zeros(6), segments, zeros(2), zeros(6));
    let (two, three) = (zeros(2), zeros(3));
    assert_fails!(copy(Segments::Rows(4)), Error::Invalid(_));
    assert_fails!(copy(Segments::Rows(0)), Error::Invalid(_));
    assert_fails!(copy(Segments::Rows(2)), Error::Length { .. });
    assert_fails!(copy(Segments::offsets(&floats)), Error::Type { .. });
    assert_fails!(copy(Segments::offsets(&foreign)), Error::StreamMismatch { .. });
    assert_fails!(copy(Segments::ranges(&two, &three)), Error::Length { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn expand_and_copy(device: Device) {
        let stream = device.stream().unwrap();
        let sizes = [layout::mixed_sizes(9000, 1), vec![1; 3000], vec![70_000]].concat();
        check_expand(&stream, &sizes, 0);
        check_copy(&stream, &Layout::scattered(&stream, DType::I64, &sizes, 1), DType::U8, 1);
    }
}
