use crate::support::sorting::{FORMS, Form, check, sort_for};
use crate::support::*;

fn check_all_bits(stream: &Stream, form: Form, data: &Data, descending: bool) {
    check(stream, &sort_for(descending), form, data, &data.order(descending));
}

#[apply(every_device)]
fn keys_of_every_type_in_both_directions(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in NUMBERS {
        let data = Data::new(dtype, len_of_tiles(&device, "sort", dtype, 1), Pattern::Wild, 1);
        check_all_bits(&stream, Form::Keys, &data, false);
        check_all_bits(&stream, Form::KeysInto, &data, true);
    }
}

#[apply(every_device)]
fn keys_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::I8, DType::F16, DType::U32, DType::F64] {
        for (len, seed) in edge_lens(&device, "sort", dtype, None).into_iter().zip(0..) {
            let data = Data::new(dtype, len, Pattern::Wild, seed);
            check_all_bits(&stream, Form::Keys, &data, seed % 2 == 1);
        }
    }
}

#[apply(every_device)]
fn pairs_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for (key, value) in [(DType::F32, DType::U32), (DType::I16, DType::U64)] {
        for (len, seed) in edge_lens(&device, "sort", key, Some(value)).into_iter().zip(0..) {
            let data = Data::new(key, len, Pattern::Wild, seed);
            check_all_bits(&stream, Form::PairsInto(value), &data, seed % 2 == 1);
        }
    }
}

#[apply(every_device)]
fn pairs_of_every_size_are_stable(device: Device) {
    let stream = device.stream().unwrap();
    for key in [DType::U8, DType::BF16, DType::I32, DType::U64] {
        let data = Data::new(key, len_of_tiles(&device, "sort", key, 1), Pattern::Small, 2);
        for value in [DType::Bool, DType::F16, DType::U32, DType::F64] {
            check_all_bits(&stream, Form::Pairs(value), &data, value.bits() == 16);
        }
    }
}

#[apply(every_device)]
fn any_data_sorts_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    let kinds = (0..NUMBERS.len(), 0..FORMS.len(), any::<bool>());
    let cases = (kinds, 0..30_000usize, Pattern::any(), any::<u64>());
    for_all(cases, |((dtype, form, descending), len, pattern, seed)| {
        let data = Data::new(NUMBERS[dtype], len, pattern, seed);
        check_all_bits(&stream, FORMS[form], &data, descending);
    });
}

#[apply(every_device)]
fn the_look_back_spans_many_tiles(device: Device) {
    let stream = device.stream().unwrap();
    for pattern in [Pattern::Wild, Pattern::Equal] {
        let data = Data::new(DType::U16, len_of_tiles(&device, "sort", DType::U16, 23), pattern, 3);
        check_all_bits(&stream, Form::KeysAndIndices(DType::I64), &data, false);
    }
}

#[apply(every_device)]
fn every_form_sorts_on_a_bit_range_with_any_number_of_passes(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, descending) in [(DType::U32, false), (DType::I32, true)] {
        let data = Data::new(dtype, 700, Pattern::Wild, 4);
        let sign = if dtype == DType::I32 { 1 << 31 } else { 0 };
        for bits in [0..0, 32..32, 5..6, 3..11, 3..12, 9..32, 1..31] {
            let field = |item: &Dyn| ((item.bits() ^ sign) % (1 << bits.end)) >> bits.start;
            let fields = Data::of(DType::U64, data.items.iter().map(|item| field(item).into()));
            let (sort, order) = (sort_for(descending).bits(bits), fields.order(descending));
            FORMS.into_iter().for_each(|form| check(&stream, &sort, form, &data, &order));
        }
    }
}

#[apply(every_device)]
fn negative_nans_come_last_at_any_length(device: Device) {
    let stream = device.stream().unwrap();
    for len in [20, 200] {
        let nan = |payload: u32| f32::from_bits(0xFFC0_0006 - payload);
        let items: Vec<_> = (0..len).map(|i| if i < 6 { nan(i) } else { i as f32 }).collect();
        let mut keys = stream.upload(&items).unwrap();
        prims::sort(&mut keys).unwrap();
        let wanted = [&items[6..], &items[..6]].concat();
        assert_eq!(keys.to_bytes().unwrap(), bytemuck::cast_slice::<f32, u8>(&wanted));
    }
}

#[apply(every_device)]
fn the_two_zeros_tie(device: Device) {
    let stream = device.stream().unwrap();
    for zeros in [[0.0f32, -0.0], [-0.0, 0.0]] {
        let order = prims::argsort(stream.upload(&zeros).unwrap()).unwrap();
        assert_eq!(order.to_vec().unwrap(), [0, 1]);
    }
}

#[apply(every_device)]
fn bad_operands_are_refused_and_nothing_changes(device: Device) {
    let stream = device.stream().unwrap();
    let mut keys = stream.upload(&[2u16, 1]).unwrap();
    let mut floats = stream.upload(&[1f32, 0.0]).unwrap();
    let mut three = stream.zeros::<u16>(3).unwrap();
    let backwards = std::ops::Range { start: 5, end: 4 };
    assert_fails!(Sort::new().bits(0..17).run_in_place(&mut keys), Error::Invalid(_));
    assert_fails!(Sort::new().bits(backwards).run_in_place(&mut keys), Error::Invalid(_));
    assert_fails!(Sort::new().bits(0..8).run_in_place(&mut floats), Error::Type { .. });
    assert_fails!(Sort::new().run_pairs_in_place(&mut keys, &mut three), Error::Length { .. });
    assert_fails!(Sort::new().run_into(&keys, &mut three), Error::Length { .. });
    assert_fails!(Sort::new().argsort_into(&keys, &mut floats), Error::Type { .. });
    let untyped = (keys.as_slice().erase(), floats.as_slice_mut().erase());
    assert_fails!(Sort::new().run_into(untyped.0, untyped.1), Error::Type { .. });
    assert_eq!((keys.to_vec().unwrap(), floats.to_vec().unwrap()), (vec![2, 1], vec![1.0, 0.0]));
}
