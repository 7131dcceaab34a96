//! Segments that fall, overlap, or lie far outside their items.

use std::ops::Range;

use warpwave::prims::{Reduce, Segments, TopK};
use warpwave::tensor::ops::{self, Reduction};
use warpwave::tensor::{BlockFormat, Gemm, PreparedWeight, QuantizedDesc, TensorDesc};

use super::rig::*;
use crate::support::*;

/// Offsets into `len` items. Each that falls makes a bad segment, and lets the next one overlap.
fn hostile_offsets(len: usize) -> [Vec<i64>; 4] {
    let (mut random, end) = (fastrand::Rng::with_seed(len as u64), len as i64);
    let far = [-1, end + 1, 1 << 31, (1 << 32) + 2, i64::MAX, i64::MIN];
    let mut near = 0;
    let wander = |_| {
        near = (near + random.i64(-250..300)).rem_euclid(end);
        if random.u8(..8) == 0 { far[random.usize(..far.len())] } else { near }
    };
    [
        // Cut to 32 bits, the third would be in range.
        vec![-1, 1, (1 << 32) + 2, 3, end, end + 1, i64::MIN, i64::MAX],
        [0, end].repeat(3),
        [1, end.min(270)].repeat(60),
        (0..150).map(wander).collect(),
    ]
}

struct Case<'a> {
    rig: &'a Rig<'a>,
    len: usize,
    segments: Segments<'a>,
    /// The bad ones are empty.
    ranges: Vec<Range<usize>>,
}

/// Gives `call` all hostile offsets, and as ranges their good segments alone, which still overlap.
fn for_hostile_segments(device: &Device, call: impl Fn(&Case<'_>) -> Result<()>) {
    let stream = device.stream().unwrap();
    for len in lens(device) {
        for (number, offsets) in hostile_offsets(len).into_iter().enumerate() {
            let context = format!("offsets {number} into {len} items");
            let rig = Rig::new(&stream, &context);
            let range_of = |pair: &[i64]| match (usize::try_from(pair[0]), usize::try_from(pair[1]))
            {
                (Ok(begin), Ok(end)) if begin <= end && end <= len => begin..end,
                _ => 0..0,
            };
            let ranges: Vec<_> = offsets.windows(2).map(range_of).collect();
            let run = |segments| {
                rig.run(|_| call(&Case { rig: &rig, len, segments, ranges: ranges.clone() }))
            };
            let (begins, ends): (Vec<_>, Vec<_>) =
                ranges.iter().map(|range| (range.start as u32, range.end as u32)).unzip();
            let (offsets, begins, ends) = (rig.of(&offsets), rig.of(&begins), rig.of(&ends));
            assert_eq!(run(Segments::offsets(&offsets)), Outcome::Reported, "{context}");
            if number == 3 {
                let outcome = run(Segments::ranges(&begins, &ends));
                assert!(!matches!(outcome, Outcome::Refused(_)), "{context}: {outcome:?}");
            }
        }
    }
}

/// Their tiles are sorted before it is known that the list of them overflows.
#[apply(every_device)]
fn very_few_long_ones_that_overlap_in_a_sort(device: Device) {
    let stream = device.stream().unwrap();
    let len = tile_lens(&device, "few sort", DType::U32, Some(DType::U32))[0] * 3 / 2;
    let rig = Rig::new(&stream, "four times all items");
    let (begins, ends) = (rig.of(&[0u32; 4]), rig.of(&[len as u32; 4]));
    let sort = Sort::new().segments(Segments::ranges(&begins, &ends));
    let outcome = rig.run(|_| {
        sort.run_in_place(rig.noise::<u32>(len))?;
        sort.argsort_into(rig.noise::<u32>(len), rig.noise::<u32>(len))
    });
    assert_eq!(outcome, Outcome::Reported);
}

#[apply(every_device)]
fn in_a_sort(device: Device) {
    for_hostile_segments(&device, |&Case { rig, len, segments, .. }| {
        let (sort, words) = (Sort::new().segments(segments), || rig.noise::<u32>(len));
        sort.run_in_place(words())?;
        sort.run_with_indices_into(words(), words(), words())?;
        sort.by(&disorder(2)).run_pairs_in_place(words(), words())
    });
}

#[apply(every_device)]
fn in_a_reduction_or_scan(device: Device) {
    for_hostile_segments(&device, |&Case { rig, len, segments, ref ranges }| {
        let (mut items, mut sums) = (rig.of(&vec![1u32; len]), rig.noise(ranges.len()));
        Reduce::new(op::Sum).segments(segments).run_into(&items, &mut sums)?;
        assert!(sums.to_vec().into_iter().eq(ranges.iter().map(|range| range.len() as u32)));

        Scan::inclusive(op::Sum).segments(segments).run_in_place(&mut items)?;
        let mut scanned = items.to_vec();
        ranges.iter().for_each(|range| scanned[range.clone()].fill(1));
        assert!(scanned == vec![1; len], "an item in no segment has changed");
        Ok(())
    });
}

#[apply(every_device)]
fn in_a_top_k(device: Device) {
    for_hostile_segments(&device, |&Case { rig, len, segments, ref ranges }| {
        let keys = rig.of(&(0..len).map(|at| at as f32).collect::<Vec<_>>());
        // The second does not fit shared memory.
        for k in [3, 2100].into_iter().filter(|k| k * ranges.len() < 20_000) {
            let (top, mut indices) =
                (rig.noise(k * ranges.len()), rig.noise::<u32>(k * ranges.len()));
            TopK::largest(k).segments(segments).run_into(&keys, top, &mut indices)?;
            let row = |range: &Range<usize>| {
                range.clone().rev().map(|at| at as u32).chain(std::iter::repeat(u32::MAX)).take(k)
            };
            assert!(indices.to_vec().into_iter().eq(ranges.iter().flat_map(row)));
        }
        Ok(())
    });
}

#[apply(every_device)]
fn in_a_copy(device: Device) {
    for_hostile_segments(&device, |&Case { rig, len, segments, ref ranges }| {
        let places = hostile_offsets(len + 1).concat().into_iter().cycle().take(ranges.len());
        let places = rig.of(&places.collect::<Vec<_>>());
        prims::copy_segments(rig.noise::<u8>(len), segments, places, rig.noise(len))
    });
}

#[apply(every_device)]
fn in_a_tensor(device: Device) {
    let stream = device.stream().unwrap();
    for len in lens(&device) {
        for (number, offsets) in hostile_offsets(len).into_iter().enumerate() {
            let context = format!("offsets {number} into {len} elements");
            let rig = Rig::new(&stream, &context);
            let (bounds, x, columns) =
                (rig.of(&offsets), rig.noise::<u32>(len), rig.noise::<f32>(2 * len));
            let offsets = bounds.view(&[offsets.len()]).unwrap();
            let sorted = rig
                .run(|_| ops::segmented_sort(&x.view(&[len])?, &offsets, true, &stream).map(drop));
            let means = rig.run(|_| {
                ops::segment_reduce(
                    &columns.view(&[len, 2])?,
                    Reduction::Mean,
                    &offsets,
                    None,
                    &stream,
                )
                .map(drop)
            });
            assert_eq!((sorted, means), (Outcome::Reported, Outcome::Reported), "{context}");
        }
    }
}

#[apply(every_device)]
fn as_the_rows_of_experts(device: Device) {
    let stream = device.stream().unwrap();
    let rig = Rig::new(&stream, "experts");
    for (m, offsets) in [5, 70].into_iter().flat_map(|m| hostile_offsets(m).map(|all| (m, all))) {
        let outcome = rig.run(|rig| {
            let desc = QuantizedDesc::new(BlockFormat::Mxfp4, &[offsets.len() - 1, 5, 32])?;
            let bytes = rig.noise::<u8>(PreparedWeight::bytes_needed(&desc)?);
            let weight = PreparedWeight::from_bytes(desc, bytes.as_slice().erase())?;
            let (a, d, offsets) =
                (rig.noise::<bf16>(m * 32), rig.noise::<f32>(m * 5), rig.of(&offsets));
            let desc = TensorDesc::row_major(DType::F32, &[m, 5])?;
            Gemm::new().experts(offsets.as_slice()).run_into(&a.view(&[m, 32])?, &weight, d, &desc)
        });
        assert_eq!(outcome, Outcome::Reported, "{m} rows, {offsets:?}");
    }
}
