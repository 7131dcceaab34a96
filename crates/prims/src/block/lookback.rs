//! The memory of a look-back.

use gpu_core::Result;
use runtime::{Buffer, SliceMut, Stream, kernel_params};

use crate::kernels;
use crate::tuning::fold::CLEAR_STATES;

/// As in `lookback.cuh`.
const COUNTER_WORDS: usize = 16;

kernel_params! {
    struct ClearParams<'a> {
        states: SliceMut<'a, u64>,
    }
}

/// The states for `tiles` tiles with totals of `total_bytes`. Queued work zeroes them, so a graph's
/// replays start afresh. A single tile needs none.
pub(crate) fn states(stream: &Stream, tiles: usize, total_bytes: u32) -> Result<Buffer<u64>> {
    if tiles <= 1 {
        return stream.alloc(0);
    }
    let groups = tiles.div_ceil(stream.device().target().wave_size as usize);
    let words = COUNTER_WORDS + (groups + tiles) * total_bytes.div_ceil(4) as usize;
    // SAFETY: it writes its slice alone.
    let clear =
        unsafe { kernels::load_early(stream, "block/clear.cu", "ww::ClearStates", CLEAR_STATES) }?;
    let mut states = stream.alloc(words)?;
    clear.launch(
        stream,
        CLEAR_STATES.work(words),
        ClearParams { states: states.as_slice_mut() },
    )?;
    Ok(states)
}
