//! The memory with which work over segments is balanced. See `path.cuh`.

use gpu_core::{DType, Result, Work};
use runtime::{Buffer, Kernel, Slice, SliceMut, Stream, kernel_params};

use super::SegmentsParam;
use crate::block::lookback;
use crate::kernels;
use crate::tuning::Shape;
use crate::tuning::segments::MEASURE;

kernel_params! {
    /// `ww::Plan`.
    pub(super) struct PlanParam<'a> {
        extents: SliceMut<'a, u64>,
        states: SliceMut<'a, u64>,
        shares: u32,
    }
}

/// A first kernel measures the segments, and later ones walk through them.
pub(super) struct Plan {
    extents: Buffer<u64>,
    states: Buffer<u64>,
    shares: u32,
}

impl Plan {
    /// For kernels of `shape`, and at most `steps` items and segments together. `measured` is the
    /// most segments, or 0 for rows.
    pub(super) fn new(
        stream: &Stream,
        shape: Shape,
        measured: usize,
        steps: usize,
    ) -> Result<Self> {
        let resident = stream.device().info().multiprocessors.max(1) * shape.resident_blocks;
        let states = match MEASURE.tiles(measured) {
            0 => stream.alloc(0)?,
            tiles => lookback::states(stream, tiles, DType::U64.container_bytes())?,
        };
        let shares = u32::try_from(shape.tiles(steps)).map_or(resident, |all| all.min(resident));
        Ok(Self { extents: stream.alloc(measured)?, states, shares })
    }

    pub(super) fn measuring(&self) -> Work {
        MEASURE.work(self.extents.capacity())
    }

    pub(super) fn walking(&self) -> Work {
        Work::tiles(self.shares.into())
    }

    pub(super) fn param(&mut self) -> PlanParam<'_> {
        let (extents, states) = (self.extents.as_slice_mut(), self.states.as_slice_mut());
        PlanParam { extents, states, shares: self.shares }
    }
}

kernel_params! {
    struct MeasureParams<'a> {
        input: Slice<'a>,
        segments: SegmentsParam<'a>,
        plan: PlanParam<'a>,
    }
}

/// The plan of a reduction or a scan.
pub(super) struct SegmentPlan<'a> {
    input: Slice<'a>,
    segments: SegmentsParam<'a>,
    plan: Plan,
    /// Rows need no measuring.
    measure: Option<Kernel<MeasureParams<'static>>>,
}

impl<'a> SegmentPlan<'a> {
    pub(super) fn new(input: Slice<'a>, segments: SegmentsParam<'a>, shape: Shape) -> Result<Self> {
        let (stream, len) = (input.stream(), input.capacity());
        let count = segments.capacity(len);
        let measure = segments.begins.map(|_| {
            // SAFETY: the plan has an extent for each segment.
            unsafe { kernels::load(stream, "segments/measure.cu", "ww::MeasureSegments", MEASURE) }
        });
        let measure = measure.transpose()?;
        let measured = if measure.is_some() { count } else { 0 };
        let plan = Plan::new(stream, shape, measured, segments.most_steps(len))?;
        Ok(Self { input, segments, plan, measure })
    }

    pub(super) fn shares(&self) -> usize {
        self.plan.shares as usize
    }

    /// Measures the segments, and calls `launch` with 0 and then with 1. The offsets cannot change
    /// in between.
    pub(super) fn launch_twice(
        &mut self,
        mut launch: impl FnMut(PlanParam<'_>, Work, u32) -> Result<()>,
    ) -> Result<()> {
        let Self { input, segments, ref mut plan, ref measure } = *self;
        let (stream, measuring, walking) = (input.stream(), plan.measuring(), plan.walking());
        stream.uninterrupted(|| {
            if let Some(measure) = measure {
                let params = MeasureParams { input, segments, plan: plan.param() };
                measure.launch(stream, measuring, params)?;
            }
            (0..2).try_for_each(|turn| launch(plan.param(), walking, turn))
        })
    }
}
