//! The event that tells when freed blocks have no more work.

use std::sync::Arc;

use gpu_core::{Driver, RawEvent, RawStream, Result};

use crate::capture::Permit;

/// An event that is recorded once, and destroyed with this value.
pub(crate) struct Fence {
    driver: Arc<dyn Driver>,
    event: RawEvent,
}

impl Fence {
    /// Marks the work queued on `stream` so far.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of `driver`.
    pub(crate) unsafe fn record(driver: &Arc<dyn Driver>, stream: RawStream) -> Result<Self> {
        let fence = Self { driver: Arc::clone(driver), event: driver.create_event(false)? };
        // SAFETY: the event is new, and the caller vouches for the stream.
        unsafe { driver.record_event(fence.event, stream) }?;
        Ok(fence)
    }

    /// Whether the work is known to have run.
    pub(crate) fn is_complete(&self, _: &Permit<'_>) -> bool {
        // SAFETY: the event lives as long as `self`.
        unsafe { self.driver.query_event(self.event) }.unwrap_or_else(|error| {
            log::warn!("cannot tell whether cached memory is idle, so it is not reused: {error}");
            false
        })
    }

    /// Waits for the work.
    pub(crate) fn wait(&self, _: &Permit<'_>) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        unsafe { self.driver.synchronize_event(self.event) }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: this value is the event's only owner.
        if let Err(error) = unsafe { self.driver.destroy_event(self.event) } {
            log::warn!("cannot destroy an event of the allocator: {error}");
        }
    }
}
