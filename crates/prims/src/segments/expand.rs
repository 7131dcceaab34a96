//! Giving each source as many outputs as its count says.

use gpu_core::{DType, Item, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, FaultFlag, Scalar, Slice, SliceMut, kernel_params};

use super::plan::{Plan, PlanParam};
use crate::index::{IndexSlice, IndexSliceMut};
use crate::kernels::{self, moved_as};
use crate::result_len::ResultLen;
use crate::tuning::segments::{EXPAND, MEASURE};

/// Gives source `i` a run of `counts[i]` outputs. For each output, the first buffer has its source
/// and the second its rank in that source's run. With the matches of each row as counts, this is
/// the second half of a join.
///
/// Both buffers have room for `capacity` outputs, and their length stays on the device. If there
/// are more outputs, they get the first ones and the stream's next wait returns an error. So it
/// does for a negative count, which counts as 0. Counts are `u32`, `i32`, `u64` or `i64`.
///
/// The work is balanced for any counts. Scratch is 8 bytes a count.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (sources, ranks) = warpwave::prims::expand(&stream.upload(&[2u32, 0, 3])?, 100)?;
/// assert_eq!(sources.to_vec()?, [0, 0, 2, 2, 2]);
/// assert_eq!(ranks.to_vec()?, [0, 1, 0, 1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn expand<Count: Item>(
    counts: impl AsSlice<Count>,
    capacity: usize,
) -> Result<(Buffer<u64>, Buffer<u64>)> {
    let stream = counts.as_slice().stream();
    let (mut sources, mut ranks) = (stream.alloc(capacity)?, stream.alloc(capacity)?);
    let mut total = Scalar::new(stream, DType::U64)?;
    expand_into(&counts, &mut sources, &mut ranks, &mut total)?;
    ResultLen::from(total).attach_both(sources, ranks)
}

/// Like [`expand`], to the front of two slices of one capacity and index type.
///
/// `total` gets the number of outputs, also of those that did not fit. It stops at `i64::MAX`.
pub fn expand_into<Count: Item, Index: Item>(
    counts: impl AsSlice<Count>,
    mut sources: impl AsSliceMut<Index>,
    mut ranks: impl AsSliceMut<Index>,
    mut total: impl AsSliceMut<u64>,
) -> Result<()> {
    let outputs = Outputs::Indices(sources.as_slice_mut().erase(), ranks.as_slice_mut().erase());
    run(counts.as_slice().erase(), outputs, total.as_slice_mut())
}

/// Repeats item `i` `counts[i]` times, with the rules of [`expand`].
///
/// Items can be of any type. `counts` must have their capacity; if either has a length on the
/// device, the lesser one holds.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (items, counts) = (stream.upload(&[0.5f32, 7.0, -1.0])?, stream.upload(&[2i64, 0, 1])?);
/// let repeated = warpwave::prims::repeat_interleave(&items, &counts, 100)?;
/// assert_eq!(repeated.to_vec()?, [0.5, 0.5, -1.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn repeat_interleave<T: Item, Count: Item>(
    items: impl AsSlice<T>,
    counts: impl AsSlice<Count>,
    capacity: usize,
) -> Result<Buffer<T>> {
    let items = items.as_slice();
    let mut output = Buffer::new(items.stream(), items.dtype(), capacity, MemoryKind::Device)?;
    let mut total = Scalar::new(items.stream(), DType::U64)?;
    repeat_interleave_into(items, counts, &mut output, &mut total)?;
    output.with_len(total)
}

/// Like [`repeat_interleave`], to the front of `output`. `total` is as for [`expand_into`].
pub fn repeat_interleave_into<T: Item, Count: Item>(
    items: impl AsSlice<T>,
    counts: impl AsSlice<Count>,
    mut output: impl AsSliceMut<T>,
    mut total: impl AsSliceMut<u64>,
) -> Result<()> {
    let outputs = Outputs::Items(items.as_slice().erase(), output.as_slice_mut().erase());
    run(counts.as_slice().erase(), outputs, total.as_slice_mut())
}

enum Outputs<'a> {
    /// The sources and the ranks.
    Indices(SliceMut<'a>, SliceMut<'a>),
    /// The items and their repetitions.
    Items(Slice<'a>, SliceMut<'a>),
}

kernel_params! {
    struct MeasureParams<'a> {
        counts: IndexSlice<'a>,
        items: Option<Slice<'a>>,
        plan: PlanParam<'a>,
        fault: FaultFlag,
    }
}

kernel_params! {
    struct ExpandParams<'a> {
        counts: IndexSlice<'a>,
        items: Option<Slice<'a>>,
        repeated: Option<SliceMut<'a>>,
        sources: IndexSliceMut<'a>,
        ranks: IndexSliceMut<'a>,
        room: usize,
        total: SliceMut<'a, u64>,
        plan: PlanParam<'a>,
        fault: FaultFlag,
    }
}

fn run(counts: Slice<'_>, outputs: Outputs<'_>, mut total: SliceMut<'_, u64>) -> Result<()> {
    let (stream, len) = (counts.stream(), counts.capacity());
    let counts = IndexSlice::new("the slice of counts", counts)?;
    total.as_slice().require("the total", stream, 1)?;
    let (room, items, repeated, (sources, ranks)) = match outputs {
        Outputs::Indices(sources, ranks) => {
            let room = sources.capacity();
            stream.require_same(sources.stream(), "the slice of sources")?;
            ranks.as_slice().require_like("the slice of ranks", sources.as_slice())?;
            let sources = IndexSliceMut::new("the slice of sources", sources, len)?;
            (room, None, None, (sources, IndexSliceMut::new("the slice of ranks", ranks, room)?))
        }
        Outputs::Items(items, repeated) => {
            counts.indices.require("the slice of counts", items.stream(), items.capacity())?;
            stream.require_same(repeated.stream(), "the output")?;
            repeated.dtype().require("the output", items.dtype())?;
            (repeated.capacity(), Some(items), Some(repeated), Default::default())
        }
    };
    if len == 0 {
        return total.set(0);
    }

    let item = moved_as(items.map(|items| items.dtype()));
    let (file, name) = ("segments/expand.cu", format!("ww::Expand<{item}, {}>", EXPAND.items));
    // SAFETY: the plan has an extent for each count.
    let measure = unsafe { kernels::load(stream, file, "ww::MeasureCounts", MEASURE) }?;
    // SAFETY: the types are checked above, and the kernel writes at most `room` outputs.
    let expand = unsafe { kernels::load(stream, file, name, EXPAND) }?;
    let mut plan = Plan::new(stream, EXPAND, len, len.saturating_add(room))?;
    let (measuring, walking, fault) = (plan.measuring(), plan.walking(), FaultFlag);
    stream.uninterrupted(|| {
        measure.launch(
            stream,
            measuring,
            MeasureParams { counts, items, plan: plan.param(), fault },
        )?;
        let plan = plan.param();
        let params =
            ExpandParams { counts, items, repeated, sources, ranks, room, total, plan, fault };
        expand.launch(stream, walking, params)
    })
}
