//! Sorts and reductions of the segments between offsets.

use std::str::FromStr;

use gpu_core::{DType, Dyn, Error, Result};
use prims::func::{BinaryMap, Map};
use prims::op::Op;
use prims::{Reduce, Segments, Sort};
use runtime::{AsSlice, AsSliceMut, Slice, SliceMut};

use super::allocate::{Allocate, result, scratch, values_and_indices};
use super::dims::vector_len;
use super::layout::{Dense, Rows, index_all_rows};
use super::small::{Ranks, Small};
use super::types::{Category, input_type, require_indices, scalar, wrong_type};
use crate::TensorView;

/// `x`, which has one dimension, with each segment [sorted](super::sort) on its own, and the index
/// in `x` that each element had.
///
/// Segment `i` runs from `offsets[i]` up to `offsets[i + 1]`, and elements in none stay where they
/// are. One that is negative, falls or passes the end counts as empty, and the stream's next wait
/// returns [`Error::Fault`].
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5])?;
/// let x = TensorView::row_major(&items, &[5])?;
/// let offsets = stream.upload(&[0i64, 2, 5])?;
/// let offsets = TensorView::row_major(&offsets, &[3])?;
/// let (values, indices) = ops::segmented_sort(&x, &offsets, false, &stream)?;
/// assert_eq!(values.to_vec::<i32>()?, [1, 3, 0, 2, 5]);
/// assert_eq!(indices.to_vec::<i64>()?, [1, 0, 3, 2, 4]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn segmented_sort<A: Allocate>(
    x: &TensorView<'_>,
    offsets: &TensorView<'_>,
    descending: bool,
    out: &A,
) -> Result<(A::Tensor, A::Tensor)> {
    let len = vector_len("the input", x)?;
    input_type(x)?;
    vector_len("the offsets", offsets)?;
    let (rows, count) = (Rows::along(x, 0)?, segment_count(x, offsets)?);
    let (mut values, mut indices) = values_and_indices(out, x, &[len])?;
    let offsets = Dense::new(offsets)?;
    if let Some(small) = Small::with_segments(&rows, count) {
        let ranks = Ranks::InSegments(offsets.as_slice());
        small.sort(ranks, descending, Some(values.as_slice_mut()), indices.as_slice_mut())?;
        return Ok((values, indices));
    }
    let keys = Dense::new(x)?;
    values.as_slice_mut().copy_from(&keys)?;
    prims::sequence(indices.as_slice_mut().typed::<i64>()?, 0, 1)?;
    let sort = if descending { Sort::new().descending() } else { Sort::new() };
    let sort = sort.segments(Segments::offsets(&offsets));
    sort.run_with_indices_into(&keys, &mut values, &mut indices)?;
    Ok((values, indices))
}

/// What [`segment_reduce`] computes. It parses from PyTorch's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// `sum`, from 0.
    Sum,
    /// `mean`: the sum over the number of elements. It takes only floats, and is NaN for none.
    Mean,
    /// `min`, from +inf or the greatest integer.
    Min,
    /// `max`, from -inf or the least integer.
    Max,
    /// `prod`, from 1.
    Prod,
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "sum" => Ok(Self::Sum),
            "mean" => Ok(Self::Mean),
            "min" | "amin" => Ok(Self::Min),
            "max" | "amax" => Ok(Self::Max),
            "prod" => Ok(Self::Prod),
            _ => Err(Error::Invalid(format!(
                "unknown reduction {name:?}; use sum, mean, min, max or prod"
            ))),
        }
    }
}

/// The `reduction` of each segment of the first dimension of `x`, in its type. Segments are as for
/// [`segmented_sort`].
///
/// Offsets with more dimensions cut `x` along their last one instead. Their other sizes are the
/// first of `x`, so each entry of a batch has its own segments.
///
/// Each starts from `initial` if that is given, which then is the result of an empty one.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops::{self, Reduction}};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (x, offsets) = (stream.upload(&[1f32, 2.0, 3.0, 6.0, 9.0, 8.0])?, stream.upload(&[0, 2, 3])?);
/// let x = TensorView::row_major(&x, &[3, 2])?;
/// let offsets = TensorView::row_major(&offsets, &[3])?;
/// let means = ops::segment_reduce(&x, Reduction::Mean, &offsets, None, &stream)?;
/// assert_eq!(means.to_vec::<f32>()?, [2.0, 4.0, 9.0, 8.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn segment_reduce<A: Allocate>(
    x: &TensorView<'_>,
    reduction: Reduction,
    offsets: &TensorView<'_>,
    initial: Option<f64>,
    out: &A,
) -> Result<A::Tensor> {
    let dtype = x.desc().dtype();
    if Category::of("the input", dtype)? != Category::Float && reduction == Reduction::Mean {
        return Err(wrong_type("the input", dtype, "a float, for a mean"));
    }
    if x.desc().rank() == 0 {
        return Err(Error::Dim(format!("{} has no dimension to cut into segments", x.desc())));
    }
    let (dim, count) = (batch_rank(x, offsets)?, segment_count(x, offsets)?);
    let rows = Rows::along(x, dim.cast_signed())?;
    let mut results = result(out, x.stream(), dtype, &rows.sizes_with(count))?;
    if results.as_slice().capacity() == 0 {
        return Ok(results);
    }
    let small = Small::with_segments(&rows, count);
    if let Some(small) = small.filter(|_| dim == 0 && dtype != DType::Bool) {
        let offsets = Dense::new(offsets)?;
        small.reduce(reduction, Some(offsets.as_slice()), initial, results.as_slice_mut())?;
        return Ok(results);
    }

    // The rows of one entry of the batch have the same segments.
    let bounds_from = |first| {
        let bounds = offsets.desc().narrow(dim, first, count)?;
        if rows.count() == 1 {
            return Dense::new(&offsets.with_desc(bounds)?);
        }
        let order: Vec<_> = (0..dim).chain([dim + 1, dim]).collect();
        let bounds = offsets.with_desc(bounds.append(rows.inner, 0)?.permute(&order)?)?;
        Ok(Dense::Copied(index_all_rows(&bounds, rows.len, rows.len + 1)?.erase()))
    };
    let (input, begins, ends) = (rows.read(dtype)?, bounds_from(0)?, bounds_from(1)?);
    let ranges =
        Ranges { input: input.as_slice(), begins: begins.as_slice(), ends: ends.as_slice() };
    let mut staged = rows.stage(&mut results, count)?;
    match reduction {
        Reduction::Sum => ranges.reduce(Op::Sum, initial, staged.place()),
        Reduction::Mean => ranges.mean(initial, staged.place()),
        Reduction::Min => ranges.reduce(Op::Min, initial, staged.place()),
        Reduction::Max => ranges.reduce(Op::Max, initial, staged.place()),
        Reduction::Prod => ranges.reduce(Op::Product, initial, staged.place()),
    }?;
    staged.finish()?;
    Ok(results)
}

/// The dimensions of `offsets` before their last, which `x` must have too.
fn batch_rank(x: &TensorView<'_>, offsets: &TensorView<'_>) -> Result<usize> {
    let (x, offsets) = (x.desc(), offsets.desc());
    match offsets.sizes().split_last() {
        Some((_, batch)) if batch.len() < x.rank() && x.sizes().starts_with(batch) => {
            Ok(batch.len())
        }
        _ => Err(Error::Invalid(format!(
            "the offsets ({offsets}) must have one dimension, or before their last the first sizes \
             of the input ({x})"
        ))),
    }
}

fn segment_count(x: &TensorView<'_>, offsets: &TensorView<'_>) -> Result<usize> {
    require_indices("the offsets", offsets, x)?;
    offsets.desc().sizes().last().and_then(|len| len.checked_sub(1)).ok_or_else(|| {
        Error::Invalid("there are no offsets; give one more than there are segments".into())
    })
}

struct Ranges<'a> {
    input: Slice<'a>,
    begins: Slice<'a>,
    ends: Slice<'a>,
}

impl Ranges<'_> {
    /// `op` over each, in the type of `results`.
    fn reduce(&self, op: Op, initial: Option<f64>, results: SliceMut<'_>) -> Result<()> {
        let (mut reduce, dtype) = (Reduce::new(op), results.dtype());
        if dtype != self.input.dtype() {
            reduce = reduce.map(&Map::cast().returning(dtype));
        }
        if let Some(initial) = initial {
            reduce = reduce.initial(scalar(dtype, initial));
        }
        reduce.segments(Segments::ranges(self.begins, self.ends)).run_into(self.input, results)
    }

    fn mean(&self, initial: Option<f64>, means: SliceMut<'_>) -> Result<()> {
        let total = if means.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
        let mut sums = scratch(means.stream(), total, means.capacity())?;
        self.reduce(Op::Sum, initial, sums.as_slice_mut())?;
        // SAFETY: one is arithmetic on unsigned integers, and the other on floats.
        let (distance, divide) = unsafe {
            let distance = "0 <= a && a < b && u64(b) <= len ? u64(b) - u64(a) : 0";
            let divide = BinaryMap::<Dyn, u64, Dyn>::new("b > 0 ? a / b : of_none");
            (BinaryMap::<Dyn, Dyn, u64>::new(distance), divide)
        };
        let distance = distance.arg("len", self.input.capacity() as u64);
        let lens = prims::transform_binary(self.begins, self.ends, &distance)?;
        let divide = divide.arg("of_none", scalar(total, initial.unwrap_or(f64::NAN)));
        prims::transform_binary_into(&sums, &lens, &divide.returning(means.dtype()), means)
    }
}
