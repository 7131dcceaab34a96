//! Sorting by several fields, by 128 bits, and with values of any size.

use std::mem::offset_of;

use warpwave::prims::Segments;

use crate::support::sorting::*;
use crate::support::*;

/// 80 bits, of which the score lies in both words.
const FIELDS: [(usize, DType); 3] = [
    (offset_of!(Entry, score), DType::F32),
    (offset_of!(Entry, group), DType::I16),
    (offset_of!(Entry, id), DType::U32),
];

/// Entries with ties in every field, and their order by `FIELDS`.
fn entries(len: usize, descending: bool) -> (Data, Vec<usize>) {
    let mut random = fastrand::Rng::with_seed(1);
    let scores = [f32::NAN, -f32::NAN, 0.0, -0.0, -1.5, 1.0, 1.000_001, f32::INFINITY];
    let entry = |tag| Entry {
        score: random.choice(scores).unwrap(),
        group: random.i16(-2..2),
        tag: tag as u16,
        id: random.u32(..4) << 30,
    };
    let entries: Vec<_> = (0..len).map(entry).collect();
    let key = |Entry { score, group, id, .. }| {
        (score.is_nan(), if score.is_nan() { 0.0 } else { score }, group, id)
    };
    let order = order_by(&entries, descending, key);
    (Data::of(Entry::DTYPE, entries.into_iter().map(Dyn::from)), order)
}

fn order_by<T: Copy, K: PartialOrd>(
    items: &[T],
    descending: bool,
    key: impl Fn(T) -> K,
) -> Vec<usize> {
    let mut order: Vec<_> = (0..items.len()).collect();
    order.sort_by(|&a, &b| {
        let ordering = key(items[a]).partial_cmp(&key(items[b])).unwrap();
        if descending { ordering.reverse() } else { ordering }
    });
    order
}

#[apply(every_device)]
fn every_form_sorts_structs_by_their_fields(device: Device) {
    let stream = device.stream().unwrap();
    for (form, descending) in FORMS.into_iter().zip([false, true].into_iter().cycle()) {
        let (data, order) = entries(1100, descending);
        let sort = sort_for(descending).fields(FIELDS);
        check(&stream, &sort, form, &data, &order);
        let wanted = Wanted::within(&order, std::slice::from_ref(&(0..333)));
        check_wanted(&stream, &sort, form, &data, &Wanted { device_len: Some(333), ..wanted });
    }
}

#[apply(every_device)]
fn segments_sort_by_fields(device: Device) {
    let stream = device.stream().unwrap();
    let end = merge_sort_tile(&device, Entry::DTYPE, None) + 100;
    let (data, order) = entries(end + 3, true);
    let offsets = stream.upload(&[2, 30, end as u64]).unwrap();
    let sort = sort_for(true).fields(FIELDS).segments(Segments::offsets(&offsets));
    check_wanted(&stream, &sort, Form::Keys, &data, &Wanted::within(&order, &[2..30, 30..end]));
}

#[apply(every_device)]
fn integers_of_128_bits_sort_on_any_bit_range(device: Device) {
    let stream = device.stream().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let items: Vec<_> = (0..600).map(|_| random.i128(..) >> random.u32(..128)).collect();
    let signed = Data::of(DType::I128, items.iter().map(|&item| item.into()));
    let unsigned = Data::of(DType::U128, items.iter().map(|&item| item.cast_unsigned().into()));
    check(&stream, &Sort::new(), Form::Keys, &signed, &order_by(&items, false, |item| item));
    let order = order_by(&items, true, i128::cast_unsigned);
    check(&stream, &sort_for(true), Form::Argsort(DType::U64), &unsigned, &order);

    for bits in [0..0, 128..128, 3..64, 60..70, 64..66, 120..128] {
        let below_end = u128::MAX.unbounded_shr(128 - bits.end);
        let field =
            |item: i128| ((item.cast_unsigned() ^ 1 << 127) & below_end).unbounded_shr(bits.start);
        let (order, sort) = (order_by(&items, false, field), Sort::new().bits(bits.clone()));
        check(&stream, &sort, Form::KeysInto, &signed, &order);
        let wanted = Wanted::within(&order, &[0..300, 300..600]);
        check_wanted(&stream, &sort.segments(Segments::Rows(300)), Form::Keys, &signed, &wanted);
    }
}

#[apply(every_device)]
fn numbers_sort_with_structs_as_values(device: Device) {
    let stream = device.stream().unwrap();
    let data = Data::new(DType::F32, most_few_items(&device) + 1, Pattern::Wild, 3);
    for form in [Form::Pairs(Entry::DTYPE), Form::PairsInto(DType::U128)] {
        check(&stream, &sort_for(true), form, &data, &data.order(true));
    }
    let order = data.order(true);
    let wanted = Wanted::within(&order, std::slice::from_ref(&(0..333)));
    let wanted = Wanted { device_len: Some(333), ..wanted };
    check_wanted(&stream, &sort_for(true), Form::Pairs(Entry::DTYPE), &data, &wanted);
}

#[apply(every_device)]
fn false_comes_before_true_and_all_true_bytes_tie(device: Device) {
    let stream = device.stream().unwrap();
    let keys = stream.upload_bytes(DType::Bool, &[128, 0, 1, 0, 2]).unwrap();
    for (descending, wanted) in [(false, [1, 3, 0, 2, 4]), (true, [0, 2, 4, 1, 3])] {
        let by_row = sort_for(descending).segments(Segments::Rows(5));
        for sort in [sort_for(descending), by_row.clone(), by_row.fields([(0, DType::Bool)])] {
            assert_eq!(sort.argsort(&keys).unwrap().to_vec().unwrap(), wanted, "{sort:?}");
        }
    }
}

#[apply(every_device)]
fn a_graph_sorts_new_wide_keys(device: Device) {
    let stream = device.stream().unwrap();
    let mut keys = stream.zeros::<i128>(3).unwrap();
    let (graph, ()) = stream.capture(|| prims::sort(&mut keys)).unwrap();
    for mut items in [[1 << 64, 5, -1], [7, i128::MIN, 6]] {
        keys.as_slice_mut().upload(&items).unwrap();
        graph.launch().unwrap();
        items.sort_unstable();
        assert_eq!(keys.to_vec().unwrap(), items);
    }
}

#[apply(every_device)]
fn bad_fields_are_refused(device: Device) {
    let mut keys = device.stream().unwrap().zeros::<Entry>(2).unwrap();
    assert_fails!(prims::sort(&mut keys), Error::Type { .. });
    assert_fails!(Sort::new().fields([]).run_in_place(&mut keys), Error::Invalid(_));
    for field in [(12, DType::U8), (2, DType::U32), (0, DType::U64), (usize::MAX, DType::U8)] {
        assert_fails!(Sort::new().fields([field]).run_in_place(&mut keys), Error::Invalid(_));
    }
    assert_fails!(
        Sort::new().fields(FIELDS).bits(0..8).run_in_place(&mut keys),
        Error::Type { .. }
    );
    let integers = Sort::new().fields([FIELDS[1], FIELDS[2]]);
    assert_fails!(integers.bits(0..49).run_in_place(&mut keys), Error::Invalid(_));
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn sort_by_fields(device: Device) {
        let ((data, order), sort) = (entries(2500, false), Sort::new().fields(FIELDS));
        check(&device.stream().unwrap(), &sort, Form::KeysAndIndices(DType::U32), &data, &order);
    }

    #[apply(every_device)]
    fn sort_with_structs_as_values(device: Device) {
        let data = Data::new(DType::F32, most_few_items(&device) + 1, Pattern::Wild, 3);
        let (stream, form) = (device.stream().unwrap(), Form::Pairs(Entry::DTYPE));
        check(&stream, &sort_for(true), form, &data, &data.order(true));
    }
}
