//! A reduction of each segment.

use std::marker::PhantomData;

use gpu_core::{Error, Item, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use super::{Segments, SegmentsParam, rows, teams};
use crate::fold::{BoundFold, Fold, FoldParam};
use crate::index::IndexSliceMut;
use crate::kernels::Template;
use crate::result_len::ResultLen;

/// A [`Reduce`](crate::Reduce) with one result for each segment. An empty segment gets the initial
/// value, and segments may overlap.
///
/// The work is balanced for any sizes of segments. Terms keep their order, and are grouped by the
/// segments' bounds, the capacities and the device alone, so floats give the same bits on every
/// run. Scratch is at most 4 MiB.
///
/// ```
/// # use warpwave::prims::{op, Reduce, Segments};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3u32, 1, 4, 1, 5, 9])?;
/// let offsets = stream.upload(&[0u32, 2, 2, 6])?;
/// let sums = Reduce::new(op::Sum).segments(Segments::offsets(&offsets)).run(&items)?;
/// assert_eq!(sums.to_vec()?, [4, 0, 19]);
///
/// let argmin = Reduce::new(op::Min).segments(Segments::Rows(3));
/// let (least, columns) = argmin.run_with_indices(&items)?;
/// assert_eq!((least.to_vec()?, columns.to_vec()?), (vec![1, 1], vec![1, 0]));
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SegmentedReduce<'a, A, T = A> {
    pub(crate) fold: Fold,
    pub(crate) segments: Segments<'a>,
    pub(crate) types: PhantomData<fn(T) -> A>,
}

impl<A: Item, T: Item> SegmentedReduce<'_, A, T> {
    /// Reduces into a new buffer. If the number of segments lives on the device, so does its length.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Buffer<A>> {
        let (values, len) = self.run_to_new(input.as_slice().erase(), None)?;
        len.attach(values)
    }

    /// Reduces into `results`, which must have the [capacity](Segments::capacity) of the segments.
    pub fn run_into(&self, input: impl AsSlice<T>, mut results: impl AsSliceMut<A>) -> Result<()> {
        let (input, results) = (input.as_slice().erase(), results.as_slice_mut().erase());
        queue(input, &self.fold, self.segments, results, None, None)
    }

    /// Each segment's least or greatest value and its index, with the rules of
    /// [`argmin`](crate::argmin). The operator must be `Min` or `Max`, with no initial value.
    pub fn run_with_indices(&self, input: impl AsSlice<T>) -> Result<(Buffer<A>, Buffer<u64>)> {
        let input = input.as_slice().erase();
        let mut indices = input.stream().alloc(self.segments.capacity(input)?)?;
        let (values, len) = self.run_to_new(input, Some(indices.as_slice_mut().erase()))?;
        len.attach_both(values, indices)
    }

    /// Like [`run_with_indices`](Self::run_with_indices), into slices with the capacity of the
    /// segments. Indices are `u32`, `i32`, `u64` or `i64`.
    pub fn run_with_indices_into<Index: Item>(
        &self,
        input: impl AsSlice<T>,
        mut values: impl AsSliceMut<A>,
        mut indices: impl AsSliceMut<Index>,
    ) -> Result<()> {
        let (values, indices) = (values.as_slice_mut().erase(), indices.as_slice_mut().erase());
        queue(input.as_slice().erase(), &self.fold, self.segments, values, Some(indices), None)
    }

    fn run_to_new(
        &self,
        input: Slice<'_>,
        indices: Option<SliceMut<'_>>,
    ) -> Result<(Buffer<A>, ResultLen)> {
        let (stream, segments) = (input.stream(), self.segments.check(input)?);
        let (dtype, room) = (self.fold.result(input.dtype()), segments.capacity(input.capacity()));
        let mut values = Buffer::new(stream, dtype, room, MemoryKind::Device)?;
        let is_counted = room > 0 && segments.begins.unwrap_or(input).has_device_len();
        let mut len = ResultLen::new(stream, is_counted)?;
        queue(input, &self.fold, self.segments, values.as_slice_mut(), indices, len.place())?;
        Ok((values.typed()?, len))
    }
}

kernel_params! {
    /// `ww::ReduceOperands`.
    pub(super) struct Operands<'a> {
        input: Slice<'a>,
        segments: SegmentsParam<'a>,
        fold: FoldParam,
        values: SliceMut<'a>,
        indices: IndexSliceMut<'a>,
        count: Option<SliceMut<'a, u64>>,
    }
}

impl Operands<'_> {
    pub(super) fn reborrow(&mut self) -> Operands<'_> {
        Operands {
            values: self.values.as_slice_mut(),
            indices: self.indices.reborrow(),
            count: self.count.as_mut().map(SliceMut::as_slice_mut),
            ..*self
        }
    }
}

/// A type of `goals.cuh`.
pub(super) struct Goal {
    pub(super) template: Template,
    pub(super) total_bytes: u32,
    pub(super) commutes: bool,
}

impl Goal {
    /// The most bytes of a value with its index.
    const FOUND_BYTES: u32 = 16;

    pub(super) fn combining(fold: &BoundFold) -> Self {
        let template = Template::new("ww::Combining").arg(fold.template.clone());
        Self { template, total_bytes: fold.total_bytes(), commutes: fold.commutes }
    }

    fn seeking(fold: &BoundFold) -> Self {
        let template = Template::new("ww::Seeking").arg(fold.template.clone());
        Self { template, total_bytes: Self::FOUND_BYTES, commutes: true }
    }
}

fn queue(
    input: Slice<'_>,
    fold: &Fold,
    segments: Segments<'_>,
    values: SliceMut<'_>,
    indices: Option<SliceMut<'_>>,
    count: Option<SliceMut<'_, u64>>,
) -> Result<()> {
    let (stream, len) = (input.stream(), input.capacity());
    let (bound, segments) = (fold.bind(input.dtype())?, segments.check(input)?);
    let room = segments.capacity(len);
    values.dtype().require("the output", bound.initial.dtype())?;
    values.as_slice().require("the output", stream, room)?;
    let (goal, indices) = match indices {
        None => (Goal::combining(&bound), IndexSliceMut::default()),
        Some(indices) if fold.picks_an_item() => {
            let operand = "the slice of indices";
            indices.as_slice().require(operand, stream, room)?;
            let indices = IndexSliceMut::new(operand, indices, segments.longest(len))?;
            (Goal::seeking(&bound), indices)
        }
        Some(_) => {
            let remedy = "use op::Min or op::Max, with no initial value";
            return Err(Error::Invalid(format!("this reduction has no indices; {remedy}")));
        }
    };
    if room == 0 {
        return Ok(());
    }

    let operands = Operands { input, segments, fold: bound.param, values, indices, count };
    let reduce = if segments.are_rows() { rows::reduce } else { teams::reduce };
    // SAFETY: all is checked above.
    unsafe { reduce(&goal, operands) }
}
