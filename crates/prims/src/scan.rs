//! Prefix scans.

use std::marker::PhantomData;

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use crate::block::lookback;
use crate::fold::{Fold, FoldParam};
use crate::func::Map;
use crate::kernels::Template;
use crate::op::Operator;
use crate::segments::{SegmentedScan, Segments};
use crate::{kernels, tuning};

/// For each item, `op` over the items up to and including it. See [`Scan`].
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let sizes = stream.upload(&[3u32, 1, 4])?;
/// assert_eq!(prims::inclusive_scan(&sizes, op::Sum)?.to_vec()?, [3, 4, 8]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn inclusive_scan<T: Item>(
    input: impl AsSlice<T>,
    op: impl Into<Operator<T>>,
) -> Result<Buffer<T>> {
    Scan::inclusive(op).run(input)
}

/// For each item, `op` over the items before it. See [`Scan`].
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let sizes = stream.upload(&[3u32, 1, 4])?;
/// assert_eq!(prims::exclusive_scan(&sizes, op::Sum)?.to_vec()?, [0, 3, 4]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn exclusive_scan<T: Item>(
    input: impl AsSlice<T>,
    op: impl Into<Operator<T>>,
) -> Result<Buffer<T>> {
    Scan::exclusive(op).run(input)
}

/// A prefix scan of items of type `T`, with an operator and results of type `A`, in one pass.
///
/// The operator sees the items in their order. Terms are grouped by the input's capacity and the
/// device alone, so floats give the same bits on every run. Scratch is about two `A`, or 8 bytes if
/// that is more, for each tile. A tile has 2048 numbers or more, or at least 512 structs.
///
/// ```
/// # use warpwave::prims::{self, op, Scan};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut sizes = stream.upload(&[3u32, 1, 4])?;
/// assert_eq!(prims::inclusive_scan(&sizes, op::Max)?.to_vec()?, [3, 3, 4]);
/// Scan::exclusive(op::Sum).initial(100).run_in_place(&mut sizes)?;
/// assert_eq!(sizes.to_vec()?, [100, 103, 104]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan<A, T = A> {
    fold: Fold,
    is_exclusive: bool,
    types: PhantomData<fn(T) -> A>,
}

impl<A: Item> Scan<A> {
    /// Output `i` covers the items `0..=i`.
    pub fn inclusive(op: impl Into<Operator<A>>) -> Self {
        Self { fold: Fold::new(op.into().0), is_exclusive: false, types: PhantomData }
    }

    /// Output `i` covers the items `0..i`.
    pub fn exclusive(op: impl Into<Operator<A>>) -> Self {
        Self { is_exclusive: true, ..Self::inclusive(op) }
    }

    /// Scans `map` of each item, in the same pass. [`Map::cast`] chooses the accumulator's type.
    pub fn map<T: Item>(self, map: &Map<T, A>) -> Scan<A, T> {
        Scan {
            fold: self.fold.with_map(&map.0),
            is_exclusive: self.is_exclusive,
            types: PhantomData,
        }
    }

    /// Replaces `items` with their scan.
    pub fn run_in_place(&self, mut items: impl AsSliceMut<A>) -> Result<()> {
        let items = items.as_slice_mut().erase();
        // SAFETY: each item is read and then written by one thread.
        self.queue(None, unsafe { items.alias() }, items)
    }
}

impl<A: Item, T: Item> Scan<A, T> {
    /// Starts from `initial` instead of the operator's identity.
    pub fn initial(mut self, initial: A) -> Self {
        self.fold.initial = Some(initial.into());
        self
    }

    /// Scans each segment on its own. It comes after the other options.
    pub fn segments(self, segments: Segments<'_>) -> SegmentedScan<'_, A, T> {
        let Self { fold, is_exclusive, types } = self;
        SegmentedScan { fold, is_exclusive, segments, types }
    }

    /// Scans into a new buffer of the input's length.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Buffer<A>> {
        let input = input.as_slice();
        let mut output = Buffer::like(input, self.fold.result(input.dtype()))?;
        self.run_into(input, &mut output)?;
        Ok(output)
    }

    /// Scans into `output`, which must have the input's capacity.
    pub fn run_into(&self, input: impl AsSlice<T>, mut output: impl AsSliceMut<A>) -> Result<()> {
        self.queue(None, input.as_slice().erase(), output.as_slice_mut().erase())
    }

    /// Like [`run_into`](Self::run_into), starting from the one item that `initial` holds on the
    /// device when the scan runs.
    ///
    /// ```
    /// # use warpwave::prims::{self, op, Scan};
    /// # let stream = warpwave::open("auto")?.stream()?;
    /// let (items, mut sums) = (stream.upload(&[3u32, 1, 4])?, stream.alloc(3)?);
    /// let total = prims::reduce(&items, op::Sum)?;
    /// Scan::exclusive(op::Sum).run_from_into(&total, &items, &mut sums)?;
    /// assert_eq!(sums.to_vec()?, [8, 11, 12]);
    /// # Ok::<(), warpwave::Error>(())
    /// ```
    pub fn run_from_into(
        &self,
        initial: impl AsSlice<A>,
        input: impl AsSlice<T>,
        mut output: impl AsSliceMut<A>,
    ) -> Result<()> {
        let initial = Some(initial.as_slice().erase());
        self.queue(initial, input.as_slice().erase(), output.as_slice_mut().erase())
    }

    fn queue(
        &self,
        initial: Option<Slice<'_>>,
        input: Slice<'_>,
        output: SliceMut<'_>,
    ) -> Result<()> {
        queue(initial, input, &self.fold, self.is_exclusive, output)
    }
}

kernel_params! {
    struct ScanParams<'a> {
        input: Slice<'a>,
        output: SliceMut<'a>,
        fold: FoldParam,
        initial: Option<Slice<'a>>,
        is_exclusive: u32,
        states: SliceMut<'a, u64>,
    }
}

fn queue(
    initial: Option<Slice<'_>>,
    input: Slice<'_>,
    fold: &Fold,
    is_exclusive: bool,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len) = (input.stream(), input.capacity());
    let fold = fold.bind(input.dtype())?;
    output.dtype().require("the output", fold.initial.dtype())?;
    output.as_slice().require("the output", stream, len)?;
    if let Some(initial) = initial {
        initial.dtype().require("the initial value", output.dtype())?;
        initial.require("the initial value", stream, 1)?;
    }
    if len == 0 {
        return Ok(());
    }

    let sizes = [input.dtype(), output.dtype()].map(DType::container_bytes);
    let shape = tuning::fold::scan(stream.device().info(), sizes, fold.is_plain, len);
    let name = Template::new("ww::Scan").arg(fold.template.clone()).arg(shape.items);
    // SAFETY: both slices have the kernel's types and the same capacity.
    let kernel = unsafe { kernels::load_early(stream, "scan.cu", name, shape) }?;
    let mut states = lookback::states(stream, shape.tiles(len), fold.total_bytes())?;
    let (states, is_exclusive) = (states.as_slice_mut(), is_exclusive.into());
    let params = ScanParams { input, output, fold: fold.param, initial, is_exclusive, states };
    kernel.launch(stream, shape.work(len), params)
}
