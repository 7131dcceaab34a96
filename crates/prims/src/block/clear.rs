//! Zeroed scratch for a kernel that starts early.

use gpu_core::Result;
use runtime::{Buffer, SliceMut, Stream, kernel_params};

use crate::kernels;
use crate::tuning::fold::CLEAR_STATES;

kernel_params! {
    struct ClearParams<'a> {
        states: SliceMut<'a, u64>,
    }
}

/// Like [`Stream::zeros`], but the next launch can start before the words are written.
pub(crate) fn zeros(stream: &Stream, words: usize) -> Result<Buffer<u64>> {
    // SAFETY: it writes its slice alone.
    let clear =
        unsafe { kernels::load_early(stream, "block/clear.cu", "ww::ClearStates", CLEAR_STATES) }?;
    let mut states = stream.alloc(words)?;
    let params = ClearParams { states: states.as_slice_mut() };
    clear.launch(stream, CLEAR_STATES.work(words), params)?;
    Ok(states)
}
