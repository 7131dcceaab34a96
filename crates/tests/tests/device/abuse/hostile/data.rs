//! Items in no order, comparators that are none, and indices and counts out of range.

use warpwave::prims::{Bins, Histogram, Search, Segments};
use warpwave::tensor::ops::{self, Reduction, SearchSorted};

use super::rig::*;
use crate::support::*;

fn for_each_len(device: &Device, wanted: Outcome, call: impl Fn(&Rig<'_>, usize) -> Result<()>) {
    let stream = device.stream().unwrap();
    for len in lens(device) {
        let context = format!("{len} items");
        assert_eq!(Rig::new(&stream, &context).run(|rig| call(rig, len)), wanted, "{context}");
    }
}

#[apply(every_device)]
fn a_sort_by_no_order_stays_in_bounds(device: Device) {
    for_each_len(&device, Outcome::Done, |rig, len| {
        for less in DISORDERS.map(disorder) {
            let (sort, words) = (Sort::new().by(&less), |len| rig.noise::<u32>(len));
            sort.run_pairs_in_place(words(len), words(len))?;
            sort.argsort_into(words(len), words(len))?;
            // Few items are merged by searching, and rows have kernels of their own.
            sort.run_pairs_in_place(words(len / 3), words(len / 3))?;
            let row_len = len / 50 + 1;
            sort.segments(Segments::Rows(row_len))
                .run_pairs_in_place(words(9 * row_len), words(9 * row_len))?;
        }
        Ok(())
    });
}

#[apply(every_device)]
fn a_merge_of_no_order_gives_only_its_own_pairs(device: Device) {
    for_each_len(&device, Outcome::Done, |rig, len| {
        let merges = DISORDERS.map(|kind| Merge::new().by(&disorder(kind))).chain([Merge::new()]);
        let odd = |len, seed| noise::<u32>(len, seed).iter().map(|key| key | 1).collect::<Vec<_>>();
        let (long, other, short) = (rig.of(&odd(len, 1)), rig.of(&odd(len, 2)), rig.of(&odd(3, 3)));
        for merge in merges {
            for (a, b) in [(&long, &other), (&short, &long), (&long, &short)] {
                let len = a.as_slice().capacity() + b.as_slice().capacity();
                let (mut keys, mut values) = (rig.zeros(len), rig.zeros(len));
                merge.run_pairs_into(a, a, b, b, &mut keys, &mut values)?;
                let keys = keys.to_vec();
                assert!(keys == values.to_vec() && keys.iter().all(|key| key % 2 == 1));
            }
        }
        Ok(())
    });
}

#[apply(every_device)]
fn a_search_in_no_order_gives_bounds_within_the_haystack(device: Device) {
    for_each_len(&device, Outcome::Done, |rig, len| {
        for search in [Search::lower_bound(), Search::upper_bound()] {
            let mut all = vec![search.run(rig.noise::<f32>(len), rig.noise(300))?];
            for less in DISORDERS.map(disorder) {
                all.push(search.clone().by(&less).run(rig.noise::<u32>(len), rig.noise(300))?);
            }
            for bounds in all {
                assert!(bounds.to_vec()?.iter().all(|&bound| bound <= len as u64));
            }
        }
        Ok(())
    });
}

#[apply(every_device)]
fn edges_in_no_order_count_no_sample_twice(device: Device) {
    for_each_len(&device, Outcome::Done, |rig, len| {
        // The last are too many for shared memory.
        for bins in [1, 300, 60_000] {
            let mut edges = noise::<f32>(bins + 1, 1);
            (edges[0], edges[bins]) = (f32::NEG_INFINITY, f32::INFINITY);
            let (edges, mut counts) = (rig.of(&edges), rig.noise::<u64>(bins));
            Histogram::new(Bins::edges(&edges)).run_into(rig.noise::<f32>(len), &mut counts)?;
            assert!(counts.to_vec().iter().sum::<u64>() <= len as u64);
        }
        Ok(())
    });
}

/// Every other one is its own index, and the rest are out of range.
fn wild_indices(len: usize) -> Vec<i64> {
    let far = [len as i64, -1, 1 << 32, i64::MIN, i64::MAX, 1 << 62];
    (0..len).map(|at| if at % 2 == 0 { at as i64 } else { far[at / 2 % far.len()] }).collect()
}

#[apply(every_device)]
fn indices_far_out_of_range_are_skipped(device: Device) {
    for_each_len(&device, Outcome::Reported, |rig, len| {
        let (ones, indices) = (rig.of(&vec![1u32; len]), rig.of(&wild_indices(len)));
        let (mut gathered, mut scattered) = (rig.zeros(len), rig.zeros(len));
        prims::gather_into(&ones, &indices, &mut gathered)?;
        prims::scatter(&ones, &indices, &mut scattered)?;
        let wanted = [1, 0].repeat(len / 2);
        assert!(gathered.to_vec() == wanted && scattered.to_vec() == wanted);

        // Times the row's length, some of the indices wrap around into range.
        let ones = rig.of(&vec![1u32; 4 * len]);
        let (mut gathered, mut scattered) = (rig.zeros(4 * len), rig.zeros(4 * len));
        prims::gather_rows_into(&ones, 4, &indices, &mut gathered)?;
        prims::scatter_rows(&ones, 4, &indices, &mut scattered)?;
        let wanted = [[1; 4], [0; 4]].concat().repeat(len / 2);
        assert!(gathered.to_vec() == wanted && scattered.to_vec() == wanted);

        let (x, values) = (rig.noise::<f32>(len), rig.noise::<f32>(18));
        let options = SearchSorted::new().sorter(indices.view(&[2, len / 2])?);
        ops::searchsorted(&x.view(&[2, len / 2])?, &values.view(&[2, 9])?, options, rig.stream)
            .map(drop)
    });
}

#[apply(every_device)]
fn counts_whose_sum_overflows_fill_only_the_output(device: Device) {
    for_each_len(&device, Outcome::Reported, |rig, len| {
        let (counts, mut total) = (rig.of(&wild_indices(len)), rig.zeros(1));
        let (mut sources, ranks) = (rig.noise::<u32>(len), rig.noise(len));
        prims::expand_into(&counts, &mut sources, ranks, &mut total)?;
        // The first count is 0, and the second has all the room.
        assert!(sources.to_vec() == vec![1; len] && total.to_vec()[0] > 1 << 32);
        prims::repeat_interleave_into(rig.noise::<u8>(len), &counts, rig.noise(len), total)
    });
}

#[apply(every_device)]
fn lengths_whose_sum_overflows_make_bad_segments_in_each_row(device: Device) {
    for_each_len(&device, Outcome::Reported, |rig, len| {
        let (x, lengths) = (rig.noise::<f32>(2 * len), rig.of(&wild_indices(24)));
        let offsets = ops::offsets_from_lengths(&lengths.view(&[2, 12])?, None, rig.stream)?;
        ops::segment_reduce(&x.view(&[2, len])?, Reduction::Sum, &offsets.view(), None, rig.stream)
            .map(drop)
    });
}
