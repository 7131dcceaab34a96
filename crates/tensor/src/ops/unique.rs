//! Groups of equal elements, or of equal slices along a dimension.
//!
//! Slices are first given one key each, which compares as they do. After that the two cases differ
//! only in where the values come from.

use gpu_core::{DType, Dyn, Error, Result};
use prims::func::{BinaryMap, Map};
use prims::{Reduce, Runs, Scan, Segments, op};
use runtime::{AsSlice, AsSliceMut, Buffer, Scalar, Slice, SliceMut};
use smallvec::smallvec;

use super::allocate::{Allocate, result, scratch};
use super::copy::copy_into;
use super::layout::{Dense, Rows, Staged};
use super::types::input_type;
use crate::{TensorDesc, TensorView};

/// The options of [`unique`] and [`unique_consecutive`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Unique {
    inverse: bool,
    counts: bool,
    dim: Option<isize>,
}

impl Unique {
    /// Compares elements, and gives only the values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to give [`Uniques::inverse`].
    pub fn inverse(self, inverse: bool) -> Self {
        Self { inverse, ..self }
    }

    /// Whether to give [`Uniques::counts`].
    pub fn counts(self, counts: bool) -> Self {
        Self { counts, ..self }
    }

    /// Compares whole slices along this dimension, instead of elements.
    pub fn dim(self, dim: impl Into<Option<isize>>) -> Self {
        Self { dim: dim.into(), ..self }
    }
}

/// The results of [`unique`] and [`unique_consecutive`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Uniques<T> {
    /// The first element or slice of each group.
    pub values: T,
    /// The number of the group of each element, with the input's sizes, or of each slice.
    pub inverse: Option<T>,
    /// The size of each group.
    pub counts: Option<T>,
}

/// The distinct elements or slices of `x`, ascending. It waits for their number.
///
/// Elements compare with `==`, so each NaN is distinct. Slices are ordered by their first element
/// that differs, in row-major order.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops::{self, Unique}};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[7u8, 1, 2, 9, 7, 1])?;
/// let pairs = TensorView::row_major(&items, &[3, 2])?;
/// let options = Unique::new().counts(true).dim(0);
/// let distinct = ops::unique(&pairs, options, &stream)?;
/// assert_eq!(distinct.values.to_vec::<u8>()?, [2, 9, 7, 1]);
/// assert_eq!(distinct.counts.unwrap().to_vec::<i64>()?, [1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn unique<A: Allocate>(
    x: &TensorView<'_>,
    options: Unique,
    out: &A,
) -> Result<Uniques<A::Tensor>> {
    group(x, options, true, out)
}

/// Like [`unique`], but only neighbours in row-major order or along `dim` are grouped, and the groups
/// keep their order.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[7u8, 7, 1, 7])?;
/// let x = TensorView::row_major(&items, &[4])?;
/// let runs = ops::unique_consecutive(&x, ops::Unique::new().counts(true), &stream)?;
/// assert_eq!(runs.values.to_vec::<u8>()?, [7, 1, 7]);
/// assert_eq!(runs.counts.unwrap().to_vec::<i64>()?, [2, 1, 1]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn unique_consecutive<A: Allocate>(
    x: &TensorView<'_>,
    options: Unique,
    out: &A,
) -> Result<Uniques<A::Tensor>> {
    group(x, options, false, out)
}

fn group<A: Allocate>(
    x: &TensorView<'_>,
    options: Unique,
    sorts: bool,
    out: &A,
) -> Result<Uniques<A::Tensor>> {
    let (stream, dtype) = (x.stream(), input_type(x)?);
    let slices = options.dim.map(|dim| Slices::along(x, dim)).transpose()?;
    let keys = match &slices {
        Some(slices) => Dense::Copied(slices.keys(sorts)?),
        None => Dense::new(x)?,
    };
    let needs_order = options.inverse || slices.is_some();
    let lineup = if sorts { Lineup::sorted(keys, needs_order)? } else { Lineup::as_is(keys) };
    let (firsts, lens, count) = lineup.runs(options.counts || slices.is_some())?;

    let sizes = slices.as_ref().map_or(smallvec![count], |slices| slices.rows.sizes_with(count));
    let mut values = result(out, stream, dtype, &sizes)?;
    let sizes = slices.as_ref().map_or(x.desc().sizes(), |slices| slices.count());
    let inverse = options.inverse.then(|| result(out, stream, DType::I64, sizes));
    let mut inverse = inverse.transpose()?;
    let counts = options.counts.then(|| result(out, stream, DType::I64, &[count]));
    let mut counts = counts.transpose()?;

    match &slices {
        Some(slices) => slices.take(&lineup.first_indices(lens.slice(..count)?)?, &mut values),
        None => values.as_slice_mut().copy_from(firsts.slice(..count)?),
    }?;
    if let Some(inverse) = &mut inverse {
        lineup.number_groups(inverse.as_slice_mut().typed()?)?;
    }
    if let Some(counts) = &mut counts {
        counts.as_slice_mut().typed()?.copy_from(lens.slice(..count)?)?;
    }
    Ok(Uniques { values, inverse, counts })
}

/// Keys among which those of a group are neighbours.
struct Lineup<'a> {
    keys: Dense<'a>,
    /// The index that each had, if they were sorted and it is needed.
    order: Option<Buffer>,
}

impl<'a> Lineup<'a> {
    fn as_is(keys: Dense<'a>) -> Self {
        Self { keys, order: None }
    }

    fn sorted(keys: impl AsSlice<Dyn>, needs_order: bool) -> Result<Self> {
        let keys = keys.as_slice();
        let (stream, len) = (keys.stream(), keys.capacity());
        let index = if u32::try_from(len).is_ok() { DType::U32 } else { DType::U64 };
        let mut order = needs_order.then(|| scratch(stream, index, len)).transpose()?;
        let (sort, mut sorted) = (prims::Sort::new(), scratch(stream, keys.dtype(), len)?);
        match &mut order {
            Some(order) => sort.run_with_indices_into(keys, &mut sorted, order),
            None => sort.run_into(keys, &mut sorted),
        }?;
        Ok(Self { keys: Dense::Copied(sorted), order })
    }

    /// Each group's first key, its length if that is needed, and the number of groups, for which it
    /// waits.
    fn runs(&self, needs_lens: bool) -> Result<(Buffer, Buffer<i64>, usize)> {
        let keys = self.keys.as_slice();
        let (stream, len) = (keys.stream(), keys.capacity());
        let mut firsts = scratch(stream, keys.dtype(), len)?;
        let mut lens = stream.alloc(if needs_lens { len } else { 0 })?;
        let mut count = Scalar::new(stream, DType::U64)?;
        if needs_lens {
            Runs::new().encode_into(keys, &mut firsts, &mut lens, &mut count)?;
        } else {
            Runs::new().unique_into(keys, &mut firsts, &mut count)?;
        }
        Ok((firsts, lens, keys.with_len(&count)?.read_len()?))
    }

    /// Gives each key, where it was at first, the number of its group.
    fn number_groups(&self, numbers: SliceMut<'_, i64>) -> Result<()> {
        let keys = self.keys.as_slice();
        let Some(order) = &self.order else { return number_runs(keys, 1, numbers) };
        let mut lined_up = keys.stream().alloc(keys.capacity())?;
        number_runs(keys, 1, lined_up.as_slice_mut())?;
        prims::scatter(&lined_up, order, numbers)
    }

    /// The index that the first key of each group had.
    fn first_indices(&self, lens: Slice<'_, i64>) -> Result<Buffer> {
        let starts = prims::exclusive_scan(lens, op::Sum)?;
        match &self.order {
            Some(order) => prims::gather(order, &starts),
            None => Ok(starts.erase()),
        }
    }
}

/// Gives each row of `width` items the number of its run of equal rows.
fn number_runs(rows: Slice<'_>, width: usize, numbers: SliceMut<'_, i64>) -> Result<()> {
    if rows.capacity() == 0 {
        return Ok(());
    }
    // SAFETY: it only compares its operands.
    let differ = unsafe { BinaryMap::<Dyn, Dyn, u8>::new("a != b") };
    let (earlier, later) = (rows.slice(..rows.capacity() - width)?, rows.slice(width..)?);
    let mut changes = prims::transform_binary(earlier, later, &differ)?;
    if width > 1 {
        changes = Reduce::new(op::Max).segments(Segments::Rows(width)).run(&changes)?;
    }
    let (mut first, others) = numbers.split_at(1)?;
    first.fill_bytes(0)?;
    Scan::inclusive(op::Sum).map(&Map::cast()).run_into(&changes, others)
}

/// A tensor as its slices along one dimension.
struct Slices<'a> {
    x: &'a TensorView<'a>,
    /// Each has one element of every slice.
    rows: Rows<'a>,
    /// The slices, one after the other.
    elements: Dense<'a>,
}

impl<'a> Slices<'a> {
    fn along(x: &'a TensorView<'a>, dim: isize) -> Result<Self> {
        let desc = x.desc();
        if desc.rank() == 0 {
            return Err(Error::Dim(format!("{desc} has no dimension {dim}; name none")));
        }
        let rows = Rows::along(x, dim)?;
        if rows.count() == 0 {
            return Err(Error::Invalid(format!(
                "the slices of {desc} along dimension {dim} are empty, and cannot be compared"
            )));
        }
        let mut order: Vec<_> = (0..desc.rank()).collect();
        order[..=rows.dim].rotate_right(1);
        Ok(Self { x, elements: Dense::permuted(x, &order, desc.dtype())?, rows })
    }

    /// Their number, as the sizes of a result with one element for each.
    fn count(&self) -> &[usize] {
        std::slice::from_ref(&self.rows.len)
    }

    /// A key for each slice. Keys are ordered as the slices are if `sorts`, and otherwise those of
    /// neighbours are equal if the slices are.
    fn keys(&self, sorts: bool) -> Result<Buffer> {
        let (count, width) = (self.rows.len, self.rows.count());
        if sorts && count > 0 {
            let rows = self.rows.read(self.x.desc().dtype())?;
            return condense(rows.as_slice(), count);
        }
        let mut keys = self.x.stream().alloc(count)?;
        number_runs(self.elements.as_slice(), width, keys.as_slice_mut())?;
        Ok(keys.erase())
    }

    /// Copies the slices at `indices` to `result`.
    fn take(&self, indices: &Buffer, result: &mut impl AsSliceMut<Dyn>) -> Result<()> {
        let (count, width, Rows { outer, inner, .. }) =
            (indices.capacity(), self.rows.count(), &self.rows);
        if count == 0 {
            return Ok(());
        }
        // SAFETY: it is unsigned arithmetic.
        let edge = unsafe { Map::<Dyn, u64>::new("(u64(x) + next) * width") };
        let edge = edge.arg("width", width as u64);
        let begins = prims::transform(indices, &edge.clone().arg("next", 0u64))?;
        let ends = prims::transform(indices, &edge.arg("next", 1u64))?;
        let mut targets = self.x.stream().alloc(count)?;
        prims::sequence(&mut targets, 0, width as u64)?;
        let mut staged =
            Staged::new(result.as_slice_mut(), &[*outer, count, *inner], &[*inner, width, 1])?;
        let segments = Segments::ranges(&begins, &ends);
        prims::copy_segments(&self.elements, segments, &targets, staged.place())?;
        staged.finish()
    }
}

/// Turns rows of `len` items into one row of keys that are ordered as the columns are.
///
/// Each round replaces the items with their ranks, which fit 32 bits, and joins every two rows into
/// one. All rounds together sort twice as many items as there are, however many rows that is.
fn condense(rows: Slice<'_>, len: usize) -> Result<Buffer> {
    let (stream, height) = (rows.stream(), rows.capacity() / len);
    if height == 1 {
        return rows.to_buffer();
    }
    if u32::try_from(rows.capacity()).is_err() {
        let limit = "slices can be sorted only in a tensor of under 2^32 elements; split it";
        return Err(Error::Invalid(limit.into()));
    }
    let mut ranks = stream.alloc::<i64>(rows.capacity())?;
    Lineup::sorted(rows, true)?.number_groups(ranks.as_slice_mut())?;

    // Of an odd number of rows, the first stays alone.
    let (alone, pairs) = (height % 2 * len, height / 2);
    let every_other = |offset| {
        let desc = TensorDesc::strided(DType::I64, &[pairs, len], &[2 * len, 1], offset)?;
        Dense::new(&TensorView::new(ranks.as_slice(), desc)?)
    };
    let mut joined = scratch(stream, DType::U64, alone + pairs * len)?;
    let (first, others) = joined.as_slice_mut().split_at(alone)?;
    copy_into(&TensorView::row_major(ranks.as_slice(), &[alone])?, &[], first)?;
    // SAFETY: it is unsigned arithmetic.
    let join = unsafe { BinaryMap::<Dyn, Dyn, u64>::new("u64(a) << 32 | u64(b)") };
    let (high, low) = (every_other(alone)?, every_other(alone + len)?);
    prims::transform_binary_into(high, low, &join, others.typed()?)?;
    drop(ranks);
    condense(joined.as_slice(), len)
}
