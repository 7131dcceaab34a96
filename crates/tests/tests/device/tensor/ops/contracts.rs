//! What all calls share: their errors, the source of their results, and capture.

use std::cell::RefCell;

use warpwave::tensor::Allocate;
use warpwave::tensor::ops::{Reduction, SearchSorted, Unique};

use super::sample::*;

/// One call of each kind whose results have a fixed size, on a matrix and its transpose.
fn fixed_size_calls(items: &Buffer, offsets: &TensorView<'_>) -> Result<Vec<Tensor>> {
    let (matrix, out) = (TensorView::row_major(items.as_slice(), &[30, 70])?, items.stream());
    let flat = matrix.with_desc(matrix.desc().reshape(&[2100])?)?;
    let (sorted, order) = ops::sort(&matrix, 0, false, out)?;
    let (ascending, _) = ops::sort(&flat, 0, false, out)?;
    let sorter = ops::argsort(&matrix, 1, false, out)?;
    let by_sorter = SearchSorted::new().sorter(sorter.view());
    Ok(vec![
        ops::topk(&matrix, 5, 0, true, out)?.1,
        ops::kthvalue(&matrix, 9, 1, false, out)?.1,
        ops::cumsum(&matrix, 0, None, out)?,
        ops::cumsum(&flat, 0, None, out)?,
        ops::sum(&matrix, &[0], false, None, out)?,
        ops::amax(&matrix, &[], false, out)?,
        ops::argmin(&matrix, Some(0), false, out)?,
        ops::searchsorted(&matrix, &sorted.view(), by_sorter, out)?,
        ops::histc(&matrix, 12, 0.0, 0.0, out)?,
        ops::merge(&ascending.view(), &ascending.view(), out)?,
        ops::segmented_sort(&flat, offsets, true, out)?.1,
        ops::segment_reduce(&matrix, Reduction::Mean, offsets, None, out)?,
        ops::flip(&matrix, &[1], out)?,
        order,
    ])
}

#[apply(every_device)]
fn replays_follow_new_data(device: Device) {
    let stream = device.stream().unwrap();
    let mut items = stream.zeros::<f32>(2100).unwrap().erase();
    let offsets = Sample::dense(&stream, DType::I64, &[3], &[0.0, 7.0, 30.0]);
    let (graph, replayed) = stream.capture(|| fixed_size_calls(&items, &offsets.view())).unwrap();
    for pattern in [Pattern::Small, Pattern::Falling] {
        let fresh = Data::new(DType::F32, 2100, pattern, 1).upload(&stream);
        items.as_slice_mut().copy_from(&fresh).unwrap();
        graph.launch().unwrap();
        for (at, direct) in fixed_size_calls(&fresh, &offsets.view()).unwrap().iter().enumerate() {
            Data::read(direct).assert_in(&replayed[at], &format!("result {at} of {pattern:?}"));
        }
    }
    let waiting = stream.capture(|| ops::unique(&offsets.view(), Unique::default(), &stream));
    assert_fails!(waiting, Error::Capturing { .. });
}

#[test]
fn a_dense_input_is_not_copied_and_a_call_waits_at_most_once() {
    let (device, probe) = crate::support::probe::Probe::open("wave32");
    let stream = device.stream().unwrap();
    let x = Sample::dense(&stream, DType::F32, &[1, 4, 50], &[1.0; 200]);
    let count = |name, call: &dyn Fn(&TensorView<'_>) -> Result<Tensor>| {
        probe.take_calls();
        call(&x.view()).unwrap();
        probe.take_calls().into_iter().filter(|&made| made == name).count()
    };
    assert_eq!(count("launch", &|x| Ok(ops::sort(x, -1, false, &stream)?.0)), 1);
    assert_eq!(count("launch", &|x| ops::sum(x, &[], false, None, &stream)), 1);
    assert_eq!(count("launch", &|x| ops::sum(x, &[2], false, None, &stream)), 1);
    assert_eq!(count("launch", &|x| ops::cumsum(x, 2, None, &stream)), 1);
    assert_eq!(count("launch", &|x| ops::histc(x, 3, 0.0, 1.0, &stream)), 1);
    assert_eq!(count("launch", &|x| ops::histc(x, 3, 0.0, 0.0, &stream)), 1);
    assert_eq!(count("download", &|x| ops::histc(x, 3, 0.0, 0.0, &stream)), 0);
    assert_eq!(count("download", &|x| ops::nonzero(x, &stream)), 1);
    let all = Unique::new().inverse(true).counts(true).dim(1);
    assert_eq!(count("download", &|x| Ok(ops::unique(x, all, &stream)?.values)), 1);
}

/// A framework's allocator, which gives buffers with `extra` items too many.
struct Framework<'a> {
    stream: &'a Stream,
    extra: usize,
    asked: RefCell<Vec<(DType, Vec<usize>)>>,
}

impl Allocate for Framework<'_> {
    type Tensor = Buffer;

    fn allocate(&self, dtype: DType, sizes: &[usize]) -> Result<Buffer> {
        self.asked.borrow_mut().push((dtype, sizes.to_vec()));
        let len = sizes.iter().product::<usize>() + self.extra;
        Buffer::new(self.stream, dtype, len, MemoryKind::Device)
    }
}

#[test]
fn results_come_from_the_callers_allocator() {
    let stream = shared("emu:wave32").stream().unwrap();
    let x = Sample::dense(&stream, DType::F32, &[3, 2], &[1.0, 6.0, 5.0, 2.0, 3.0, 4.0]);
    let framework = Framework { stream: &stream, extra: 0, asked: RefCell::default() };
    let (values, _) = ops::topk(&x.view(), 2, 0, true, &framework).unwrap();
    numbers(DType::F32, &[5.0, 6.0, 3.0, 4.0]).assert_in(&values, "the top two");
    assert_fails!(ops::topk(&x.view(), 4, 0, true, &framework), Error::Invalid(_));
    assert_eq!(framework.asked.take(), [(DType::F32, vec![2, 2]), (DType::I64, vec![2, 2])]);

    let generous = Framework { extra: 1, ..framework };
    assert_fails!(ops::contiguous(&x.view(), None, &generous), Error::Length { .. });
    let other = stream.device().stream().unwrap();
    assert_fails!(ops::contiguous(&x.view(), None, &other), Error::StreamMismatch { .. });
}

#[test]
fn bad_arguments_get_the_error_that_stands_for_pytorchs() {
    let out = &shared("emu:wave32").stream().unwrap();
    let of = |dtype, sizes: &[usize]| {
        Sample::dense(out, dtype, sizes, &vec![0.0; sizes.iter().product()])
    };
    let samples = [
        of(DType::F32, &[2, 3]),
        of(DType::F32, &[]),
        of(DType::F32, &[2, 0]),
        of(DType::I64, &[2]),
        of(DType::I64, &[0]),
        of(DType::Bool, &[2]),
        of(DType::Float8, &[2]),
    ];
    let [matrix, scalar, empty, integers, none, flags, small] =
        &samples.each_ref().map(Sample::view);
    let along = |dim| Unique::new().dim(dim);
    let by = |sorter| SearchSorted::new().sorter(sorter);

    for dim in [2, -3, isize::MIN, isize::MAX] {
        assert_fails!(ops::sort(matrix, dim, false, out), Error::Dim(_));
        assert_fails!(ops::sum(matrix, &[0, dim], false, None, out), Error::Dim(_));
    }
    assert_fails!(ops::cumsum(scalar, 1, None, out), Error::Dim(_));
    assert_fails!(ops::unique(scalar, along(0), out), Error::Dim(_));
    assert_fails!(ops::kthvalue(empty, 1, 1, false, out), Error::Dim(_));
    assert_fails!(ops::amax(empty, &[1], false, out), Error::Dim(_));
    assert_fails!(ops::argmax(empty, None, false, out), Error::Dim(_));
    assert_fails!(ops::segment_reduce(scalar, Reduction::Sum, integers, None, out), Error::Dim(_));

    assert_fails!(ops::amax(empty, &[], false, out), Error::Invalid(_));
    assert_fails!(ops::sum(matrix, &[1, -1], false, None, out), Error::Invalid(_));
    assert_fails!(ops::kthvalue(matrix, 0, 1, false, out), Error::Invalid(_));
    assert_fails!(ops::kthvalue(matrix, 4, 1, false, out), Error::Invalid(_));
    assert_fails!(ops::unique(empty, along(0), out), Error::Invalid(_));
    assert_fails!(ops::masked_select(matrix, flags, out), Error::Invalid(_));
    assert_fails!(ops::searchsorted(matrix, integers, Default::default(), out), Error::Invalid(_));
    assert_fails!(ops::searchsorted(scalar, scalar, Default::default(), out), Error::Invalid(_));
    assert_fails!(ops::searchsorted(matrix, matrix, by(integers.clone()), out), Error::Invalid(_));
    assert_fails!(ops::bincount(integers, Some(none), 0, out), Error::Invalid(_));
    assert_fails!(ops::merge(matrix, integers, out), Error::Invalid(_));
    assert_fails!(ops::segmented_sort(integers, none, false, out), Error::Invalid(_));
    assert_fails!("median".parse::<Reduction>(), Error::Invalid(_));
    for (bins, min, max) in [(0, 0.0, 1.0), (3, 2.0, 1.0), (3, 0.0, 1e300), (3, f64::NAN, 1.0)] {
        assert_fails!(ops::histc(matrix, bins, min, max, out), Error::Invalid(_));
    }

    assert_fails!(ops::sort(small, 0, false, out), Error::Type { .. });
    assert_fails!(ops::sum(matrix, &[], false, Some(DType::Float8), out), Error::Type { .. });
    assert_fails!(ops::masked_select(integers, integers, out), Error::Type { .. });
    assert_fails!(ops::bincount(flags, None, 0, out), Error::Type { .. });
    assert_fails!(ops::histc(flags, 3, 0.0, 1.0, out), Error::Type { .. });
    assert_fails!(ops::segmented_sort(integers, flags, false, out), Error::Type { .. });
    let mean = ops::segment_reduce(integers, Reduction::Mean, integers, None, out);
    assert_fails!(mean, Error::Type { .. });
}

#[test]
fn huge_sizes_give_an_empty_result_or_an_error() {
    let out = &shared("emu:wave32").stream().unwrap();
    let (one, huge) = (out.zeros::<f32>(1).unwrap(), 1 << 40);
    let view = |sizes: &[usize]| {
        let desc = TensorDesc::strided(DType::F32, sizes, &vec![0; sizes.len()], 0).unwrap();
        TensorView::new(one.as_slice(), desc).unwrap()
    };
    let empty = view(&[huge, 0, 3]);
    for dim in 0..3 {
        assert!(ops::sort(&empty, dim, false, out).unwrap().0.desc().is_empty());
        assert!(ops::cumsum(&empty, dim, None, out).unwrap().desc().is_empty());
    }
    assert_fails!(ops::sum(&view(&[huge, 0, huge]), &[1], false, None, out), Error::Invalid(_));
    assert_fails!(ops::sort(&view(&[huge, 9]), 0, false, out), Error::OutOfMemory { .. });
}
