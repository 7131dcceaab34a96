//! A scan of each segment.

use std::marker::PhantomData;

use gpu_core::{Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use super::plan::{PlanParam, SegmentPlan};
use super::{Segments, SegmentsParam, rows};
use crate::fold::{Fold, FoldParam};
use crate::kernels::{self, Template};
use crate::tuning;

/// A [`Scan`](crate::Scan) that starts afresh, from the initial value, in each segment.
///
/// The work is balanced for any sizes of segments. Terms keep their order, and are grouped by those
/// sizes and the device alone, so floats give the same bits on every run. Scratch is at most
/// 4 MiB and 1% of the items and offsets.
///
/// ```
/// # use warpwave::prims::{op, Scan, Segments};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut items = stream.upload(&[3u32, 1, 4, 1, 5, 9])?;
/// let sums = Scan::inclusive(op::Sum).segments(Segments::Rows(3)).run(&items)?;
/// assert_eq!(sums.to_vec()?, [3, 4, 8, 1, 6, 15]);
///
/// let offsets = stream.upload(&[1u32, 3, 5])?;
/// Scan::exclusive(op::Sum).segments(Segments::offsets(&offsets)).run_in_place(&mut items)?;
/// assert_eq!(items.to_vec()?, [3, 0, 1, 0, 1, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SegmentedScan<'a, A, T = A> {
    pub(crate) fold: Fold,
    pub(crate) is_exclusive: bool,
    pub(crate) segments: Segments<'a>,
    pub(crate) types: PhantomData<fn(T) -> A>,
}

impl<A: Item> SegmentedScan<'_, A> {
    /// Replaces the items of each segment with their scan.
    pub fn run_in_place(&self, mut items: impl AsSliceMut<A>) -> Result<()> {
        let items = items.as_slice_mut().erase();
        // SAFETY: a block reads a tile before it writes it, and only overlapping segments, whose
        // results are unspecified, put an item in two tiles.
        queue(unsafe { items.alias() }, &self.fold, self.is_exclusive, self.segments, items)
    }
}

impl<A: Item, T: Item> SegmentedScan<'_, A, T> {
    /// Scans into a new buffer of the input's length. Items in no segment are zero there.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Buffer<A>> {
        let input = input.as_slice();
        let mut output = Buffer::like(input, self.fold.result(input.dtype()))?;
        if !matches!(self.segments, Segments::Rows(_)) {
            output.as_slice_mut().fill_bytes(0)?;
        }
        self.run_into(input, &mut output)?;
        Ok(output)
    }

    /// Scans into `output`, which must have the input's capacity.
    pub fn run_into(&self, input: impl AsSlice<T>, mut output: impl AsSliceMut<A>) -> Result<()> {
        let (input, output) = (input.as_slice().erase(), output.as_slice_mut().erase());
        queue(input, &self.fold, self.is_exclusive, self.segments, output)
    }
}

kernel_params! {
    struct ScanParams<'a> {
        input: Slice<'a>,
        segments: SegmentsParam<'a>,
        plan: PlanParam<'a>,
        fold: FoldParam,
        output: SliceMut<'a>,
        is_exclusive: u32,
        tails: SliceMut<'a, u8>,
        is_second_launch: u32,
    }
}

fn queue(
    input: Slice<'_>,
    fold: &Fold,
    is_exclusive: bool,
    segments: Segments<'_>,
    mut output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len) = (input.stream(), input.capacity());
    let (fold, segments) = (fold.bind(input.dtype())?, segments.check(input)?);
    output.dtype().require("the output", fold.initial.dtype())?;
    output.as_slice().require("the output", stream, len)?;
    if len == 0 || segments.capacity(len) == 0 {
        return Ok(());
    }

    if segments.are_rows() {
        // SAFETY: all is checked above.
        return unsafe { rows::scan(input, &fold, is_exclusive, segments, output) };
    }

    let total_bytes = fold.total_bytes();
    let shape = tuning::segments::scan(input.dtype().container_bytes().max(total_bytes));
    let name = Template::new("ww::SegmentedScan").arg(fold.template).arg(shape.items);
    // SAFETY: both slices have the kernel's types and one capacity, the scratch fits the shares, and
    // both launches find the offsets that were measured.
    let kernel = unsafe { kernels::load_early(stream, "segments/scan.cu", name, shape) }?;
    let mut plan = SegmentPlan::new(input, segments, shape)?;
    // The last share has no tail that another needs.
    let tail_count = plan.shares() - 1;
    let mut tails = stream.alloc(tail_count * total_bytes as usize)?;
    plan.launch_twice(|plan, work, is_second_launch| {
        if tail_count == 0 && is_second_launch == 0 {
            return Ok(());
        }
        let params = ScanParams {
            input,
            segments,
            plan,
            fold: fold.param,
            output: output.as_slice_mut(),
            is_exclusive: is_exclusive.into(),
            tails: tails.as_slice_mut(),
            is_second_launch,
        };
        kernel.launch(stream, work, params)
    })
}
