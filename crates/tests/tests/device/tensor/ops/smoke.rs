//! A small run of the calls' own kernels, over full and partial tiles, for the GPU's sanitizers.

use warpwave::tensor::ops::Reduction;

use super::sample::*;

#[apply(every_device)]
fn copies_and_bins(device: Device) {
    let stream = device.stream().unwrap();
    let storage = Data::new(DType::F32, 70 * 130, Pattern::Rising, 0);
    for strides in [[1, 70], [129, 1]] {
        let desc = TensorDesc::strided(DType::F32, &[70, 130], &strides, 0).unwrap();
        let x = Sample::of(&stream, &storage, desc);
        let copy = ops::contiguous(&x.view(), None, &stream).unwrap();
        assert_result(&copy, x.sizes(), &x.elements, &x);
    }
    let x = Sample::of(&stream, &storage, TensorDesc::row_major(DType::F32, &[9100]).unwrap());
    // One block counts the first, and several the others.
    for (repeats, bins) in [(1, 2), (3, 2), (3, 9100)] {
        let view = x.view().with_desc(x.desc.broadcast(&[repeats, 9100]).unwrap()).unwrap();
        let counts = ops::histc(&view, bins, -0.5, 9099.5, &stream).unwrap();
        assert_eq!(counts.to_vec::<f32>().unwrap(), vec![(repeats * 9100 / bins) as f32; bins]);
    }
}

#[apply(every_device)]
fn small_tensors(device: Device) {
    let stream = device.stream().unwrap();
    let of = |value: fn(f64) -> f64| (0..300).map(|at| value(at.into())).collect::<Vec<_>>();
    let offsets = Sample::dense(&stream, DType::I64, &[3], &[0.0, 0.0, 300.0]);
    let x = Sample::dense(&stream, DType::F32, &[300], &of(|at| at));
    let (sorted, _) = ops::segmented_sort(&x.view(), &offsets.view(), true, &stream).unwrap();
    assert_result(&sorted, &[300], &numbers(DType::F32, &of(|at| 299.0 - at)), &x);
    let sums = ops::segment_reduce(&x.view(), Reduction::Sum, &offsets.view(), None, &stream);
    assert_eq!(sums.unwrap().to_vec::<f32>().unwrap(), [0.0, 44_850.0]);
    let place = ops::searchsorted_value(&x.view(), 7.5f32.into(), Default::default(), &stream);
    assert_eq!(place.unwrap().to_vec::<i64>().unwrap(), [8]);
    let ends = ops::offsets_from_lengths(&offsets.view(), Some(300), &stream).unwrap();
    assert_eq!(ends.to_vec::<i64>().unwrap(), [0, 0, 0, 300]);
    let ones = Sample::dense(&stream, DType::F32, &[100, 3], &of(|_| 1.0));
    let sums = ops::cumsum(&ones.view(), 0, None, &stream).unwrap();
    assert_result(&sums, &[100, 3], &numbers(DType::F32, &of(|at| (at / 3.0).floor() + 1.0)), &x);
}
