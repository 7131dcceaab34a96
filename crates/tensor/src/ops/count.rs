//! Counting elements in bins.

use gpu_core::{DType, Dyn, Error, Result, Work};
use prims::func::Map;
use prims::{Bins, Histogram, Reduce, Sort, op};
use runtime::{AsSlice, AsSliceMut, Buffer, FaultFlag, Slice, SliceMut, kernel_params};

use super::allocate::{Allocate, require_result, result, scratch};
use super::copy::copy_into;
use super::dims::vector_len;
use super::kernels::{self, RESIDENT_BLOCKS, THREADS};
use super::layout::Dense;
use super::types::{Category, scalar, wrong_type};
use crate::TensorView;

/// How often each integer from 0 to the greatest occurs in `x`, which has one dimension and nothing
/// negative. There are at least `minlength` results. It waits for their number.
///
/// With `weights`, one for each element, it gives their sums: `f32` for `f32`, and otherwise `f64`.
/// They have the same bits on every run. Counts are `i64`, as are the zeros for an empty `x`.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[2i64, 0, 2])?;
/// let x = TensorView::row_major(&items, &[3])?;
/// assert_eq!(ops::bincount(&x, None, 0, &stream)?.to_vec::<i64>()?, [1, 0, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn bincount<A: Allocate>(
    x: &TensorView<'_>,
    weights: Option<&TensorView<'_>>,
    minlength: usize,
    out: &A,
) -> Result<A::Tensor> {
    let (stream, dtype, len) = (x.stream(), x.desc().dtype(), vector_len("the input", x)?);
    if Category::of("the input", dtype).ok() != Some(Category::Integer) {
        return Err(wrong_type("the input", dtype, "an integer"));
    }
    if let Some(weights) = weights {
        Category::of("the weights", weights.desc().dtype())?;
        stream.require_same(weights.stream(), "the weights")?;
        if vector_len("the weights", weights)? != len {
            let (weights, x) = (weights.desc(), x.desc());
            return Err(Error::Invalid(format!(
                "the weights ({weights}) must be as long as the input ({x})"
            )));
        }
    }
    let keys = Dense::new(x)?;
    let used = bins_in_use(keys.as_slice())?;
    let bins = used.max(minlength);
    let Some(weights) = weights.filter(|_| len > 0) else {
        let mut counts = result(out, stream, DType::I64, &[bins])?;
        let (counted, mut rest) = counts.as_slice_mut().split_at(used)?;
        if used > 0 {
            Histogram::new(Bins::even(used, 0..used)).run_into(keys, counted)?;
        }
        rest.fill_bytes(0)?;
        return Ok(counts);
    };

    let sum = if weights.desc().dtype() == DType::F32 { DType::F32 } else { DType::F64 };
    let mut sums = result(out, stream, sum, &[bins])?;
    let (mut sorted, mut terms) = (scratch(stream, dtype, len)?, scratch(stream, sum, len)?);
    let sort = Sort::new().bits(0..used.next_power_of_two().ilog2().max(1));
    sort.run_pairs_into(keys, Dense::cast(weights, sum)?, &mut sorted, &mut terms)?;
    let (places, totals) = prims::reduce_by_key(&sorted, &terms, op::Sum)?;
    sums.as_slice_mut().fill_bytes(0)?;
    prims::scatter(&totals, &places, &mut sums)?;
    Ok(sums)
}

/// Waits for one more than the greatest key.
fn bins_in_use(keys: Slice<'_>) -> Result<usize> {
    if keys.capacity() == 0 {
        return Ok(0);
    }
    // Negative keys wrap around to the top.
    let greatest = Reduce::new(op::Max).map(&Map::<Dyn, u64>::cast()).run(keys)?.read()?;
    let greatest = isize::try_from(greatest).map_err(|_| {
        Error::Invalid("the input has a negative element, which belongs in no bin".into())
    })?;
    Ok(greatest.unsigned_abs() + 1)
}

/// The samples that a thread bins at a time.
const ITEMS: u32 = 8;
/// The most bins that a block counts in shared memory.
const SHARED_BINS: usize = 8192;
/// The most samples that one block counts alone, with no scratch.
const FEW_SAMPLES: usize = 1 << 14;

kernel_params! {
    struct BinParams<'a> {
        samples: Slice<'a>,
        extremes: Option<Slice<'a>>,
        low: Dyn,
        high: Dyn,
        finds_range: u32,
        bins: u32,
        totals: SliceMut<'a, u64>,
        histogram: SliceMut<'a>,
        fault: FaultFlag,
    }
}

/// How many elements of `x` lie in each of `bins` equal parts of `min..=max`, in the type of `x`.
///
/// An element's bin is `(element - min) × bins / (max - min)`, rounded at each step as in PyTorch:
/// `f64` and `u64` are computed as `f64`, other floats as `f32`, and other integers as `i64`.
///
/// If `min` equals `max`, the elements' own range is taken, with no wait. If that is not finite, the
/// counts are zero and the stream's next wait returns [`Error::Fault`].
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[0.5f32, 2.0, 4.0, 9.0])?;
/// let x = TensorView::row_major(&items, &[4])?;
/// assert_eq!(ops::histc(&x, 2, 0.0, 4.0, &stream)?.to_vec::<f32>()?, [1.0, 2.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn histc<A: Allocate>(
    x: &TensorView<'_>,
    bins: usize,
    min: f64,
    max: f64,
    out: &A,
) -> Result<A::Tensor> {
    let (stream, dtype) = (x.stream(), x.desc().dtype());
    let bound = match Category::of("the input", dtype)? {
        Category::Bool => return Err(wrong_type("the input", dtype, "an integer or a float")),
        _ if matches!(dtype, DType::F64 | DType::U64) => DType::F64,
        Category::Float => DType::F32,
        Category::Integer => DType::I64,
    };
    let bin_count = u32::try_from(bins).ok().filter(|&bins| bins > 0).ok_or_else(|| {
        Error::Invalid(format!("a histogram cannot have {bins} bins; use from 1 to 2^32 - 1"))
    })?;
    let greatest = if bound == DType::F32 { f32::MAX.into() } else { f64::MAX };
    if !(-greatest <= min && min <= max && max <= greatest) {
        return Err(Error::Invalid(format!(
            "the range from {min} to {max} must be finite as {bound}, and must not fall"
        )));
    }
    let mut histogram = result(out, stream, dtype, &[bins])?;

    let (input, len) = (Dense::in_any_order(x, dtype)?, x.desc().elements());
    let (samples, low, high) = (input.as_slice(), scalar(bound, min), scalar(bound, max));
    let is_open = low == high && len > 0;
    let is_alone = len <= FEW_SAMPLES && bins <= SHARED_BINS;
    let extremes = (is_open && !is_alone).then(|| extremes(samples)).transpose()?;
    let mut totals = stream.zeros(if is_alone { 0 } else { bins })?;
    // So many blocks that their 32-bit counts cannot overflow.
    let rounds = u32::try_from(len >> 31).unwrap_or(u32::MAX).max(RESIDENT_BLOCKS);
    let tiles = if is_alone { 1 } else { len.div_ceil((ITEMS * THREADS) as usize) };

    let (sample, bound) = (dtype.cpp_name(), bound.cpp_name());
    let name = format!("ww::BinSamples<{sample}, {bound}, {ITEMS}, {SHARED_BINS}>");
    // SAFETY: the extremes have the samples' type, and so has the histogram, which is checked below.
    // Without totals there is one block, whose shared memory holds all bins.
    let kernel = unsafe { kernels::load(stream, "bin.cu", name) }?;
    let mut whole = histogram.as_slice_mut();
    require_result(whole.as_slice(), stream, dtype, bins)?;
    let params = BinParams {
        samples,
        extremes: extremes.as_ref().map(Buffer::as_slice),
        low,
        high,
        finds_range: (is_open && is_alone).into(),
        bins: bin_count,
        totals: totals.as_slice_mut(),
        histogram: whole.as_slice_mut(),
        fault: FaultFlag,
    };
    kernel.launch(stream, Work::tiles(tiles as u64).per_multiprocessor(rounds), params)?;
    if !is_alone {
        copy_into(&TensorView::row_major(totals.as_slice(), &[bins])?, &[], whole)?;
    }
    Ok(histogram)
}

/// The least sample and the greatest.
fn extremes(samples: Slice<'_>) -> Result<Buffer> {
    let mut extremes = scratch(samples.stream(), samples.dtype(), 2)?;
    let (least, greatest) = extremes.as_slice_mut().split_at(1)?;
    prims::reduce_into(samples, op::Min, least)?;
    prims::reduce_into(samples, op::Max, greatest)?;
    Ok(extremes)
}
