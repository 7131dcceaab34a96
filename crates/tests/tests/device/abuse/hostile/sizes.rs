//! Numbers near the limits of 32 and 64 bits, wherever the host takes one.
//!
//! The host decides these, so one small emulator does: on a GPU some would be gigabytes of work.

use warpwave::prims::{Bins, Histogram, Reduce, Search, Segments, TopK};
use warpwave::tensor::ops::{self, Reduction, Unique};
use warpwave::tensor::{
    BlockFormat, Gemm, PreparedWeight, QuantizedDesc, QuantizedTensor, TensorDesc, TensorView,
    pack, quantize,
};

use super::rig::*;
use crate::support::*;

const HUGE: [usize; 9] = [
    (1 << 31) - 1,
    (1 << 32) - 1,
    (1 << 32) + 1,
    1 << 47,
    usize::MAX / 32,
    usize::MAX / 8 + 1,
    usize::MAX / 2 + 1,
    usize::MAX - 1,
    usize::MAX,
];

fn small_stream() -> Stream {
    shared("emu:wave32,memory=16000000").stream().unwrap()
}

/// A call on so many items, with a huge number.
type FlatCall = fn(&Operand<'_, f32>, usize) -> Result<()>;

const FLAT_CALLS: &[(&str, FlatCall)] = &[
    ("alloc", |x, n| x.as_slice().stream().zeros::<u64>(n).map(drop)),
    ("slice", |x, n| x.as_slice().slice(n..=n).map(drop)),
    ("top-k", |x, n| prims::top_k(x, n).map(drop)),
    ("kth", |x, n| prims::kth_value(x, n).map(drop)),
    ("top-k of rows", |x, n| {
        TopK::largest(n).segments(Segments::Rows(2)).run_pairs(x, x).map(drop)
    }),
    ("kth of rows", |x, n| TopK::largest(n).segments(Segments::Rows(2)).kth(x).map(drop)),
    ("top-k of segments", |x, n| {
        let offsets = x.as_slice().stream().upload(&[0, 0, x.as_slice().capacity() as u64])?;
        let best = TopK::smallest(n).segments(Segments::offsets(&offsets));
        best.kth(x).and(best.run(x)).map(drop)
    }),
    ("top-k of long rows", |x, n| TopK::largest(n).segments(Segments::Rows(n)).run(x).map(drop)),
    ("sort rows", |x, n| Sort::new().segments(Segments::Rows(n)).argsort(x).map(drop)),
    ("reduce rows", |x, n| Reduce::new(op::Sum).segments(Segments::Rows(n)).run(x).map(drop)),
    ("scan rows", |x, n| Scan::inclusive(op::Sum).segments(Segments::Rows(n)).run(x).map(drop)),
    ("copy rows", |x, n| {
        let none = x.as_slice().stream().alloc::<u64>(0)?;
        prims::copy_segments(x, Segments::Rows(n), none, x.as_slice().to_buffer()?)
    }),
    ("gather rows", |x, n| {
        prims::gather_rows(x, n, x.as_slice().stream().zeros::<u32>(3)?).map(drop)
    }),
    ("scatter rows", |x, n| {
        let none = x.as_slice().stream().alloc::<u32>(0)?;
        prims::scatter_rows(x, n, none, x.as_slice().to_buffer()?)
    }),
    ("search rows", |x, n| Search::lower_bound().row_count(n).run(x, x).map(drop)),
    ("bins", |x, n| prims::histogram(x, Bins::even(n, 0..n)).map(drop)),
    ("channels", |x, n| Histogram::channels(&[Some(Bins::even(n, 0..1)); 4]).run(x).map(drop)),
    ("regions", |x, n| {
        let regions = [(n, 0, n), (0, n, 0), (0, n, n), (1, 1, n), (n, 1, 0), (1, n, 1), (n, n, n)];
        let bins = Histogram::channels(&[Some(Bins::even(2, 0..1)); 2]);
        let outcomes = regions
            .map(|(width, height, stride)| bins.clone().region(width, height, stride).run(x));
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }),
    ("expand", |x, n| prims::expand(x.as_slice().stream().zeros::<u32>(2)?, n).map(drop)),
    ("repeat", |x, n| {
        let counts = x.as_slice().stream().zeros::<u32>(x.as_slice().capacity())?;
        prims::repeat_interleave(x, counts, n).map(drop)
    }),
    ("mask", |x, n| {
        prims::select(x, pred::bits(&x.as_slice().stream().zeros::<u8>(999)?, n)).map(drop)
    }),
    ("minlength", |x, n| {
        let keys = x.as_slice().stream().zeros::<i64>(x.as_slice().capacity())?;
        let keys = TensorView::row_major(keys.as_slice(), &[keys.capacity()])?;
        ops::bincount(&keys, None, n, keys.stream()).map(drop)
    }),
    ("a huge key", |x, n| {
        let key = x.as_slice().stream().upload(&[n as u64])?;
        let key = TensorView::row_major(key.as_slice(), &[1])?;
        ops::bincount(&key, Some(&key), 0, key.stream()).map(drop)
    }),
    ("histc", |x, n| {
        let x = x.view(&[x.as_slice().capacity()])?;
        ops::histc(&x, n, 0.0, 1.0, x.stream()).map(drop)
    }),
];

#[test]
fn as_counts_and_lengths() {
    let stream = small_stream();
    for (name, call) in FLAT_CALLS {
        for (len, huge) in [0, 6, 700].into_iter().flat_map(|len| HUGE.map(|huge| (len, huge))) {
            let context = format!("{name} of {len} with {huge}");
            let outcome = Rig::new(&stream, &context).run(|rig| call(&rig.noise(len), huge));
            assert_ne!(outcome, Outcome::Reported, "{context}");
        }
    }
}

/// A call along a dimension.
type TensorCall = fn(&TensorView<'_>, isize, &Stream) -> Result<()>;

const TENSOR_CALLS: &[(&str, TensorCall)] = &[
    ("contiguous", |x, _, out| ops::contiguous(x, None, out).map(drop)),
    ("flip", |x, dim, out| ops::flip(x, &[dim], out).map(drop)),
    ("sort", |x, dim, out| ops::sort(x, dim, false, out).map(drop)),
    ("argsort", |x, dim, out| ops::argsort(x, dim, false, out).map(drop)),
    ("top none", |x, dim, out| ops::topk(x, 0, dim, true, out).map(drop)),
    ("top one", |x, dim, out| ops::topk(x, 1, dim, true, out).map(drop)),
    ("top all", |x, dim, out| ops::topk(x, usize::MAX, dim, true, out).map(drop)),
    ("kthvalue", |x, dim, out| ops::kthvalue(x, 1, dim, true, out).map(drop)),
    ("sum", |x, dim, out| ops::sum(x, &[dim], false, None, out).map(drop)),
    ("sum of all", |x, _, out| ops::sum(x, &[], true, None, out).map(drop)),
    ("amax", |x, dim, out| ops::amax(x, &[dim], true, out).map(drop)),
    ("argmin", |x, dim, out| ops::argmin(x, Some(dim), false, out).map(drop)),
    ("cumsum", |x, dim, out| ops::cumsum(x, dim, None, out).map(drop)),
    ("histc", |x, _, out| ops::histc(x, 3, 0.0, 0.0, out).map(drop)),
    ("nonzero", |x, _, out| ops::nonzero(x, out).map(drop)),
    ("merge", |x, _, out| ops::merge(x, x, out).map(drop)),
    ("searchsorted", |x, _, out| ops::searchsorted(x, x, Default::default(), out).map(drop)),
    ("searchsorted_value", |x, _, out| {
        ops::searchsorted_value(x, 1f32.into(), Default::default(), out).map(drop)
    }),
    ("as lengths and offsets", |x, _, out| {
        let (zeros, desc) = (out.zeros::<i64>(32)?, x.desc());
        let desc = TensorDesc::strided(DType::I64, desc.sizes(), desc.strides(), desc.offset())?;
        let zeros = TensorView::new(&zeros, desc)?;
        let sums = ops::segment_reduce(x, Reduction::Sum, &zeros, None, out);
        ops::offsets_from_lengths(&zeros, Some(0), out).and(sums).map(drop)
    }),
    ("unique", |x, _, out| ops::unique(x, Unique::new().inverse(true), out).map(drop)),
    ("unique slices", |x, dim, out| {
        let options = Unique::new().inverse(true).counts(true).dim(dim);
        ops::unique_consecutive(x, options, out).and(ops::unique(x, options, out)).map(drop)
    }),
    ("masked_select", |x, _, out| {
        let mask = out.upload_bytes(DType::Bool, &[1])?;
        ops::masked_select(x, &TensorView::row_major(mask.as_slice(), &[1])?, out).map(drop)
    }),
    ("segments", |x, _, out| {
        let offsets = out.zeros::<i64>(3)?;
        let offsets = TensorView::row_major(offsets.as_slice(), &[3])?;
        let sorted = ops::segmented_sort(x, &offsets, false, out);
        ops::segment_reduce(x, Reduction::Mean, &offsets, None, out).and(sorted).map(drop)
    }),
    ("pack", |x, _, _| pack(x, DType::Float6).map(drop)),
    ("quantize", |x, _, _| quantize(x, BlockFormat::Nvfp4)?.dequantize(DType::F32).map(drop)),
];

/// Tensors that need next to no storage: broadcast or empty, with huge sizes, strides and offsets.
fn absurd_descs() -> impl Iterator<Item = TensorDesc> {
    let of = |huge: usize| -> [(Vec<usize>, Vec<usize>, usize); 12] {
        [
            (vec![huge], vec![0], 0),
            (vec![huge, 2], vec![0, 1], 0),
            (vec![2, huge], vec![1, 0], 0),
            (vec![huge, huge], vec![0, 0], 0),
            (vec![huge, 0], vec![1, 1], 0),
            (vec![0, huge], vec![huge, 1], 0),
            (vec![huge, 0, huge], vec![huge, huge, huge], 0),
            (vec![3, huge, 0], vec![1, 1, 1], 0),
            (vec![0, 3], vec![huge, huge], huge),
            (vec![1, 3, 1], vec![huge, 1, huge], 1),
            (vec![1], vec![huge], 1),
            (vec![0], vec![huge], huge),
        ]
    };
    let ranks = [(vec![1; 300], vec![7; 300], 0), (vec![2; 60], [0, 1].repeat(30), 0)];
    let all = HUGE.into_iter().flat_map(of).chain(ranks);
    all.filter_map(|(sizes, strides, offset)| {
        TensorDesc::strided(DType::F32, &sizes, &strides, offset).ok()
    })
}

#[test]
fn as_sizes_strides_and_offsets() {
    let stream = small_stream();
    for desc in absurd_descs() {
        for (name, call) in TENSOR_CALLS {
            for dim in 0..desc.rank().min(3) as isize {
                let context = format!("{name} along {dim} of {desc:?}");
                let outcome = Rig::new(&stream, &context).run(|rig| {
                    let storage = rig.zeros::<f32>(32);
                    call(&TensorView::new(storage.as_slice(), desc.clone())?, dim, &stream)
                });
                assert_ne!(outcome, Outcome::Reported, "{context}");
            }
        }
    }
}

#[test]
fn as_the_sizes_of_a_product() {
    let stream = small_stream();
    let choices = [0, 1, 32, HUGE[0] - 31, HUGE[0], HUGE[2], HUGE[8]];
    let pairs = || choices.into_iter().flat_map(|a| choices.map(|b| (a, b)));
    for ((batches, m), (n, k)) in pairs().flat_map(|a| pairs().map(move |b| (a, b))) {
        // Real work of any size is for the tests of products.
        if [batches, m, n].iter().all(|size| (1..=32).contains(size)) && k > 0 {
            continue;
        }
        let context = format!("{batches} products of {m} x {n} x {k}");
        let outcome = Rig::new(&stream, &context).run(|rig| {
            let desc = QuantizedDesc::new(BlockFormat::Mxfp4, &[batches, n, k])?;
            let bytes = stream.zeros::<u8>(PreparedWeight::bytes_needed(&desc)?)?;
            let weight = PreparedWeight::from_bytes(desc.clone(), bytes.erase())?;
            weight.restore_into(&mut QuantizedTensor::alloc(&stream, desc)?)?;
            let (one, a) =
                (rig.zeros::<bf16>(1), TensorDesc::strided(DType::BF16, &[m, k], &[0, 0], 0)?);
            Gemm::new().run(&TensorView::new(one.as_slice(), a)?, &weight, &stream).map(drop)
        });
        assert_ne!(outcome, Outcome::Reported, "{context}");
    }
}
