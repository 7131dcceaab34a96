//! Many copies in one call.

use gpu_core::{Item, Result};
use runtime::{AsSlice, AsSliceMut, Slice, SliceMut, kernel_params};

use super::plan::{Plan, PlanParam};
use super::{Segments, SegmentsParam};
use crate::index::IndexSlice;
use crate::kernels;
use crate::tuning::segments::{COPY, MEASURE};

/// Copies segment `i` of `input` to `output[destinations[i]..]`: a batched copy.
///
/// Items can be of any type, and segments may overlap. `destinations` has one `u32`, `i32`, `u64` or
/// `i64` for each segment. A segment that does not fit the output's capacity there is skipped, and
/// the stream's next wait returns an error. Where copies land on each other, the output's bytes are
/// unspecified.
///
/// The work is balanced for any sizes of segments. Scratch is 8 bytes a segment.
///
/// ```
/// # use warpwave::prims::{self, Segments};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (text, mut output) = (stream.upload(b"warpwave")?, stream.upload(b"....-....")?);
/// let (offsets, destinations) = (stream.upload(&[0u32, 4, 8])?, stream.upload(&[5u32, 0])?);
/// prims::copy_segments(&text, Segments::offsets(&offsets), &destinations, &mut output)?;
/// assert_eq!(output.to_vec()?, b"wave-warp");
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn copy_segments<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    segments: Segments<'_>,
    destinations: impl AsSlice<Index>,
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    let (input, destinations) = (input.as_slice().erase(), destinations.as_slice().erase());
    run(input, segments, destinations, output.as_slice_mut().erase())
}

kernel_params! {
    struct CopyParams<'a> {
        input: Slice<'a>,
        output: SliceMut<'a>,
        item_bytes: u32,
        segments: SegmentsParam<'a>,
        destinations: IndexSlice<'a>,
        plan: PlanParam<'a>,
    }
}

fn run(
    input: Slice<'_>,
    segments: Segments<'_>,
    destinations: Slice<'_>,
    mut output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len) = (input.stream(), input.capacity());
    let segments = segments.check(input)?;
    let count = segments.capacity(len);
    destinations.require("the slice of destinations", stream, count)?;
    let destinations = IndexSlice::new("the slice of destinations", destinations)?;
    stream.require_same(output.stream(), "the output")?;
    output.dtype().require("the output", input.dtype())?;
    if count == 0 || len == 0 {
        return Ok(());
    }

    let (file, name) = ("segments/copy.cu", format!("ww::CopyChunks<{}>", COPY.items));
    // SAFETY: the plan and the destinations have an item for each segment.
    let measure = unsafe { kernels::load(stream, file, "ww::MeasureChunks", MEASURE) }?;
    // SAFETY: it checks each copy's bounds, and finds the offsets that `measure` found.
    let copy = unsafe { kernels::load(stream, file, name, COPY) }?;
    let mut plan = Plan::new(stream, COPY, count, segments.most_steps(len))?;
    let item_bytes = input.dtype().container_bytes();
    stream.uninterrupted(|| {
        for (kernel, work) in [(measure, plan.measuring()), (copy, plan.walking())] {
            let (output, plan) = (output.as_slice_mut(), plan.param());
            let params = CopyParams { input, output, item_bytes, segments, destinations, plan };
            kernel.launch(stream, work, params)?;
        }
        Ok(())
    })
}
