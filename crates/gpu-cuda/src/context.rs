//! A device's primary context, and the per-thread state that calls into it need.

use std::ptr;

use cudarc::driver::sys::{CUcontext, CUdevice, CUstreamCaptureMode};
use gpu_core::{Error, Result};

use crate::status::{Status, call};

/// A hold on a device's primary context.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) device: CUdevice,
    handle: CUcontext,
}

// SAFETY: Any number of threads can use a context at once.
unsafe impl Send for Context {}
// SAFETY: As above.
unsafe impl Sync for Context {}

impl Context {
    /// `device` comes from [`find`](crate::device::find), so the driver has started.
    pub(crate) fn retain(device: CUdevice) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: It writes one handle.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        Ok(Self { device, handle })
    }

    /// Runs `calls` with this context current, and then restores the thread's own.
    pub(crate) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut current = ptr::null_mut();
        // SAFETY: It writes one handle.
        unsafe { call!(cuCtxGetCurrent(&mut current)) }?;
        if current == self.handle {
            return calls();
        }
        // SAFETY: The context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.handle)) }?;
        let result = calls();
        // SAFETY: It pops what was pushed above, and writes one handle.
        let popped = unsafe { call!(cuCtxPopCurrent_v2(&mut current)) };
        result.and_then(|value| popped.map(|()| value))
    }

    /// Like [`enter`](Self::enter), for calls that allocate, free, wait or query. While a framework
    /// captures in global mode, on any thread, those would fail and ruin its graph.
    pub(crate) fn enter_relaxed<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(|| {
            let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: It swaps `mode` with the thread's.
            let mut swap_mode = || unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
            swap_mode()?;
            let result = calls();
            let restored = swap_mode();
            result.and_then(|value| restored.map(|()| value))
        })
    }

    /// Runs `calls` that give something up. Once the driver has shut down, as it does while the
    /// process exits, everything is given up already.
    pub(crate) fn dispose(&self, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        let unless_exiting =
            |error: Error| if Status::DEINITIALIZED.caused(&error) { Ok(()) } else { Err(error) };
        self.enter_relaxed(calls).or_else(unless_exiting)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: It undoes the one retain of `self`.
        let _nobody_to_tell = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
