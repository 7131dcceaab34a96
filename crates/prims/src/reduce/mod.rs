//! Reductions to one value.

use gpu_core::{DType, Dyn, Item, Result};
use runtime::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut, kernel_params};

use crate::kernels::Template;
use crate::op::{BoundOperator, Op};
use crate::{index, kernels, tuning};

/// `op` over all items, or its identity if there are none. The result stays on the device until it
/// is read.
///
/// A float sum has the same bits on every run on one device. Scratch is 16 bytes for each resident
/// block.
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[1.5f32, -2.0, 4.0])?;
/// assert_eq!(prims::reduce(&items, op::Sum)?.read()?, 3.5);
/// assert_eq!(prims::reduce(&items, op::Min)?.read()?, -2.0);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn reduce<T: Item>(input: impl AsSlice<T>, op: Op) -> Result<Scalar<T>> {
    let input = input.as_slice();
    let mut result = Scalar::new(input.stream(), input.dtype())?;
    reduce_into(input, op, &mut result)?;
    Ok(result)
}

/// Like [`reduce`], into a slice of one item.
pub fn reduce_into<T: Item>(
    input: impl AsSlice<T>,
    op: Op,
    mut result: impl AsSliceMut<T>,
) -> Result<()> {
    run(input.as_slice().erase(), op, result.as_slice_mut().erase(), None)
}

/// The least item and its index. The first NaN wins, and ties go to the lowest index. With no items
/// the value is the identity of [`Op::Min`] and the index has all bits set.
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
    run(input.as_slice().erase(), Op::Min, value.as_slice_mut().erase(), index)
}

/// Like [`argmax`], into slices of one item. The index is `u32`, `i32`, `u64` or `i64`.
pub fn argmax_into<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    mut value: impl AsSliceMut<T>,
    mut index: impl AsSliceMut<Index>,
) -> Result<()> {
    let index = Some(index.as_slice_mut().erase());
    run(input.as_slice().erase(), Op::Max, value.as_slice_mut().erase(), index)
}

fn find_extreme<T: Item>(input: Slice<'_, T>, op: Op) -> Result<(Scalar<T>, Scalar<u64>)> {
    let mut value = Scalar::new(input.stream(), input.dtype())?;
    let mut index = Scalar::new(input.stream(), DType::U64)?;
    run(input.erase(), op, value.as_slice_mut().erase(), Some(index.as_slice_mut().erase()))?;
    Ok((value, index))
}

kernel_params! {
    struct ReduceParams<'a> {
        input: Slice<'a>,
        identity: Dyn,
        value: SliceMut<'a>,
        index: Option<SliceMut<'a>>,
        index_words: u32,
        partials: SliceMut<'a, u64>,
    }
}

/// The largest total of a block is a value with its index.
const WORDS_PER_BLOCK: usize = 2;

fn run(
    input: Slice<'_>,
    op: Op,
    mut value: SliceMut<'_>,
    index: Option<SliceMut<'_>>,
) -> Result<()> {
    let (stream, dtype, len) = (input.stream(), input.dtype(), input.capacity());
    let BoundOperator { functor, identity, .. } = op.bind(dtype)?;
    value.as_slice().require("the result", stream, 1)?;
    value.dtype().require("the result", dtype)?;
    if let Some(index) = &index {
        index.as_slice().require("the index", stream, 1)?;
        index::require_fit("the index", index.dtype(), len)?;
    }
    if len == 0 {
        value.set(identity)?;
        return index.map_or(Ok(()), |mut index| index.fill_bytes(0xFF));
    }

    let shape = tuning::reduce(dtype.container_bytes());
    let template = if index.is_some() { "ArgReduce" } else { "Reduce" };
    let name =
        Template::new(format!("ww::{template}")).arg(functor.item).arg(&functor).arg(shape.items);
    // SAFETY: the types and capacities are checked above, and `partials` fits the launch.
    let kernel = unsafe { kernels::load(stream, "reduce/reduce.cu", name, shape) }?;
    let work = shape.work(len).per_multiprocessor(shape.resident_blocks);
    let blocks = kernel.blocks(work) as usize;
    let mut partials = stream.alloc(if blocks > 1 { 1 + blocks * WORDS_PER_BLOCK } else { 0 })?;
    partials.as_slice_mut().fill_bytes(0)?;

    let index_words = index.as_ref().map_or(0, |index| index.dtype().bits() / u32::BITS);
    let partials = partials.as_slice_mut();
    kernel.launch(
        stream,
        work,
        ReduceParams { input, identity, value, index, index_words, partials },
    )
}
