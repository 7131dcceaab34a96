use warpwave::tensor::ops::SearchSorted;

use super::sample::*;

#[apply(every_device)]
fn values_are_placed_in_their_rows(device: Device) {
    for_seeds(&device, 30, |stream, rng| {
        let (sizes, right, out_int32) = (any_sizes(rng), rng.bool(), rng.bool());
        let pattern = rng.choice([Pattern::Wild, Pattern::Small]).unwrap();
        let values = Sample::random(stream, rng, DType::F32, &sizes, pattern);
        let last = if rng.bool() { 0 } else { sizes.len().saturating_sub(1) };
        let own_sizes = [&sizes[..last], &[rng.usize(..12)]].concat();
        let unsorted = Sample::random(stream, rng, DType::F32, &own_sizes, pattern);
        let rows = unsorted.groups(&[last]).into_iter().map(|row| unsorted.elements.gather(&row));
        let rows: Vec<_> = rows.collect();

        let place = |(at, &value): (usize, &Dyn)| {
            let row = &rows[if last == 0 { 0 } else { at / sizes[last] }];
            let orders = row.items.iter().map(|&item| number(item).nan_last_cmp(number(value)));
            orders.filter(|order| order.is_lt() || right && order.is_eq()).count()
        };
        let places: Vec<_> = values.elements.items.iter().enumerate().map(place).collect();
        let wanted = Data::indices(if out_int32 { DType::I32 } else { DType::I64 }, &places);

        let mut of_rows = |dtype, each: fn(&Data) -> Data| {
            let rows: Vec<_> = rows.iter().map(each).collect();
            Sample::strewn(stream, rng, &own_sizes, &from_rows(dtype, &own_sizes, last, &rows))
        };
        let sorted = of_rows(DType::F32, |row| row.sorted(false));
        let sorter = of_rows(DType::I64, |row| indices(&row.order(false)));
        for (sequence, sorter) in [(&sorted, None), (&unsorted, Some(sorter.view()))] {
            let options = SearchSorted::new().right(right).out_int32(out_int32).sorter(sorter);
            let found = ops::searchsorted(&sequence.view(), &values.view(), options, stream);
            assert_result(&found.unwrap(), &sizes, &wanted, sequence);
        }
    });
}

#[apply(every_device)]
fn a_value_on_the_host_is_placed_like_one_on_the_device(device: Device) {
    for_seeds(&device, 30, |stream, rng| {
        let (len, right) = (rng.usize(..40), rng.bool());
        let pattern = rng.choice([Pattern::Wild, Pattern::Small]).unwrap();
        let items = Sample::random(stream, rng, DType::F32, &[len + 1], pattern).elements;
        let row = items.gather(&(0..len).collect::<Vec<_>>());
        let value = items.items[rng.usize(..=len)];
        let orders = row.items.iter().map(|&item| number(item).nan_last_cmp(number(value)));
        let place = orders.filter(|order| order.is_lt() || right && order.is_eq()).count();

        let sorted = Sample::strewn(stream, rng, &[len], &row.sorted(false));
        let unsorted = Sample::strewn(stream, rng, &[len], &row);
        let sorter = Sample::strewn(stream, rng, &[len], &indices(&row.order(false)));
        for (sequence, sorter) in [(&sorted, None), (&unsorted, Some(sorter.view()))] {
            let options = SearchSorted::new().right(right).sorter(sorter);
            let found = ops::searchsorted_value(&sequence.view(), value, options, stream);
            assert_result(&found.unwrap(), &[], &indices(&[place]), sequence);
        }
    });
}

#[test]
fn a_scalar_promotes_only_to_a_higher_kind() {
    let stream = shared("emu:wave32").stream().unwrap();
    let place = |dtype, sequence: &[f64], sizes: &[usize], of_value, value| {
        let sequence = Sample::dense(&stream, dtype, &[2], sequence);
        let value = Sample::dense(&stream, of_value, sizes, &[value]);
        let found = ops::searchsorted(&sequence.view(), &value.view(), Default::default(), &stream);
        found.unwrap().to_vec::<i64>().unwrap()[0]
    };
    // As an `f32`, the value equals the first element.
    assert_eq!(place(DType::F32, &[1.0, 2.0], &[], DType::F64, 1.0 + 1e-12), 0);
    assert_eq!(place(DType::F32, &[1.0, 2.0], &[1], DType::F64, 1.0 + 1e-12), 1);
    assert_eq!(place(DType::I64, &[1.0, 2.0], &[], DType::F32, 1.5), 1);
}

#[apply(every_device)]
fn a_sorter_that_leaves_its_row_is_reported(device: Device) {
    let stream = device.stream().unwrap();
    let x = Sample::dense(&stream, DType::F32, &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    for indices in [[0.0, 2.0, 0.0, 1.0], [0.0, 1.0, -1.0, 1.0]] {
        let sorter = Sample::dense(&stream, DType::I64, &[2, 2], &indices);
        let options = SearchSorted::new().sorter(sorter.view());
        ops::searchsorted(&x.view(), &x.view(), options, &stream).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
    }
}
