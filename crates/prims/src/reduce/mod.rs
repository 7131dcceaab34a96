//! Reductions to one value.

use std::marker::PhantomData;

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut, kernel_params};

use crate::fold::{Fold, FoldParam};
use crate::func::Map;
use crate::index::IndexSliceMut;
use crate::kernels::Template;
use crate::op::{AnyOperator, Op, Operator};
use crate::segments::{SegmentedReduce, Segments};
use crate::{index, kernels, tuning};

/// `op` over all items, or its identity if there are none. The result stays on the device until it
/// is read. See [`Reduce`].
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[1.5f32, -2.0, 4.0])?;
/// assert_eq!(prims::reduce(&items, op::Sum)?.read()?, 3.5);
/// assert_eq!(prims::reduce(&items, op::Min)?.read()?, -2.0);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn reduce<T: Item>(input: impl AsSlice<T>, op: impl Into<Operator<T>>) -> Result<Scalar<T>> {
    Reduce::new(op).run(input)
}

/// Like [`reduce`], into a slice of one item.
pub fn reduce_into<T: Item>(
    input: impl AsSlice<T>,
    op: impl Into<Operator<T>>,
    result: impl AsSliceMut<T>,
) -> Result<()> {
    Reduce::new(op).run_into(input, result)
}

/// A reduction of items of type `T`, with an operator and a result of type `A`.
///
/// Your own operator sees the items in their order. Terms are grouped by the length and the device
/// alone, so floats give the same bits on every run. Scratch is one `A`, or 16 bytes if that is more,
/// for each resident block.
///
/// ```
/// # use warpwave::prims::{func::Map, op, Reduce};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let bytes = stream.upload(&[200u8, 100])?;
/// let wide_sum = Reduce::new(op::Sum).map(&Map::<u8, u64>::cast());
/// assert_eq!(wide_sum.initial(1).run(&bytes)?.read()?, 301);
///
/// // SAFETY: it is arithmetic on floats.
/// let square = unsafe { Map::<u8, f32>::new("f32(x) * x") };
/// assert_eq!(Reduce::new(op::Sum).map(&square).run(&bytes)?.read()?, 50_000.0);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reduce<A, T = A> {
    fold: Fold,
    types: PhantomData<fn(T) -> A>,
}

impl<A: Item> Reduce<A> {
    /// A reduction with `op`.
    pub fn new(op: impl Into<Operator<A>>) -> Self {
        Self { fold: Fold::new(op.into().0), types: PhantomData }
    }

    /// Reduces `map` of each item, in the same pass. [`Map::cast`] chooses the accumulator's type.
    pub fn map<T: Item>(self, map: &Map<T, A>) -> Reduce<A, T> {
        Reduce { fold: self.fold.with_map(&map.0), types: PhantomData }
    }
}

impl<A: Item, T: Item> Reduce<A, T> {
    /// Starts from `initial` instead of the operator's identity.
    pub fn initial(mut self, initial: A) -> Self {
        self.fold.initial = Some(initial.into());
        self
    }

    /// Reduces each segment on its own. It comes after the other options.
    pub fn segments(self, segments: Segments<'_>) -> SegmentedReduce<'_, A, T> {
        SegmentedReduce { fold: self.fold, segments, types: PhantomData }
    }

    /// Reduces to a new scalar.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Scalar<A>> {
        let input = input.as_slice();
        let mut result = Scalar::new(input.stream(), self.fold.result(input.dtype()))?;
        self.run_into(input, &mut result)?;
        Ok(result)
    }

    /// Reduces into a slice of one item.
    pub fn run_into(&self, input: impl AsSlice<T>, mut result: impl AsSliceMut<A>) -> Result<()> {
        run(input.as_slice().erase(), &self.fold, result.as_slice_mut().erase(), None)
    }
}

/// The least item and its index. The first NaN wins, and ties go to the lowest index. With no items
/// the value is the identity of [`Op::Min`] and the index has all bits set. Scratch is that of a
/// [`Reduce`].
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (value, index) = warpwave::prims::argmin(&stream.upload(&[7u8, 2, 9, 2])?)?;
/// assert_eq!((value.read()?, index.read()?), (2, 1));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn argmin<T: Item>(input: impl AsSlice<T>) -> Result<(Scalar<T>, Scalar<u64>)> {
    find_extreme(input.as_slice(), Op::Min)
}

/// The greatest item and its index, with the rules of [`argmin`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (value, index) = prims::argmax(stream.upload(&[7u8, 9, 2, 9])?)?;
/// assert_eq!((value.read()?, index.read()?), (9, 1));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn argmax<T: Item>(input: impl AsSlice<T>) -> Result<(Scalar<T>, Scalar<u64>)> {
    find_extreme(input.as_slice(), Op::Max)
}

/// Like [`argmin`], into slices of one item. The index is `u32`, `i32`, `u64` or `i64`.
pub fn argmin_into<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    mut value: impl AsSliceMut<T>,
    mut index: impl AsSliceMut<Index>,
) -> Result<()> {
    let index = Some(index.as_slice_mut().erase());
    run(input.as_slice().erase(), &extreme(Op::Min), value.as_slice_mut().erase(), index)
}

/// Like [`argmax`], into slices of one item. The index is `u32`, `i32`, `u64` or `i64`.
pub fn argmax_into<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    mut value: impl AsSliceMut<T>,
    mut index: impl AsSliceMut<Index>,
) -> Result<()> {
    let index = Some(index.as_slice_mut().erase());
    run(input.as_slice().erase(), &extreme(Op::Max), value.as_slice_mut().erase(), index)
}

fn extreme(op: Op) -> Fold {
    Fold::new(AnyOperator::Standard(op))
}

fn find_extreme<T: Item>(input: Slice<'_, T>, op: Op) -> Result<(Scalar<T>, Scalar<u64>)> {
    let mut value = Scalar::new(input.stream(), input.dtype())?;
    let mut index = Scalar::new(input.stream(), DType::U64)?;
    run(
        input.erase(),
        &extreme(op),
        value.as_slice_mut().erase(),
        Some(index.as_slice_mut().erase()),
    )?;
    Ok((value, index))
}

kernel_params! {
    struct ReduceParams<'a> {
        input: Slice<'a>,
        fold: FoldParam,
        value: SliceMut<'a>,
        index: IndexSliceMut<'a>,
        partials: SliceMut<'a, u64>,
    }
}

/// As in `grid.cuh`.
const COUNTER_WORDS: usize = 2;

/// The size of a value with its index.
const FOUND_BYTES: u32 = 16;

fn run(
    input: Slice<'_>,
    fold: &Fold,
    mut value: SliceMut<'_>,
    index: Option<SliceMut<'_>>,
) -> Result<()> {
    let (stream, dtype, len) = (input.stream(), input.dtype(), input.capacity());
    let fold = fold.bind(dtype)?;
    value.as_slice().require("the result", stream, 1)?;
    value.dtype().require("the result", fold.initial.dtype())?;
    if let Some(index) = &index {
        index.as_slice().require("the index", stream, 1)?;
        index::require_fit("the index", index.dtype(), len)?;
    }
    if len == 0 {
        value.set(fold.initial)?;
        return index.map_or(Ok(()), |mut index| index.fill_bytes(0xFF));
    }

    let total_bytes = fold.total_bytes();
    let shape = tuning::fold::reduce(dtype.container_bytes(), total_bytes, fold.is_plain);
    let name = match index {
        Some(_) => "ww::ArgReduce",
        None if fold.commutes => "ww::Reduce",
        None => "ww::ReduceInOrder",
    };
    let name = Template::new(name).arg(fold.template).arg(shape.items);
    // SAFETY: the types and capacities are checked above, and `partials` fits the launch.
    let kernel = unsafe { kernels::load(stream, "reduce/reduce.cu", name, shape) }?;
    let work = shape.work(len).per_multiprocessor(shape.resident_blocks);
    let blocks = kernel.blocks(work) as usize;
    let block_words = total_bytes.max(FOUND_BYTES).div_ceil(8) as usize;
    let mut partials =
        stream.alloc(if blocks > 1 { COUNTER_WORDS + blocks * block_words } else { 0 })?;
    partials.as_slice_mut().fill_bytes(0)?;

    let index = index.map(|index| IndexSliceMut::new("the index", index, len));
    let index = index.transpose()?.unwrap_or_default();
    let partials = partials.as_slice_mut();
    kernel.launch(stream, work, ReduceParams { input, fold: fold.param, value, index, partials })
}
