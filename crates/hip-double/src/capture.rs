//! The streams that are being captured, and what they forbid.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::thread::{self, ThreadId};

use hip_runtime_sys::hipError_t::{self, *};
use hip_runtime_sys::hipStreamCaptureMode::{self, *};
use parking_lot::Mutex;

use crate::status::{Outcome, answer, require};

static CAPTURES: Mutex<BTreeMap<usize, Capture>> = Mutex::new(BTreeMap::new());

thread_local! {
    static THREAD_MODE: Cell<hipStreamCaptureMode> =
        const { Cell::new(hipStreamCaptureModeGlobal) };
}

struct Capture {
    mode: hipStreamCaptureMode,
    thread: ThreadId,
    is_ruined: bool,
}

pub(crate) fn begin(stream: usize, mode: hipStreamCaptureMode) {
    let capture = Capture { mode, thread: thread::current().id(), is_ruined: false };
    CAPTURES.lock().insert(stream, capture);
}

pub(crate) fn is_active(stream: usize) -> bool {
    CAPTURES.lock().contains_key(&stream)
}

/// Ends a capture, and says whether it is intact.
pub(crate) fn end(stream: usize) -> Outcome<bool> {
    Ok(!CAPTURES.lock().remove(&stream).ok_or(hipErrorIllegalState)?.is_ruined)
}

/// Guards a call such as `hipMalloc`, which only a thread in relaxed mode can always make.
pub(crate) fn guard_unsafe_call() -> Outcome {
    let (own_mode, own_thread) = (THREAD_MODE.get(), thread::current().id());
    ruin(hipErrorStreamCaptureUnsupported, |_, capture| match (own_mode, capture.mode) {
        (hipStreamCaptureModeRelaxed, _) | (_, hipStreamCaptureModeRelaxed) => false,
        (hipStreamCaptureModeGlobal, hipStreamCaptureModeGlobal) => true,
        _ => capture.thread == own_thread,
    })
}

/// Guards a wait for a device, which no capture survives, on whichever device and in any mode.
pub(crate) fn guard_device_wait() -> Outcome {
    ruin(hipErrorStreamCaptureUnsupported, |_, _| true)
}

/// Guards a call that needs the results of `stream`.
pub(crate) fn guard_stream(stream: usize, code: hipError_t) -> Outcome {
    ruin(code, |captured, _| captured == stream)
}

fn ruin(code: hipError_t, is_hit: impl Fn(usize, &Capture) -> bool) -> Outcome {
    let mut captures = CAPTURES.lock();
    let hit = captures.iter_mut().filter(|(stream, capture)| is_hit(**stream, capture));
    require(hit.map(|(_, capture)| capture.is_ruined = true).count() == 0, code)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipThreadExchangeStreamCaptureMode(
    mode: &mut hipStreamCaptureMode,
) -> c_int {
    answer("hipThreadExchangeStreamCaptureMode", || {
        *mode = THREAD_MODE.replace(*mode);
        Ok(())
    })
}
