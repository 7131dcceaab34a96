//! The division of an input into tiles of batches.

use gpu_core::{DeviceInfo, Work};
use runtime::kernel_params;

use crate::tuning::compact::BatchShape;

kernel_params! {
    /// See `batches.cuh`.
    #[derive(Clone, Copy)]
    pub(crate) struct Batching {
        spread: u32,
        most_batches: u32,
    }
}

/// What the host knows of the tiles of up to `len` items.
pub(crate) struct Division {
    pub(crate) batching: Batching,
    /// The tiles if they are as long as they may be. With shorter ones, a block takes several.
    pub(crate) work: Work,
    pub(crate) most_tiles: usize,
}

pub(crate) fn divide(device: &DeviceInfo, shape: BatchShape, len: usize) -> Division {
    let spread = device.multiprocessors.max(1) * shape.block().resident_blocks;
    let all = shape.block().tiles(len);
    let least_tiles = all.min(spread as usize).max(all.div_ceil(shape.most_batches as usize));
    let most_rounds = all.div_ceil((spread * shape.read_once().most_batches) as usize);
    Division {
        batching: Batching { spread, most_batches: shape.most_batches },
        work: Work::tiles(least_tiles as u64),
        most_tiles: all.min(most_rounds * spread as usize),
    }
}
