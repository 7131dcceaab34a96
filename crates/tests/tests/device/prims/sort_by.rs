//! Sorting and merging with a comparator.

use warpwave::prims::Segments;
use warpwave::prims::func::Comparator;

use crate::support::sorting::*;
use crate::support::*;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Triple([u64; 3]);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Widest([u64; 8]);

// SAFETY: the C++ is a plain struct with the same fields.
element!(unsafe Triple = "struct Triple { u64 words[3]; };");
// SAFETY: as above.
element!(unsafe Widest = "struct Widest { u64 words[8]; };");

fn comparator<T: Item>(text: &'static str) -> Comparator<T> {
    // SAFETY: the texts here read only their operands, and get no divisor of 0.
    unsafe { Comparator::new(text) }
}

fn by_residue(divisor: u32) -> Comparator<u32> {
    comparator("a % divisor < b % divisor").arg("divisor", divisor)
}

fn by_first_byte() -> Comparator<Dyn> {
    comparator("u8(a.words[0]) < u8(b.words[0])")
}

fn order_by(data: &Data, descending: bool, key: impl Fn(u64) -> u64) -> Vec<usize> {
    Data::of(DType::U64, data.items.iter().map(|item| key(item.bits()).into())).order(descending)
}

#[apply(every_device)]
fn a_comparison_sort_is_stable_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for (form, value) in [(Form::Keys, None), (Form::PairsInto(DType::U32), Some(DType::U32))] {
        for (len, divisor) in
            edge_lens(&device, "merge sort", DType::U32, value).into_iter().zip(2..)
        {
            let data = noise(DType::U32, len, 1);
            let order = order_by(&data, false, |key| key % u64::from(divisor));
            check(&stream, &Sort::new().by(&by_residue(divisor)), form, &data, &order);
        }
    }
}

#[apply(every_device)]
fn every_form_reverses_a_comparator_within_segments_and_a_device_length(device: Device) {
    let stream = device.stream().unwrap();
    let data = noise(DType::U32, 1000, 2);
    let (sort, order) = (sort_for(true).by(&by_residue(10)), order_by(&data, true, |key| key % 10));
    let offsets = stream.upload(&[10u32, 50, 600]).unwrap();
    let segmented = sort.clone().segments(Segments::offsets(&offsets));
    for form in FORMS {
        let wanted = Wanted::within(&order, std::slice::from_ref(&(0..777)));
        check_wanted(&stream, &sort, form, &data, &Wanted { device_len: Some(777), ..wanted });
        check_wanted(&stream, &segmented, form, &data, &Wanted::within(&order, &[10..50, 50..600]));
    }
}

#[apply(every_device)]
fn structs_sort_and_merge(device: Device) {
    let stream = device.stream().unwrap();
    for (key, value) in [(Triple::DTYPE, Entry::DTYPE), (Widest::DTYPE, Widest::DTYPE)] {
        let data = noise(key, most_few_items(&device) + 5, 3);
        let order = order_by(&data, false, |key| key % 256);
        check(&stream, &Sort::new().by(&by_first_byte()), Form::Pairs(value), &data, &order);

        let (a, b) = order.iter().partition::<Vec<usize>, _>(|&&index| index < 700);
        let values = noise(value, data.len(), 4);
        let sides = [data.gather(&a), values.gather(&a), data.gather(&b), values.gather(&b)];
        let [a_keys, a_values, b_keys, b_values] = sides.map(|side| side.upload(&stream));
        let merge = Merge::new().by(&by_first_byte());
        let merged = merge.run_pairs(a_keys, a_values, b_keys, b_values).unwrap();
        data.gather(&order).assert_in(merged.0, "the merged keys");
        values.gather(&order).assert_in(merged.1, "the merged values");
    }
}

#[apply(every_device)]
fn a_merge_takes_a_reversed_comparator_and_128_bit_keys(device: Device) {
    let stream = device.stream().unwrap();
    let (a, b) = (stream.upload(&[19u32, 5, 21]).unwrap(), stream.upload(&[7u32, 15]).unwrap());
    let merged = Merge::new().descending().by(&by_residue(10)).run(a, b).unwrap();
    assert_eq!(merged.to_vec().unwrap(), [19, 7, 5, 15, 21]);
    let (a, b) = (stream.upload(&[-1i128, 1 << 70]).unwrap(), stream.upload(&[3i128]).unwrap());
    assert_eq!(prims::merge(a, b).unwrap().to_vec().unwrap(), [-1, 3, 1 << 70]);
}

#[apply(every_device)]
fn the_widest_structs_fit_every_algorithm_over_segments(device: Device) {
    let stream = device.stream().unwrap();
    let data = noise(Widest::DTYPE, 2000, 7);
    let (items, rows) = (data.upload(&stream), Segments::Rows(1000));
    let sort = Sort::new().by(&by_first_byte()).segments(rows);
    let order = order_by(&data, false, |key| key % 256);
    let wanted = Wanted::within(&order, &[0..1000, 1000..2000]);
    check_wanted(&stream, &sort, Form::Pairs(Widest::DTYPE), &data, &wanted);

    let zero = Dyn::from_bits(Widest::DTYPE, 0);
    // SAFETY: it reads only its operands.
    let last = unsafe { op::Operator::<Dyn>::new("b.words[0] == 0 ? a : b", zero) };
    let totals = prims::Reduce::new(&last).segments(rows).run(&items).unwrap();
    data.gather(&[999, 1999]).assert_in(totals, "the totals");
    data.assert_in(Scan::inclusive(&last).segments(rows).run(&items).unwrap(), "the scan");

    let ones = stream.upload(&[1u32; 2000]).unwrap();
    data.assert_in(prims::repeat_interleave(&items, &ones, 2000).unwrap(), "the repetitions");
    let (_, top) = prims::TopK::largest(2).segments(rows).run_pairs(&ones, &items).unwrap();
    data.gather(&[0, 1, 1000, 1001]).assert_in(top, "the top values");
}

#[apply(every_device)]
fn a_wrong_comparator_is_refused_and_nothing_changes(device: Device) {
    let stream = device.stream().unwrap();
    let mut keys = stream.upload(&[2i32, 1]).unwrap();
    assert_fails!(Sort::new().by(&by_residue(2)).run_in_place(&mut keys), Error::Type { .. });
    assert_fails!(Merge::new().by(&by_residue(2)).run(&keys, &keys), Error::Type { .. });
    let misspelt = Sort::new().by(&comparator::<i32>("a < c"));
    assert_fails!(misspelt.clone().bits(0..3).run_in_place(&mut keys), Error::Invalid(_));
    assert_fails!(misspelt.run_in_place(&mut keys), Error::Compile { log, .. } if log.contains("your comparator"));
    assert_eq!(keys.to_vec().unwrap(), [2, 1]);
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn comparison_sort(device: Device) {
        let stream = device.stream().unwrap();
        let data = noise(DType::U32, most_few_items(&device) + 20_000, 5);
        let order = order_by(&data, false, |key| key % 1000);
        check(&stream, &Sort::new().by(&by_residue(1000)), Form::Keys, &data, &order);

        let data = noise(Triple::DTYPE, 2000, 6);
        let (sort, order) =
            (Sort::new().by(&by_first_byte()), order_by(&data, false, |key| key % 256));
        check(&stream, &sort, Form::Pairs(Entry::DTYPE), &data, &order);
    }
}
