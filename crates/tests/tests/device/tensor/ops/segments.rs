use warpwave::tensor::ops::Reduction;

use super::sample::*;

/// Too long a row for the kernels of small tensors.
const LONG: usize = 2100;

fn any_offsets(stream: &Stream, rng: &mut Rng, len: usize) -> (Vec<usize>, Sample) {
    let mut offsets: Vec<_> = (0..rng.usize(1..8)).map(|_| rng.usize(..=len)).collect();
    offsets.sort_unstable();
    let sample = Sample::strewn(stream, rng, &[offsets.len()], &indices(&offsets));
    (offsets, sample)
}

#[apply(every_device)]
fn segments_are_sorted_where_they_lie(device: Device) {
    for_seeds(&device, 12, |stream, rng| {
        let (len, descending) = (rng.choice([0, 150, 450, LONG, LONG]).unwrap(), rng.bool());
        let x = Sample::random(stream, rng, DType::F32, &[len], Pattern::Wild);
        let (edges, offsets) = any_offsets(stream, rng, len);
        let mut order: Vec<_> = (0..len).collect();
        for edges in edges.windows(2) {
            let part = &mut order[edges[0]..edges[1]];
            let within = x.elements.gather(part).order(descending);
            part.iter_mut().zip(within).for_each(|(index, own)| *index = edges[0] + own);
        }
        let (values, places) =
            ops::segmented_sort(&x.view(), &offsets.view(), descending, stream).unwrap();
        assert_result(&values, &[len], &x.elements.gather(&order), &x);
        assert_result(&places, &[len], &indices(&order), &x);
    });
}

fn reduced(name: &str, terms: &[f64], initial: Option<f64>) -> f64 {
    let fold =
        |start, op: fn(f64, f64) -> f64| terms.iter().copied().fold(initial.unwrap_or(start), op);
    match name {
        "mean" if terms.is_empty() => initial.unwrap_or(f64::NAN),
        "mean" => fold(0.0, |a, b| a + b) / terms.len() as f64,
        "sum" => fold(0.0, |a, b| a + b),
        "prod" => fold(1.0, |a, b| a * b),
        "min" => fold(f64::INFINITY, f64::min),
        _ => fold(f64::NEG_INFINITY, f64::max),
    }
}

#[apply(every_device)]
fn segments_of_the_first_dimension_are_reduced(device: Device) {
    for_seeds(&device, 40, |stream, rng| {
        let mut sizes = any_sizes(rng);
        sizes.truncate(2);
        // Half of the tensors are not small. Their products would overflow.
        let is_long = rng.bool();
        sizes.iter_mut().filter(|_| is_long).for_each(|size| *size = (*size).min(2));
        sizes.insert(0, if is_long { LONG } else { rng.usize(..12) });
        let x = Sample::random(stream, rng, DType::F32, &sizes, Pattern::Small);
        let (edges, offsets) = any_offsets(stream, rng, sizes[0]);
        let name = ["sum", "mean", "min", "max", "prod"][rng.usize(..5 - usize::from(is_long))];
        let initial = rng.bool().then_some(1.5);

        let reduce_row = |group: &Vec<usize>| {
            let terms: Vec<_> = group.iter().map(|&at| to_f64(x.elements.items[at])).collect();
            let all = edges.windows(2).map(|at| reduced(name, &terms[at[0]..at[1]], initial));
            numbers(DType::F32, &all.collect::<Vec<_>>())
        };
        let rows: Vec<_> = x.groups(&[0]).iter().map(reduce_row).collect();
        sizes[0] = edges.len() - 1;
        let reduction = name.parse().unwrap();
        let found = ops::segment_reduce(&x.view(), reduction, &offsets.view(), initial, stream);
        assert_computed(&found.unwrap(), &sizes, &from_rows(DType::F32, &sizes, 0, &rows), &x);
    });
}

#[apply(every_device)]
fn an_offset_past_the_end_does_not_reach_the_next_column(device: Device) {
    let stream = device.stream().unwrap();
    for len in [2, LONG] {
        let x = Sample::dense(&stream, DType::F32, &[len, 2], &[1.0, 2.0].repeat(len));
        let offsets = Sample::dense(&stream, DType::I64, &[3], &[0.0, 1.0, len as f64 + 1.0]);
        let sums = ops::segment_reduce(&x.view(), Reduction::Sum, &offsets.view(), None, &stream);
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(sums.unwrap().to_vec::<f32>().unwrap(), [1.0, 2.0, 0.0, 0.0]);
    }
}

#[apply(every_device)]
fn each_entry_of_a_batch_has_its_own_lengths(device: Device) {
    let stream = device.stream().unwrap();
    let values: Vec<_> = (0..12).map(f64::from).collect();
    let x = Sample::dense(&stream, DType::F32, &[2, 3, 2], &values);
    let lengths = Sample::dense(&stream, DType::I64, &[2, 2], &[1.0, 2.0, 3.0, 0.0]);
    let offsets = ops::offsets_from_lengths(&lengths.view(), Some(3), &stream).unwrap();
    assert_eq!(offsets.to_vec::<i64>().unwrap(), [0, 1, 3, 0, 3, 3]);
    let sums = ops::segment_reduce(&x.view(), Reduction::Sum, &offsets.view(), None, &stream);
    let wanted = numbers(DType::F32, &[0.0, 1.0, 6.0, 8.0, 24.0, 27.0, 0.0, 0.0]);
    assert_result(&sums.unwrap(), &[2, 2, 2], &wanted, &x);

    ops::offsets_from_lengths(&lengths.view(), Some(4), &stream).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(_));
}

#[apply(every_device)]
fn a_bad_segment_is_not_sorted(device: Device) {
    let stream = device.stream().unwrap();
    let x = Sample::dense(&stream, DType::F32, &[4], &[4.0, 3.0, 2.0, 1.0]);
    for bad in [-1.0, 1.0, 5.0] {
        let offsets = Sample::dense(&stream, DType::I32, &[3], &[0.0, 2.0, bad]);
        let (_, order) = ops::segmented_sort(&x.view(), &offsets.view(), false, &stream).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(order.to_vec::<i64>().unwrap(), [1, 0, 2, 3]);
    }
}

#[test]
fn narrow_integers_wrap_and_start_from_their_limits() {
    let stream = shared("emu:wave32").stream().unwrap();
    let x = Sample::dense(&stream, DType::I8, &[2], &[100.0, 101.0]);
    let offsets = Sample::dense(&stream, DType::U32, &[3], &[0.0, 2.0, 2.0]);
    for (name, wanted) in [("sum", [-55, 0]), ("min", [100, 127]), ("max", [101, -128])] {
        let reduction = name.parse().unwrap();
        let found = ops::segment_reduce(&x.view(), reduction, &offsets.view(), None, &stream);
        assert_eq!(found.unwrap().to_vec::<i8>().unwrap(), wanted, "{name}");
    }
}

#[test]
fn a_mean_of_half_floats_is_rounded_once() {
    let stream = shared("emu:wave32").stream().unwrap();
    for len in [2, LONG] {
        let x = Sample::dense(&stream, DType::F16, &[len], &vec![60_000.0; len]);
        let offsets = Sample::dense(&stream, DType::U32, &[2], &[0.0, 2.0]);
        let mean = ops::segment_reduce(&x.view(), Reduction::Mean, &offsets.view(), None, &stream);
        assert_result(&mean.unwrap(), &[1], &numbers(DType::F16, &[60_000.0]), &x);
    }
}
