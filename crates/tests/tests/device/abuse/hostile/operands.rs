//! Every algorithm with each of its operands in turn of another length, stream or device.

use warpwave::prims::{
    AdjacentDifference, Bins, Histogram, Reduce, Runs, ScanByKey, Search, Segments, TopK, func,
};
use warpwave::tensor::ops::{self, Reduction, SearchSorted};
use warpwave::tensor::{
    BlockFormat, Gemm, PreparedWeight, Quantize, QuantizedDesc, QuantizedTensor, TensorDesc,
    TensorView, pack_into, unpack_into,
};

use super::rig::*;
use crate::support::*;

/// A sound call on about so many items.
type Call = fn(&Rig<'_>, usize) -> Result<()>;

fn words<'a>(rig: &'a Rig<'_>, len: usize) -> Operand<'a, u32> {
    rig.noise(len)
}

fn floats<'a>(rig: &'a Rig<'_>, len: usize) -> Operand<'a, f32> {
    rig.noise(len)
}

fn counts<'a>(rig: &'a Rig<'_>, len: usize) -> Operand<'a, u64> {
    rig.zeros(len)
}

fn indices<'a>(rig: &'a Rig<'_>, len: usize) -> Operand<'a, u32> {
    rig.of(&(0..len as u32).rev().collect::<Vec<_>>())
}

/// Of three segments.
fn offsets<'a>(rig: &'a Rig<'_>, len: usize) -> Operand<'a, i64> {
    rig.of(&[0, 1, 3, len as i64])
}

const HALF: u32 = 1 << 31;

const SORTS: &[(&str, Call)] = &[
    ("sort", |r, n| Sort::new().run_into(words(r, n), words(r, n))),
    ("sort pairs", |r, n| Sort::new().run_pairs_in_place(words(r, n), words(r, n))),
    ("sort pairs into", |r, n| {
        Sort::new().run_pairs_into(words(r, n), words(r, n), words(r, n), words(r, n))
    }),
    ("argsort", |r, n| Sort::new().run_with_indices_into(words(r, n), words(r, n), words(r, n))),
    ("sort segments", |r, n| {
        Sort::new().segments(Segments::offsets(&offsets(r, n))).run_in_place(words(r, n))
    }),
    ("merge", |r, n| {
        let (a, b) = ((floats(r, n), words(r, n)), (floats(r, 3), words(r, 3)));
        Merge::new().run_pairs_into(a.0, a.1, b.0, b.1, floats(r, n + 3), words(r, n + 3))
    }),
    ("top-k", |r, n| {
        TopK::largest(n / 3).run_pairs_into(
            floats(r, n),
            words(r, n),
            floats(r, n / 3),
            words(r, n / 3),
        )
    }),
    ("top-k of segments", |r, n| {
        let offsets = offsets(r, n);
        let best = TopK::largest(2).segments(Segments::offsets(&offsets));
        best.run_into(floats(r, n), floats(r, 6), words(r, 6))
    }),
    ("kth", |r, n| TopK::smallest(4).kth_into(floats(r, n), floats(r, 1), words(r, 1))),
];

const FOLDS: &[(&str, Call)] = &[
    ("reduce", |r, n| prims::reduce_into(words(r, n), op::Sum, words(r, 1))),
    ("argmax", |r, n| prims::argmax_into(floats(r, n), floats(r, 1), counts(r, 1))),
    ("scan", |r, n| Scan::inclusive(op::Sum).run_from_into(words(r, 1), words(r, n), words(r, n))),
    ("reduce rows", |r, n| {
        Reduce::new(op::Sum).segments(Segments::Rows(n / 2)).run_into(words(r, n), words(r, 2))
    }),
    ("reduce ranges", |r, n| {
        let (begins, ends) = (r.of(&[2, 0]), r.of(&[n as u32, 2]));
        let sums = Reduce::new(op::Sum).segments(Segments::ranges(&begins, &ends));
        sums.run_into(words(r, n), words(r, 2))
    }),
    ("scan rows", |r, n| {
        Scan::inclusive(op::Sum).segments(Segments::Rows(n / 2)).run_into(words(r, n), words(r, n))
    }),
    ("scan segments", |r, n| {
        let offsets = offsets(r, n);
        let sums = Scan::inclusive(op::Sum).segments(Segments::offsets(&offsets));
        sums.run_into(words(r, n), words(r, n))
    }),
    ("reduce by key", |r, n| {
        let (keys, values) = (words(r, n), floats(r, n));
        Runs::new().reduce_into(keys, values, op::Sum, words(r, n), floats(r, n), counts(r, 1))
    }),
    ("scan by key", |r, n| {
        ScanByKey::inclusive(op::Sum).run_into(words(r, n), floats(r, n), floats(r, n))
    }),
];

const COMPACTIONS: &[(&str, Call)] = &[
    ("select", |r, n| {
        let mask = r.of(&vec![u8::MAX; n / 8 + 2]);
        prims::select_into(words(r, n), pred::bits(&mask, 3), words(r, n), counts(r, 1))
    }),
    ("select in place", |r, n| prims::select_in_place(words(r, n), pred::gt(HALF), counts(r, 1))),
    ("select indices", |r, n| {
        let mask = r.of(&vec![u8::MAX; n / 8 + 1]);
        let items = r.noise::<u8>(n);
        prims::select_indices_into(items, pred::bits(&mask, 0), counts(r, n), counts(r, 1))
    }),
    ("partition", |r, n| {
        prims::partition_into(words(r, n), pred::gt(9), words(r, n), words(r, n), counts(r, 2))
    }),
    ("partition in three", |r, n| {
        let [items, first, second, rest] = [(); 4].map(|()| words(r, n));
        let (low, high) = (pred::gt(HALF), pred::gt(9));
        prims::partition3_into(items, low, high, first, second, rest, counts(r, 3))
    }),
    ("unique by key", |r, n| {
        let (keys, values) = (floats(r, n), words(r, n));
        Runs::new().unique_by_key_into(keys, values, floats(r, n), words(r, n), counts(r, 1))
    }),
    ("encode", |r, n| {
        Runs::new().encode_into(floats(r, n), floats(r, n), counts(r, n), counts(r, 1))
    }),
    ("long runs", |r, n| {
        let keys: Vec<_> = (0..n).map(|at| (at / 2) as f32).collect();
        Runs::new().non_trivial_into(r.of(&keys), counts(r, n / 2), counts(r, n / 2), counts(r, 1))
    }),
];

const LOOKUPS_AND_MOVES: &[(&str, Call)] = &[
    ("histogram", |r, n| {
        let edges = r.of(&[-1f32, 0.0, 1.0]);
        Histogram::new(Bins::edges(&edges)).run_into(floats(r, n), counts(r, 2))
    }),
    ("histogram of a region", |r, n| {
        let region = Histogram::new(Bins::even(2, -1..1)).region(n / 2 - 1, 2, n / 2);
        region.run_into(floats(r, n), counts(r, 2))
    }),
    ("bounds", |r, n| {
        Search::lower_bound().row_count(2).run_into(floats(r, n), floats(r, 300), counts(r, 300))
    }),
    ("find", |r, n| {
        let flags = r.zeros::<u8>(n);
        prims::find_into(words(r, n), pred::flags(&flags), counts(r, 1))
    }),
    ("transform", |r, n| {
        // SAFETY: it reads only its operands.
        let both = unsafe { func::BinaryMap::<u32, u32, u32>::new("a ^ b") };
        prims::transform_binary_into(words(r, n), words(r, n), &both, words(r, n))
    }),
    ("difference", |r, n| AdjacentDifference::right().run_into(words(r, n), words(r, n))),
    ("gather", |r, n| prims::gather_into(words(r, n), indices(r, n), words(r, n))),
    ("scatter", |r, n| prims::scatter(words(r, n), indices(r, n), words(r, n))),
    ("gather rows", |r, n| {
        prims::gather_rows_into(words(r, 3 * n), 3, indices(r, n), words(r, 3 * n))
    }),
    ("scatter rows", |r, n| {
        prims::scatter_rows(words(r, 3 * n), 3, indices(r, n), words(r, 3 * n))
    }),
    ("expand", |r, n| {
        prims::expand_into(r.of(&vec![2u32; n / 2]), words(r, n), words(r, n), counts(r, 1))
    }),
    ("repeat", |r, n| {
        let (items, times) = (r.noise::<u8>(n / 2), r.of(&vec![2u32; n / 2]));
        prims::repeat_interleave_into(items, times, r.noise::<u8>(n), counts(r, 1))
    }),
    ("copy segments", |r, n| {
        let (offsets, places) = (offsets(r, n), r.of(&[n as u32 - 1, n as u32 - 3, 0]));
        prims::copy_segments(words(r, n), Segments::offsets(&offsets), places, words(r, n))
    }),
];

/// A view of all that the operand has, however that was spoilt.
fn whole<'a, T: Element>(operand: &'a Operand<'_, T>) -> Result<TensorView<'a>> {
    operand.view(&[operand.as_slice().capacity()])
}

fn fp4<'a>(
    sizes: &[usize],
    [codes, scales]: &'a mut [Operand<'_, u8>; 2],
) -> Result<QuantizedTensor<SliceMut<'a>>> {
    let (codes, scales) = (codes.as_slice_mut().erase(), scales.as_slice_mut().erase());
    QuantizedTensor::from_parts(QuantizedDesc::new(BlockFormat::Mxfp4, sizes)?, codes, scales, None)
}

const TENSORS: &[(&str, Call)] = &[
    ("merge", |r, n| {
        ops::merge(&whole(&floats(r, n))?, &whole(&floats(r, 3))?, r.stream).map(drop)
    }),
    ("masked_select", |r, n| {
        let (x, mask) = (floats(r, n), r.noise::<u8>(n));
        let flags = TensorDesc::row_major(DType::Bool, &[mask.as_slice().capacity()])?;
        ops::masked_select(&whole(&x)?, &TensorView::new(mask.as_slice(), flags)?, r.stream)
            .map(drop)
    }),
    ("searchsorted", |r, n| {
        let (x, values, order) = (floats(r, n), floats(r, 9), indices(r, n));
        let options = SearchSorted::new().sorter(whole(&order)?);
        ops::searchsorted(&whole(&x)?, &whole(&values)?, options, r.stream).map(drop)
    }),
    ("segmented_sort", |r, n| {
        ops::segmented_sort(&whole(&words(r, n))?, &whole(&offsets(r, n))?, true, r.stream)
            .map(drop)
    }),
    ("segment_reduce", |r, n| {
        let (x, offsets) = (floats(r, n), offsets(r, n));
        ops::segment_reduce(&whole(&x)?, Reduction::Sum, &whole(&offsets)?, None, r.stream)
            .map(drop)
    }),
    ("bincount", |r, n| {
        let (x, weights) = (indices(r, n), floats(r, n));
        ops::bincount(&whole(&x)?, Some(&whole(&weights)?), 0, r.stream).map(drop)
    }),
    ("pack", |r, n| pack_into(&whole(&floats(r, n))?, DType::Float4, r.noise::<u8>(n / 2))),
    ("unpack", |r, n| {
        let (bytes, desc) = (r.noise::<u8>(n / 2), TensorDesc::row_major(DType::Float4, &[n])?);
        unpack_into(&TensorView::new(bytes.as_slice(), desc)?, floats(r, n))
    }),
    ("quantize and back", |r, n| {
        let blocks = n.div_ceil(32);
        let mut parts = [r.zeros(16 * blocks), r.zeros(blocks)];
        let mut quantized = fp4(&[32 * blocks], &mut parts)?;
        let x = floats(r, 32 * blocks);
        Quantize::new(BlockFormat::Mxfp4).run_into(&whole(&x)?, &mut quantized)?;
        quantized.dequantize_into(floats(r, 32 * blocks))
    }),
    ("gemm", |r, n| {
        let (m, mut parts) = (n.isqrt() / 2 + 2, [r.noise(3 * 5 * 16), r.of(&[127; 3 * 5])]);
        let stored = fp4(&[3, 5, 32], &mut parts)?;
        let mut bytes = r.zeros::<u8>(PreparedWeight::bytes_needed(stored.desc())?);
        stored.prepare_into(&mut bytes)?;
        let weight = PreparedWeight::from_bytes(stored.desc().clone(), bytes.as_slice().erase())?;
        let (a, bias, offsets) = (r.noise::<bf16>(m * 32), floats(r, 5), offsets(r, m));
        let gemm = Gemm::new().bias(whole(&bias)?).experts(offsets.as_slice());
        let desc = TensorDesc::row_major(DType::F32, &[m, 5])?;
        gemm.run_into(&a.view(&[m, 32])?, &weight, floats(r, m * 5), &desc)
    }),
];

fn spoil_each_operand(device: &Device, calls: &[(&str, Call)]) {
    let stream = device.stream().unwrap();
    let others = [device.stream().unwrap(), shared("emu:rdna").stream().unwrap()];
    for len in lens(device) {
        for (name, call) in calls {
            check_call(&stream, &others, &format!("{name} of {len}"), len, *call);
        }
    }
}

fn check_call(stream: &Stream, others: &[Stream], context: &str, len: usize, call: Call) {
    let sound = Rig::new(stream, context);
    assert_eq!(sound.run(|rig| call(rig, len)), Outcome::Done, "{context}");
    for operand in 0..sound.operands_made() {
        let with = |flaw| {
            let rig = Rig::new(stream, context).spoiling(operand, flaw);
            (rig.run(|rig| call(rig, len)), rig.remains == sound.remains)
        };
        // A length past the capacity counts as the capacity, where it is taken at all.
        let past = with(Flaw::DeviceLen(u64::MAX << 32));
        let is_harmless = matches!(past, (Outcome::Done, true) | (Outcome::Refused(_), _));
        assert!(is_harmless, "{context}, operand {operand}: {past:?}");
        for flaw in [Flaw::Halved, Flaw::DeviceLen(0), Flaw::DeviceLen(1)] {
            with(flaw);
        }
        // The other flaws would only repeat these paths, at more cost.
        if len > 1000 {
            continue;
        }
        with(Flaw::Empty);
        with(Flaw::Longer);
        for other in others {
            let (outcome, _) = with(Flaw::On(other));
            let is_mismatch = matches!(outcome, Outcome::Refused(Error::StreamMismatch { .. }));
            assert!(is_mismatch, "{context}, operand {operand}: {outcome:?}");
        }
    }
}

#[apply(every_device)]
fn of_sorts(device: Device) {
    spoil_each_operand(&device, SORTS);
}

#[apply(every_device)]
fn of_folds(device: Device) {
    spoil_each_operand(&device, FOLDS);
}

#[apply(every_device)]
fn of_compactions(device: Device) {
    spoil_each_operand(&device, COMPACTIONS);
}

#[apply(every_device)]
fn of_lookups_and_moves(device: Device) {
    spoil_each_operand(&device, LOOKUPS_AND_MOVES);
}

#[apply(every_device)]
fn of_tensors(device: Device) {
    spoil_each_operand(&device, TENSORS);
}
