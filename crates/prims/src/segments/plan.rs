//! The memory with which work over segments is balanced. See `path.cuh`.

use gpu_core::{DType, Result, Work};
use runtime::{Buffer, SliceMut, Stream, kernel_params};

use crate::block::lookback;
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

    pub(super) fn shares(&self) -> usize {
        self.shares as usize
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
