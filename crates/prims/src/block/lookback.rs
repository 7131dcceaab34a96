//! The memory of a look-back.

use gpu_core::Result;
use runtime::{Buffer, Stream};

use super::clear;

/// As in `lookback.cuh`.
const COUNTER_WORDS: usize = 16;

/// The states for `tiles` tiles with totals of `total_bytes`. Queued work zeroes them, so a graph's
/// replays start afresh. A single tile needs none.
pub(crate) fn states(stream: &Stream, tiles: usize, total_bytes: u32) -> Result<Buffer<u64>> {
    if tiles <= 1 {
        return stream.alloc(0);
    }
    let groups = tiles.div_ceil(stream.device().target().wave_size as usize);
    let words = COUNTER_WORDS + (groups + tiles) * total_bytes.div_ceil(4) as usize;
    clear::zeros(stream, words)
}
