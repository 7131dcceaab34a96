use warpwave::prims::Search;
use warpwave::prims::func::Comparator;

use crate::support::data::number;
use crate::support::sorting::Entry;
use crate::support::*;

/// The bounds by counting, in a haystack that is sorted already.
fn reference(haystack: &[Dyn], needles: &[Dyn], upper: bool, descending: bool) -> Vec<usize> {
    let is_before = |item: Dyn, needle: Dyn| {
        let order = number(item).nan_last_cmp(number(needle));
        let order = if descending { order.reverse() } else { order };
        order.is_lt() || (upper && order.is_eq())
    };
    let bound = |&needle| haystack.iter().filter(|&&item| is_before(item, needle)).count();
    needles.iter().map(bound).collect()
}

fn search_for(upper: bool, descending: bool) -> Search {
    let search = if upper { Search::upper_bound() } else { Search::lower_bound() };
    if descending { search.descending() } else { search }
}

fn check(stream: &Stream, haystack: &Data, needles: &Data, upper: bool, descending: bool) {
    let haystack = haystack.sorted(descending);
    let wanted = reference(&haystack.items, &needles.items, upper, descending);
    let found = search_for(upper, descending).run(haystack.upload(stream), needles.upload(stream));
    let context = format!("{} x {}, {upper}, {descending}", haystack.len(), haystack.dtype);
    Data::indices(DType::U64, &wanted).assert_in(found.unwrap().erase(), &context);
}

#[apply(every_device)]
fn bounds_of_every_type_follow_the_order_of_sort(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, turn) in NUMBERS.into_iter().zip(0..) {
        for (len, seed) in [0, 1, 2, 150].into_iter().zip(0..) {
            let haystack = Data::new(dtype, len, Pattern::Wild, seed);
            let needles = haystack.then(&Data::new(dtype, 107, Pattern::Wild, 9));
            for upper in [false, true] {
                check(&stream, &haystack, &needles, upper, turn % 2 == 1);
            }
        }
    }
}

#[apply(every_device)]
fn any_needles_are_placed_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    let side = || (0..600usize, Pattern::any(), any::<u64>());
    for_all((9..NUMBERS.len(), [side(), side()], any::<[bool; 2]>()), |(dtype, sides, flags)| {
        let [haystack, needles] =
            sides.map(|(len, pattern, seed)| Data::new(NUMBERS[dtype], len, pattern, seed));
        check(&stream, &haystack, &needles, flags[0], flags[1]);
    });
}

#[apply(every_device)]
fn structs_are_found_by_a_comparator(device: Device) {
    let stream = device.stream().unwrap();
    let entries = |groups: &[i16]| {
        let entry = |&group| Entry { score: 0.5, group, tag: 1, id: 2 };
        stream.upload(&groups.iter().map(entry).collect::<Vec<_>>()).unwrap()
    };
    // SAFETY: it reads only its operands, and is given no step of 0.
    let less = unsafe { Comparator::<Entry>::new("a.group / step < b.group / step") };
    let (less, needles) = (less.arg("step", 10i16), entries(&[15, 0, 99]));
    let lower = Search::lower_bound().by(&less).run(entries(&[3, 19, 11, 42]), &needles);
    assert_eq!(lower.unwrap().to_vec().unwrap(), [1, 0, 4]);
    let upper =
        Search::upper_bound().by(&less).descending().run(entries(&[42, 19, 11, 3]), &needles);
    assert_eq!(upper.unwrap().to_vec().unwrap(), [3, 4, 0]);
    assert_fails!(prims::lower_bound(&needles, &needles), Error::Type { .. });
}

#[apply(every_device)]
fn each_row_of_needles_has_its_own_haystack(device: Device) {
    let stream = device.stream().unwrap();
    for (rows, haystack_len, needle_len) in [(7, 40, 55), (300, 3, 1), (2, 0, 3), (0, 0, 0)] {
        let needles = Data::new(DType::I32, rows * needle_len, Pattern::Small, 1);
        let (mut haystack, mut wanted) = (Data::of(DType::I32, []), Vec::new());
        for row in 0..rows {
            let items = Data::new(DType::I32, haystack_len, Pattern::Small, row as u64);
            let (items, own) = (items.sorted(false), &needles.items[row * needle_len..]);
            wanted.extend(reference(&items.items, &own[..needle_len], true, false));
            haystack = haystack.then(&items);
        }
        let mut bounds = stream.alloc::<i32>(needles.len()).unwrap();
        let search = Search::upper_bound().row_count(rows);
        search.run_into(haystack.upload(&stream), needles.upload(&stream), &mut bounds).unwrap();
        Data::indices(DType::I32, &wanted).assert_in(bounds.erase(), "rows");
    }
}

#[apply(every_device)]
fn a_graph_of_bounds_follows_both_lengths(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[99u32, 10, 20, 30, 40]).unwrap();
    let [mut haystack_len, mut needle_len] = [(); 2].map(|()| stream.scalar(0u64).unwrap());
    let (graph, bounds) = stream
        .capture(|| {
            let haystack = items.slice(1..)?.with_len(&haystack_len)?;
            prims::lower_bound(haystack, items.as_slice().with_len(&needle_len)?)
        })
        .unwrap();
    for (lens, wanted) in [((9, 9), &[4, 0, 1, 2, 3][..]), ((2, 3), &[2, 0, 1]), ((0, 1), &[0])] {
        haystack_len.set(lens.0).unwrap();
        needle_len.set(lens.1).unwrap();
        graph.launch().unwrap();
        assert_eq!(bounds.to_vec().unwrap(), wanted);
    }
}

#[test]
fn a_launch_with_fewer_blocks_than_tiles_is_complete() {
    let items = Data::new(DType::F32, 900, Pattern::Wild, 1);
    check(&shared("emu:rdna,seed=3,max_blocks=2").stream().unwrap(), &items, &items, true, false);
}

#[apply(every_device)]
fn bad_operands_of_bounds_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let (three, floats) = (stream.upload(&[1u32, 2, 3]).unwrap(), stream.upload(&[1f32]).unwrap());
    let search = Search::lower_bound();
    for rows in [0, 2] {
        assert_fails!(search.clone().row_count(rows).run(&three, &three), Error::Invalid(_));
    }
    let (short, narrow) = (stream.alloc::<u32>(2).unwrap(), stream.alloc::<u16>(3).unwrap());
    assert_fails!(search.run_into(&three, &three, short), Error::Length { expected: 3, .. });
    assert_fails!(search.run_into(&three, &three, narrow), Error::Type { .. });
    assert_fails!(search.run(three.erase(), floats.erase()), Error::Type { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn bounds(device: Device) {
        let items = Data::new(DType::F32, 300, Pattern::Wild, 1);
        check(&device.stream().unwrap(), &items, &items, false, false);
    }
}
