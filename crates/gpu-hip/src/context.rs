//! The per-thread state that calls for one device need.

use std::ffi::c_int;

use gpu_core::{Error, Result};
use hip_runtime_sys::hipStreamCaptureMode::hipStreamCaptureModeRelaxed;

use crate::status::{Status, call};

/// A device. HIP has no contexts to hold: each thread has a current device, at first device 0.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) device: c_int,
}

impl Context {
    /// Runs `calls` with this device current, and then restores the thread's own.
    pub(crate) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut current = 0;
        // SAFETY: It writes one integer.
        unsafe { call!(hipGetDevice(&mut current)) }?;
        if current == self.device {
            return calls();
        }
        // SAFETY: It takes any number.
        let select = |device| unsafe { call!(hipSetDevice(device)) };
        select(self.device)?;
        first_failure(calls(), select(current))
    }

    /// Like [`enter`](Self::enter), for calls that allocate, free, wait or query. While a framework
    /// captures in global mode, on any thread, those would fail and ruin its graph.
    pub(crate) fn enter_relaxed<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = hipStreamCaptureModeRelaxed;
        // SAFETY: It swaps `mode` with the thread's, and the bindings have all three modes.
        let mut swap_mode = || unsafe { call!(hipThreadExchangeStreamCaptureMode(&mut mode)) };
        swap_mode()?;
        first_failure(self.enter(calls), swap_mode())
    }

    /// Runs `calls` that give something up, which a runtime that has shut down has done already.
    pub(crate) fn dispose(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        let unless_exiting =
            |error: Error| if Status::DEINITIALIZED.caused(&error) { Ok(()) } else { Err(error) };
        self.enter_relaxed(calls).or_else(unless_exiting)
    }
}

/// The first failure of some work and of the cleanup after it.
pub(crate) fn first_failure<T>(work: Result<T>, cleanup: Result<()>) -> Result<T> {
    work.and_then(|value| cleanup.map(|()| value))
}
