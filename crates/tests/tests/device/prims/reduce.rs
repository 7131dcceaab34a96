use warpwave::prims::op::Op;

use super::fold::{self, OPS};
use crate::support::*;

fn check(stream: &Stream, data: &Data, op: Op) {
    let context = format!("{op:?} of {} x {}", data.len(), data.dtype);
    let input = data.upload(stream);
    let identity = fold::identity(data.dtype, op);
    let total = Data::of(data.dtype, fold::running(data, op, identity).pop());
    total.assert_computed_in(prims::reduce(&input, op).unwrap(), &context);

    let (value, index) = match op {
        op::Min => prims::argmin(&input).unwrap(),
        op::Max => prims::argmax(&input).unwrap(),
        _ => return,
    };
    let wins = |best: usize, at: usize| fold::beats(op, data.items[at], data.items[best]);
    let best = (0..data.len()).reduce(|best, at| if wins(best, at) { at } else { best });
    assert_eq!(index.read().unwrap(), best.map_or(u64::MAX, |at| at as u64), "{context}");
    assert_eq!(value.read().unwrap(), best.map_or(identity, |at| data.items[at]), "{context}");
}

#[apply(every_device)]
fn every_type_and_operator_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, op) in NUMBERS.into_iter().flat_map(|dtype| OPS.map(|op| (dtype, op))) {
        for (len, seed) in edge_lens(&device, "reduce", dtype, None).into_iter().zip(0..) {
            let pattern = if seed % 4 == 3 { Pattern::Wild } else { Pattern::Numbers };
            check(
                &stream,
                &Data::new(dtype, len, fold::exact_pattern(dtype, op, pattern), seed),
                op,
            );
        }
    }
}

#[apply(every_device)]
fn any_data_reduces_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    let cases = (0..NUMBERS.len(), 0..OPS.len(), 0..150_000usize, Pattern::any(), any::<u64>());
    for_all(cases, |(dtype, op, len, pattern, seed)| {
        let (dtype, op) = (NUMBERS[dtype], OPS[op]);
        check(&stream, &Data::new(dtype, len, fold::exact_pattern(dtype, op, pattern), seed), op);
    });
}

#[apply(every_device)]
fn the_least_of_ten_infinities_is_the_first(device: Device) {
    let items = device.stream().unwrap().upload(&[f32::INFINITY; 10]).unwrap();
    assert_eq!(prims::reduce(&items, op::Min).unwrap().read(), Ok(f32::INFINITY));
    let (value, index) = prims::argmin(&items).unwrap();
    assert_eq!((value.read(), index.read()), (Ok(f32::INFINITY), Ok(0)));
}

#[apply(every_device)]
fn half_floats_are_summed_as_f32(device: Device) {
    // A running f16 sum would stop at 2048, and a bf16 one at 256.
    let stream = device.stream().unwrap();
    let halves = stream.upload(&vec![f16::ONE; 40_000]).unwrap();
    assert_eq!(prims::reduce(&halves, op::Sum).unwrap().read(), Ok(f16::from_f32(40_000.0)));
    let brains = stream.upload(&vec![bf16::ONE; 40_000]).unwrap();
    assert_eq!(prims::reduce(&brains, op::Sum).unwrap().read(), Ok(bf16::from_f32(40_000.0)));
}

#[apply(every_device)]
fn an_index_has_the_callers_type(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[4i16, 9, -3, 9]).unwrap();
    let mut value = stream.scalar(0i16).unwrap();
    let mut indices = stream.upload(&[-7i32; 3]).unwrap();
    prims::argmax_into(&items, &mut value, indices.slice_mut(1..2).unwrap()).unwrap();
    assert_eq!((value.read().unwrap(), indices.to_vec().unwrap()), (9, vec![-7, 1, -7]));

    let mut float = stream.scalar(0f32).unwrap();
    assert_fails!(prims::argmin_into(&items, &mut value, &mut float), Error::Type { .. });
    assert_fails!(prims::argmin_into(&items, &mut value, &mut indices), Error::Length { .. });
}

#[apply(every_device)]
fn a_float_sum_has_the_same_bits_under_any_capacity(device: Device) {
    let stream = device.stream().unwrap();
    // The capacity fills the device with blocks, and the length only some of them.
    let tiles = 8 * device.info().multiprocessors as usize;
    let capacity = len_of_tiles(&device, "reduce", DType::F32, tiles);
    let mut random = fastrand::Rng::with_seed(7);
    let items: Vec<f32> = (0..capacity).map(|_| random.f32() - 0.5).collect();
    let items = stream.upload(&items).unwrap();
    for len in [capacity / 3, capacity / 10] {
        let on_device = stream.scalar(len as u64).unwrap();
        let sums = [items.slice(..len), items.as_slice().with_len(&on_device)]
            .map(|part| prims::reduce(part.unwrap(), op::Sum).unwrap().read().unwrap());
        assert_eq!(sums[0].to_bits(), sums[1].to_bits());
    }
}
