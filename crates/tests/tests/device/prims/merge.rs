use crate::support::*;

fn merge_for(descending: bool) -> Merge {
    if descending { Merge::new().descending() } else { Merge::new() }
}

/// A stable merge is a stable sort of one side after the other.
fn check(stream: &Stream, [a, b]: [Data; 2], value: Option<DType>, descending: bool) {
    let context = format!("{} + {} x {}, {value:?}, {descending}", a.len(), b.len(), a.dtype);
    let (a, b) = (a.sorted(descending), b.sorted(descending));
    let (all, merge) = (a.then(&b), merge_for(descending));
    let order = all.order(descending);
    let (a_keys, b_keys) = (a.upload(stream), b.upload(stream));

    let Some(value) = value else {
        return all.gather(&order).assert_in(merge.run(&a_keys, &b_keys).unwrap(), &context);
    };
    let [a_values, b_values] =
        [(&a, 1), (&b, 2)].map(|(side, seed)| Data::new(value, side.len(), Pattern::Wild, seed));
    let (keys, values) = merge
        .run_pairs(&a_keys, a_values.upload(stream), &b_keys, b_values.upload(stream))
        .unwrap();
    all.gather(&order).assert_in(&keys, &context);
    a_values.then(&b_values).gather(&order).assert_in(&values, &context);
}

fn check_tile_edges(device: &Device, dtype: DType, value: Option<DType>, pattern: Pattern) {
    let stream = device.stream().unwrap();
    for (len, seed) in edge_lens(device, "merge", dtype, value).into_iter().zip(0..) {
        let a_len = [len / 2, 0, len / 7, len, len - len / 9][seed % 5];
        let sides =
            [(a_len, 1), (len - a_len, 2)].map(|(n, seed)| Data::new(dtype, n, pattern, seed));
        check(&stream, sides, value, seed % 2 == 1);
    }
}

#[apply(every_device)]
fn keys_of_every_type_around_tile_edges(device: Device) {
    NUMBERS.into_iter().for_each(|dtype| check_tile_edges(&device, dtype, None, Pattern::Wild));
}

#[apply(every_device)]
fn pairs_of_every_size_are_stable_around_tile_edges(device: Device) {
    for key in [DType::I8, DType::F16, DType::F32, DType::U64] {
        for value in [DType::U8, DType::BF16, DType::I32, DType::F64] {
            check_tile_edges(&device, key, Some(value), Pattern::Small);
        }
    }
}

#[apply(every_device)]
fn any_sides_merge_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    let side = || (0..30_000usize, Pattern::any(), any::<u64>());
    for_all((0..NUMBERS.len(), [side(), side()], any::<bool>()), |(dtype, sides, descending)| {
        let sides = sides.map(|(len, pattern, seed)| Data::new(NUMBERS[dtype], len, pattern, seed));
        check(&stream, sides, Some(DType::U32), descending);
    });
}

#[apply(every_device)]
fn bad_operands_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let (two, one) = (stream.upload(&[1u32, 2]).unwrap(), stream.upload(&[3u32]).unwrap());
    let mut four = stream.zeros::<u32>(4).unwrap();
    let merge = Merge::new();
    assert_fails!(merge.run_into(&two, &one, &mut four), Error::Length { expected: 3, .. });
    assert_fails!(merge.run_pairs(&two, &one, &one, &two), Error::Length { expected: 2, .. });
    let floats = stream.upload(&[1f32]).unwrap();
    assert_fails!(merge.run(two.erase(), floats.erase()), Error::Type { .. });
}
