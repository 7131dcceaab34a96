//! The memory with which work over segments is balanced. See `path.cuh`.

use gpu_core::{DType, Result, Work};
use runtime::{Buffer, Kernel, Slice, SliceMut, Stream, kernel_params};

use super::SegmentsParam;
use crate::block::lookback;
use crate::kernels;
use crate::tuning::Shape;
use crate::tuning::segments::{MEASURE, most_extents};

kernel_params! {
    /// `ww::Plan`.
    pub(super) struct PlanParam<'a> {
        extents: SliceMut<'a, u64>,
        group_bits: u32,
        states: SliceMut<'a, u64>,
        shares: u32,
    }
}

/// A first kernel measures the segments, and later ones walk through them.
pub(super) struct Plan {
    measured: usize,
    extents: Buffer<u64>,
    group_bits: u32,
    states: Buffer<u64>,
    shares: u32,
}

impl Plan {
    /// For kernels of `shape`, and at most `steps` items and segments together. `measured` is the
    /// most segments.
    pub(super) fn new(
        stream: &Stream,
        shape: Shape,
        measured: usize,
        steps: usize,
    ) -> Result<Self> {
        Self::grouped(stream, shape, measured, steps, 0)
    }

    /// A plan that keeps only one extent for 2^`group_bits` segments.
    fn grouped(
        stream: &Stream,
        shape: Shape,
        measured: usize,
        steps: usize,
        group_bits: u32,
    ) -> Result<Self> {
        let resident = stream.device().info().multiprocessors.max(1) * shape.resident_blocks;
        let states = match MEASURE.tiles(measured) {
            0 | 1 => stream.alloc(0)?,
            tiles => lookback::states(stream, tiles, DType::U64.container_bytes())?,
        };
        let shares = u32::try_from(shape.tiles(steps)).map_or(resident, |all| all.min(resident));
        let extents = stream.alloc(measured.div_ceil(1 << group_bits))?;
        Ok(Self { measured, extents, group_bits, states, shares })
    }

    pub(super) fn measuring(&self) -> Work {
        MEASURE.work(self.measured)
    }

    pub(super) fn walking(&self) -> Work {
        Work::tiles(self.shares.into())
    }

    pub(super) fn param(&mut self) -> PlanParam<'_> {
        let (extents, states) = (self.extents.as_slice_mut(), self.states.as_slice_mut());
        PlanParam { extents, group_bits: self.group_bits, states, shares: self.shares }
    }
}

kernel_params! {
    struct MeasureParams<'a> {
        input: Slice<'a>,
        segments: SegmentsParam<'a>,
        plan: PlanParam<'a>,
    }
}

/// The plan of a scan over offsets or ranges.
pub(super) struct SegmentPlan<'a> {
    input: Slice<'a>,
    segments: SegmentsParam<'a>,
    plan: Plan,
    measure: Kernel<MeasureParams<'static>>,
}

impl<'a> SegmentPlan<'a> {
    pub(super) fn new(input: Slice<'a>, segments: SegmentsParam<'a>, shape: Shape) -> Result<Self> {
        let (stream, len) = (input.stream(), input.capacity());
        let measured = segments.capacity(len);
        // SAFETY: the plan has an extent for each group of segments.
        let measure = unsafe {
            kernels::load_early(stream, "segments/measure.cu", "ww::MeasureSegments", MEASURE)
        }?;
        let bytes = |slice: Slice<'_>| slice.capacity() * slice.dtype().container_bytes() as usize;
        let input_bytes = bytes(input) + segments.begins.map_or(0, bytes);
        let room = most_extents(stream.device().info(), input_bytes);
        let group_bits = measured.div_ceil(room).next_power_of_two().ilog2();
        let plan = Plan::grouped(stream, shape, measured, segments.most_steps(len), group_bits)?;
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
            measure.launch(
                stream,
                measuring,
                MeasureParams { input, segments, plan: plan.param() },
            )?;
            (0..2).try_for_each(|turn| launch(plan.param(), walking, turn))
        })
    }
}
