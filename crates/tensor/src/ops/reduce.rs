//! Sums and extremes over dimensions.

use std::cmp::Reverse;

use gpu_core::{DType, Dyn, Error, Result};
use prims::func::Map;
use prims::op::Op;
use prims::{Reduce, Scan, Segments};
use runtime::{AsSlice, AsSliceMut, SliceMut};

use super::allocate::{Allocate, result, scratch};
use super::dims::{self, require_elements};
use super::layout::{Dense, Rows};
use super::segments::Reduction;
use super::small::{Ranks, Small};
use super::types::{Category, input_type};
use crate::TensorView;
use crate::desc::PerDim;

/// The sums over `dims`, or over all dimensions if that is empty. With `keepdim` they stay, with a
/// size of 1.
///
/// Elements are first cast to `dtype`. Without one, bools and integers are summed as `i64` and
/// floats as they are. Integers wrap, and `f16` and `bf16` accumulate in `f32`.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::sum(&x, &[-1], false, None, &stream)?.to_vec::<i64>()?, [6, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn sum<A: Allocate>(
    x: &TensorView<'_>,
    dims: &[isize],
    keepdim: bool,
    dtype: Option<DType>,
    out: &A,
) -> Result<A::Tensor> {
    let (over, terms) = (Over::new(x, dims)?, Terms::of(x, dtype)?);
    let mut sums = result(out, x.stream(), terms.sum, &over.sizes(keepdim))?;
    if x.desc().is_empty() {
        sums.as_slice_mut().fill_bytes(0)?;
        return Ok(sums);
    }
    if over.reduce_if_small(Reduction::Sum, sums.as_slice_mut())? {
        return Ok(sums);
    }
    let reduce = Reduce::new(Op::Sum);
    let reduce = terms.cast().iter().fold(reduce, Reduce::map);
    over.reduce(reduce, terms.read, sums.as_slice_mut())?;
    Ok(sums)
}

/// Up to this length, scanning a single row as a segment saves the scratch and its clearing.
const SHORT_ROW: usize = 1 << 11;

/// For each element, the [`sum`] of those up to and including it along `dim`.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::cumsum(&x, 1, None, &stream)?.to_vec::<i64>()?, [3, 4, 6, 0, 5, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn cumsum<A: Allocate>(
    x: &TensorView<'_>,
    dim: isize,
    dtype: Option<DType>,
    out: &A,
) -> Result<A::Tensor> {
    let (rows, terms) = (Rows::along(x, dim)?, Terms::of(x, dtype)?);
    let mut sums = result(out, x.stream(), terms.sum, x.desc().sizes())?;
    if let Some(small) = Small::unless_dense(&rows).filter(|_| terms.sum != DType::Bool) {
        small.cumsum(sums.as_slice_mut())?;
        return Ok(sums);
    }
    let mut staged = rows.stage(&mut sums, rows.len)?;
    let scan = terms.cast().iter().fold(Scan::inclusive(Op::Sum), Scan::map);
    let input = rows.read(terms.read)?;
    match rows.count() {
        1 if rows.len > SHORT_ROW => scan.run_into(input, staged.place()),
        _ => scan.segments(Segments::Rows(rows.len)).run_into(input, staged.place()),
    }?;
    staged.finish()?;
    Ok(sums)
}

/// The least elements over `dims`, which are as for [`sum`] and must not be empty. A NaN wins.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::amin(&x, &[0], false, &stream)?.to_vec::<i32>()?, [0, 1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn amin<A: Allocate>(
    x: &TensorView<'_>,
    dims: &[isize],
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    extremes(x, Op::Min, dims, keepdim, out)
}

/// The greatest elements, with the rules of [`amin`].
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::amax(&x, &[1], false, &stream)?.to_vec::<i32>()?, [3, 5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn amax<A: Allocate>(
    x: &TensorView<'_>,
    dims: &[isize],
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    extremes(x, Op::Max, dims, keepdim, out)
}

/// The index along `dim` of each least element, or without a `dim` its row-major index among all.
/// The first NaN wins, and ties go to the lowest index.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::argmin(&x, None, false, &stream)?.to_vec::<i64>()?, [3]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn argmin<A: Allocate>(
    x: &TensorView<'_>,
    dim: Option<isize>,
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    extreme_indices(x, Op::Min, dim, keepdim, out)
}

/// The index of each greatest element, with the rules of [`argmin`].
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::argmax(&x, Some(1), false, &stream)?.to_vec::<i64>()?, [0, 1]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn argmax<A: Allocate>(
    x: &TensorView<'_>,
    dim: Option<isize>,
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    extreme_indices(x, Op::Max, dim, keepdim, out)
}

fn extremes<A: Allocate>(
    x: &TensorView<'_>,
    op: Op,
    dims: &[isize],
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    let (over, dtype) = (Over::new(x, dims)?, input_type(x)?);
    if dims.is_empty() && x.desc().is_empty() {
        return Err(Error::Invalid(nothing_to_pick(x)));
    }
    over.require_elements()?;
    let mut values = result(out, x.stream(), dtype, &over.sizes(keepdim))?;
    let reduction = if matches!(op, Op::Min) { Reduction::Min } else { Reduction::Max };
    if !x.desc().is_empty() && !over.reduce_if_small(reduction, values.as_slice_mut())? {
        over.reduce(Reduce::new(op), dtype, values.as_slice_mut())?;
    }
    Ok(values)
}

fn extreme_indices<A: Allocate>(
    x: &TensorView<'_>,
    op: Op,
    dim: Option<isize>,
    keepdim: bool,
    out: &A,
) -> Result<A::Tensor> {
    let (over, dtype) = (Over::new(x, dim.as_slice())?, input_type(x)?);
    if dim.is_none() && x.desc().is_empty() {
        return Err(Error::Dim(nothing_to_pick(x)));
    }
    over.require_elements()?;
    let mut indices = result(out, x.stream(), DType::I64, &over.sizes(keepdim))?;
    if x.desc().is_empty() {
        return Ok(indices);
    }
    let rows = dim.map(|dim| Rows::along(x, dim)).transpose()?;
    if let Some(small) = rows.as_ref().and_then(Small::unless_dense) {
        small.sort(Ranks::Extreme, matches!(op, Op::Max), None, indices.as_slice_mut())?;
        return Ok(indices);
    }
    let input = match &rows {
        Some(rows) => rows.read(dtype)?,
        None => Dense::new(x)?,
    };
    let count = indices.as_slice().capacity();
    let values = scratch(x.stream(), dtype, count)?;
    match (count, op) {
        (1, Op::Min) => prims::argmin_into(input, values, &mut indices),
        (1, _) => prims::argmax_into(input, values, &mut indices),
        _ => Reduce::new(op).segments(Segments::Rows(over.len())).run_with_indices_into(
            input,
            values,
            &mut indices,
        ),
    }?;
    Ok(indices)
}

fn nothing_to_pick(x: &TensorView<'_>) -> String {
    format!("{} has no element to pick; name a dimension that is not empty", x.desc())
}

/// The types on the way from elements to their sum.
struct Terms {
    /// What the primitive reads.
    read: DType,
    sum: DType,
}

impl Terms {
    fn of(x: &TensorView<'_>, dtype: Option<DType>) -> Result<Self> {
        let element = x.desc().dtype();
        let is_float = Category::of("the input", element)? == Category::Float;
        let sum = dtype.unwrap_or(if is_float { element } else { DType::I64 });
        // A primitive's cast saturates where PyTorch's wraps, so that one is left to the copy.
        let wraps = Category::of("the result", sum)? == Category::Integer && is_float;
        Ok(Self { read: if wraps { sum } else { element }, sum })
    }

    fn cast(&self) -> Option<Map<Dyn, Dyn>> {
        (self.read != self.sum).then(|| Map::cast().returning(self.sum))
    }
}

/// The dimensions over which a tensor is reduced.
struct Over<'a> {
    x: &'a TensorView<'a>,
    is_reduced: PerDim<bool>,
}

impl<'a> Over<'a> {
    fn new(x: &'a TensorView<'a>, dims: &[isize]) -> Result<Self> {
        let mut is_reduced = dims::named(x.desc(), dims)?;
        if dims.is_empty() {
            is_reduced.fill(true);
        }
        Ok(Self { x, is_reduced })
    }

    fn dims(&self) -> impl Iterator<Item = usize> {
        (0..self.is_reduced.len()).filter(|&dim| self.is_reduced[dim])
    }

    fn require_elements(&self) -> Result<()> {
        self.dims().try_for_each(|dim| require_elements(self.x.desc(), dim))
    }

    /// The elements in each result, of a tensor that has some.
    fn len(&self) -> usize {
        self.dims().map(|dim| self.x.desc().sizes()[dim]).product()
    }

    fn sizes(&self, keepdim: bool) -> PerDim {
        let all = self.x.desc().sizes().iter().zip(&self.is_reduced);
        all.filter_map(
            |(&size, &is_reduced)| {
                if is_reduced { keepdim.then_some(1) } else { Some(size) }
            },
        )
        .collect()
    }

    /// Reduces one dimension of a small tensor, if that saves a copy. It tells whether it did.
    fn reduce_if_small(&self, reduction: Reduction, results: SliceMut<'_>) -> Result<bool> {
        let (mut dims, dtype) = (self.dims(), self.x.desc().dtype());
        let (Some(dim), None) = (dims.next(), dims.next()) else { return Ok(false) };
        let rows = Rows::along(self.x, dim.cast_signed())?;
        match Small::unless_dense(&rows) {
            Some(small) if results.dtype() == dtype && dtype != DType::Bool => {
                small.reduce(reduction, None, None, results).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Reduces the elements, read as `dtype`. The tensor must have some.
    fn reduce(&self, reduce: Reduce<Dyn>, dtype: DType, results: SliceMut<'_>) -> Result<()> {
        // The reduced dimensions come last, as they lie in memory: the order of terms is free.
        let strides = self.x.desc().strides();
        let mut order: PerDim = (0..strides.len()).collect();
        order.sort_by_key(|&dim| self.is_reduced[dim].then_some(Reverse(strides[dim])));
        let input = Dense::permuted(self.x, &order, dtype)?;
        match results.capacity() {
            1 => reduce.run_into(input, results),
            _ => reduce.segments(Segments::Rows(self.len())).run_into(input, results),
        }
    }
}
