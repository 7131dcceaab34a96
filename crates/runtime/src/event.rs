//! A point in a stream's work.

use std::time::Duration;

use gpu_core::{Error, RawEvent, Result};

use crate::{Device, Stream, warn_on_failure};

/// Stands for the work that a stream had queued when the event was recorded.
#[derive(Debug)]
#[must_use]
pub struct Event {
    stream: Stream,
    raw: RawEvent,
}

impl Stream {
    /// Records an event behind the work queued so far.
    pub fn record(&self) -> Result<Event> {
        self.refuse_capture("record an event")?;
        let event = Event { raw: self.driver().create_event(true)?, stream: self.clone() };
        // SAFETY: both handles are live and of this device.
        unsafe { self.driver().record_event(event.raw, self.raw()) }?;
        Ok(event)
    }

    /// Makes this stream's later work wait for `event`. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.refuse_capture("wait for an event")?;
        event.require_device(self.device())?;
        // SAFETY: both handles are live and of this device.
        unsafe { self.driver().wait_event(self.raw(), event.raw) }
    }
}

impl Event {
    /// Whether the work has run. It does not wait.
    pub fn is_complete(&self) -> Result<bool> {
        self.stream.refuse_capture("query an event")?;
        // SAFETY: the event is live.
        unsafe { self.stream.driver().query_event(self.raw) }
    }

    /// Waits for the work, and reports what went wrong in it.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.refuse_capture("wait for the device")?;
        // SAFETY: the event is live.
        unsafe { self.stream.driver().synchronize_event(self.raw) }?;
        self.stream.0.fault.take()
    }

    /// Waits for both events, and gives the device time from `start` to this one.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.require_device(self.stream.device())?;
        start.synchronize()?;
        self.synchronize()?;
        // SAFETY: both events are live, timed, complete and of this device.
        unsafe { self.stream.driver().elapsed(start.raw, self.raw) }
    }

    fn require_device(&self, device: &Device) -> Result<()> {
        let own = self.stream.device();
        if own == device {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "streams of two devices, {own} and {device}, cannot be ordered; open a device once and \
             clone it, or copy through the host"
        )))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is live, and not used again.
        let outcome = unsafe { self.stream.driver().destroy_event(self.raw) };
        warn_on_failure("destroy an event", outcome);
    }
}
