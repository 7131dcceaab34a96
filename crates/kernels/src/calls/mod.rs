//! Every algorithm, with the types, options and sizes that choose between its kernels.
//!
//! A new algorithm needs a function here, or the check of the inventory fails.

mod gemm;
mod user;

use warpwave::prims::{self, Merge, Scan, Sort, op, pred};
use warpwave::tensor::{self, BlockFormat, TensorDesc, TensorView};
use warpwave::{Buffer, DType, Dyn, Kind, MemoryKind, Result, Stream};

/// From less than a tile to more than 32 bits can count.
const LENS: [usize; 8] = [1, 1 << 10, 1 << 11, 1 << 14, 1 << 17, 1 << 22, 1 << 28, 1 << 33];

/// Values are moved by their size.
const VALUES: [DType; 4] = [DType::U8, DType::U16, DType::U32, DType::U64];

const ALGORITHMS: &[fn(&Buffer) -> Result<()>] =
    &[sort, merge, reduce, scan, segments, select, top_k, look_up, convert, along_dims];

pub(crate) fn make_all(stream: &Stream) -> Result<()> {
    let is_number =
        |dtype: &DType| matches!(dtype.kind(), Kind::Unsigned | Kind::Signed | Kind::Float);
    let mut numbers: Vec<_> = DType::ALL.iter().copied().filter(is_number).collect();
    numbers.sort_by_key(|dtype| dtype.bits());
    user::structs(stream)?;
    gemm::make_all(stream)?;
    for dtype in numbers {
        for len in LENS {
            let items = Buffer::new(stream, dtype, len, MemoryKind::Device)?;
            ALGORITHMS.iter().try_for_each(|algorithm| algorithm(&items))?;
            user::numbers(&items)?;
        }
    }
    Ok(())
}

fn like(model: &Buffer, dtype: DType) -> Result<Buffer> {
    Buffer::like(model, dtype)
}

fn sort(keys: &Buffer) -> Result<()> {
    let mut sorts = vec![Sort::new(), Sort::new().descending()];
    sorts.extend((keys.dtype().kind() != Kind::Float).then(|| Sort::new().bits(1..7)));
    let offsets = like(keys, DType::U32)?;
    sorts.push(Sort::new().descending().segments(prims::Segments::offsets(&offsets)));
    let mut sorted = like(keys, keys.dtype())?;
    // This many keys are looked up by their indices.
    let some = keys.slice(..keys.capacity().min(1 << 20))?;
    Sort::new().argsort_into(some, keys.stream().alloc::<u32>(some.capacity())?.erase())?;
    if keys.dtype() == DType::U32 {
        sort_custom(keys)?;
    }
    for sort in sorts {
        sort.run_in_place(&mut sorted)?;
        sort.run_into(keys, &mut sorted)?;
        for value in VALUES {
            sort.run_pairs_in_place(&mut sorted, like(keys, value)?)?;
            sort.run_pairs_into(keys, like(keys, value)?, &mut sorted, like(keys, value)?)?;
        }
        sort.argsort(keys)?;
        if u32::try_from(keys.capacity()).is_ok() {
            sort.argsort_into(keys, like(keys, DType::U32)?)?;
            sort.run_with_indices_into(keys, &mut sorted, like(keys, DType::U32)?)?;
        }
    }
    Ok(())
}

/// Comparators, fields, and items wider than 64 bits.
fn sort_custom(keys: &Buffer) -> Result<()> {
    // SAFETY: it reads only its operands.
    let less = unsafe { prims::func::Comparator::<Dyn>::new("a < b") };
    let by_rows = Sort::new().bits(5..100).segments(prims::Segments::Rows(keys.capacity()));
    let wide = like(keys, DType::I128)?;
    Sort::new().by(&less).run_in_place(like(keys, DType::U32)?)?;
    Sort::new().run_pairs_in_place(like(keys, DType::U32)?, like(keys, DType::U128)?)?;
    // These are sorted in one round, and stretch their tile.
    let stream = keys.stream();
    let count = 2 * stream.device().info().multiprocessors as usize;
    let (offsets, items) = (stream.alloc::<u32>(count + 1)?, || stream.alloc::<u32>(count * 2500));
    let by_offsets = Sort::new().segments(prims::Segments::offsets(&offsets));
    by_offsets.run_pairs_in_place(items()?, items()?)?;
    for sort in [Sort::new(), by_rows, Sort::new().descending().by(&less)] {
        sort.run_pairs_in_place(like(keys, DType::I128)?, like(keys, DType::U128)?)?;
    }
    Merge::new().by(&less).run_pairs(&wide, &wide, &wide, &wide).map(drop)
}

fn merge(keys: &Buffer) -> Result<()> {
    for merge in [Merge::new(), Merge::new().descending()] {
        merge.run(keys, keys)?;
        for value in VALUES {
            merge.run_pairs(keys, like(keys, value)?, keys, like(keys, value)?)?;
        }
    }
    Ok(())
}

fn look_up(items: &Buffer) -> Result<()> {
    prims::find(items, pred::gt(Dyn::from_bits(items.dtype(), 0)))?;
    let indices = prims::lower_bound(items, items)?;
    prims::scatter(items, &indices, prims::gather(items, &indices)?)?;
    for bins in [60_000, 50_000, 10_000, 256] {
        prims::bincount(items, bins)?;
    }
    let edges = items.slice(..items.capacity().min(100))?;
    prims::Histogram::channels(&[Some(prims::Bins::edges(edges)); 4]).run(items).map(drop)
}

fn reduce(items: &Buffer) -> Result<()> {
    for op in [op::Sum, op::Min, op::Max] {
        prims::reduce(items, op)?;
    }
    prims::argmin(items)?;
    prims::argmax(items).map(drop)
}

fn scan(items: &Buffer) -> Result<()> {
    for op in [op::Sum, op::Min, op::Max] {
        Scan::inclusive(op).run(items)?;
        Scan::exclusive(op).run(items)?;
    }
    Ok(())
}

fn segments(items: &Buffer) -> Result<()> {
    let indices = like(items, DType::U64)?;
    let segments = prims::Segments::ranges(&indices, &indices);
    for segments in [segments, prims::Segments::Rows(items.capacity())] {
        for op in [op::Sum, op::Max] {
            prims::Reduce::new(op).segments(segments).run(items)?;
            Scan::inclusive(op).segments(segments).run(items)?;
        }
        prims::Reduce::new(op::Max).segments(segments).run_with_indices(items)?;
    }
    prims::expand(&indices, 1)?;
    prims::repeat_interleave(items, &indices, 1)?;
    prims::copy_segments(items, segments, &indices, like(items, items.dtype())?)
}

fn top_k(keys: &Buffer) -> Result<()> {
    for k in [1, 1000, 1 << 13] {
        prims::top_k(keys, k)?;
    }
    Ok(())
}

fn select(items: &Buffer) -> Result<()> {
    let (bytes, zero) = (like(items, DType::U8)?, Dyn::from_bits(items.dtype(), 0));
    // SAFETY: it reads only its operand.
    let square = unsafe { prims::func::Map::<Dyn, Dyn>::new("x * x") };
    for predicate in [
        pred::flags(&bytes),
        pred::bits(&bytes, 0),
        pred::on(items, pred::gt(zero)),
        pred::gt(zero),
    ] {
        prims::select(items, &predicate)?;
        prims::select_indices(items, &predicate)?;
        prims::partition(items, &predicate)?;
    }
    prims::select_mapped(items, &square, pred::gt(zero))?;
    prims::partition3(items, pred::lt(zero), pred::gt(zero))?;

    prims::unique(items)?;
    prims::run_length_encode(items)?;
    prims::Runs::new().non_trivial(items)?;
    for key in VALUES {
        let keys = like(items, key)?;
        prims::unique_by_key(&keys, items)?;
        prims::reduce_by_key(&keys, items, op::Sum)?;
        prims::inclusive_scan_by_key(&keys, items, op::Sum)?;
    }
    Ok(())
}

fn convert(values: &Buffer) -> Result<()> {
    if !matches!(values.dtype(), DType::F32 | DType::F16 | DType::BF16) {
        return Ok(());
    }
    let sizes = [values.capacity()];
    let view = TensorView::row_major(values.as_slice(), &sizes)?;
    for &small in DType::ALL.iter().filter(|dtype| dtype.kind() == Kind::SmallFloat) {
        let bytes = tensor::pack(&view, small)?;
        let packed = TensorView::new(bytes.as_slice(), TensorDesc::row_major(small, &sizes)?)?;
        tensor::unpack(&packed, values.dtype())?;
    }
    for &format in BlockFormat::ALL {
        tensor::quantize(&view, format)?.dequantize(values.dtype())?;
    }
    Ok(())
}

/// The calls of `tensor::ops` that have kernels of their own.
fn along_dims(items: &Buffer) -> Result<()> {
    let view = TensorView::row_major(items.as_slice(), &[items.capacity()])?;
    for dtype in [None, Some(DType::Bool), Some(DType::I32)] {
        tensor::ops::contiguous(&view, dtype, items.stream())?;
    }
    let first = view.desc().narrow(0, 0, 1)?;
    let (small, stream) = (view.with_desc(first.broadcast(&[2, 2])?)?, items.stream());
    let offsets = stream.alloc::<i64>(2)?;
    let offsets = TensorView::row_major(offsets.as_slice(), &[2])?;
    tensor::ops::sort(&small, 0, false, stream)?;
    tensor::ops::cumsum(&small, 0, None, stream)?;
    tensor::ops::segment_reduce(&small, tensor::ops::Reduction::Sum, &offsets, None, stream)?;
    tensor::ops::offsets_from_lengths(&offsets, None, stream)?;
    tensor::ops::searchsorted_value(&offsets, 1i64.into(), Default::default(), stream)?;
    tensor::ops::histc(&view, 10, 0.0, 1.0, items.stream()).map(drop)
}
