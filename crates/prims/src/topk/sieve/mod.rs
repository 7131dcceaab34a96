//! The launches of a search through one long row. `sieve.cuh` has the method.

use std::hash::{BuildHasher, RandomState};

use gpu_core::{Result, Work};
use runtime::{Kernel, Slice, SliceMut, kernel_params};

use super::launch::Problem;
use crate::kernels::{self, Template};
use crate::order::KeyOrder;
use crate::tuning::Shape;
use crate::tuning::topk::{self as tuning, SieveTuning};

/// The entries of scratch before the splitters.
const HEADER: usize = 2;

kernel_params! {
    struct Sieve<'a> {
        problem: Problem<'a>,
        seed: u64,
        keys_per_draw: u32,
        splitter_count: u32,
        slack: u32,
        scratch: SliceMut<'a, u64>,
    }
}

/// Writes the results in order.
///
/// # Safety
///
/// `problem` must have `keys` as its only row, their `order`, and the k that `tuning` is for. Its
/// values must have the keys' capacity, and its outputs one row.
pub(super) unsafe fn run(
    keys: Slice<'_>,
    order: KeyOrder,
    tuning: SieveTuning,
    mut problem: Problem<'_>,
) -> Result<()> {
    let SieveTuning { splitters, keys_per_draw, slack, most_candidates, draw, sift, rank } = tuning;
    let (stream, len) = (keys.stream(), keys.capacity());
    let load = |file, name, shape: Shape| -> Result<Kernel<Sieve<'static>>> {
        let name = Template::new(name).arg(order.cpp_name()).arg(shape.items);
        // SAFETY: the caller vouches for the problem, and the scratch has room for the splitters.
        unsafe { kernels::load_early(stream, file, name, shape) }
    };
    let (draws, buckets) = (Work::tiles(splitters.into()), Work::tiles(u64::from(splitters) + 1));
    let tiles = sift.work(len).per_multiprocessor(sift.resident_blocks);
    let steps = [
        (load("topk/sieve/draw.cu", "ww::DrawSplitters", draw)?, draws),
        (load("topk/sieve/sift.cu", "ww::SiftCandidates", sift)?, tiles),
        (load("topk/sieve/rank.cu", "ww::RankBuckets", rank)?, buckets),
    ];
    let entries = HEADER + splitters as usize + most_candidates;
    let entry_bytes = tuning::entry_bytes(keys.dtype().container_bytes());
    let mut scratch = stream.alloc(entries * entry_bytes / size_of::<u64>())?;

    // No data can be made to fool a draw that it cannot foresee. The results do not depend on it.
    let seed = RandomState::new().hash_one(());
    stream.uninterrupted(|| {
        steps.into_iter().try_for_each(|(kernel, work)| {
            let (problem, scratch) = (problem.reborrow(), scratch.as_slice_mut());
            let params =
                Sieve { problem, seed, keys_per_draw, splitter_count: splitters, slack, scratch };
            kernel.launch(stream, work, params)
        })
    })
}
