//! Points in streams that the host and other streams can wait for.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use gpu_core::{Error, Result};
use parking_lot::Mutex;

use crate::stream::{Mark, Stream};

pub(crate) struct Event {
    is_timed: bool,
    latest: Mutex<Option<Record>>,
}

struct Record {
    mark: Mark,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Event {
    pub(crate) fn new(is_timed: bool) -> Self {
        Self { is_timed, latest: Mutex::new(None) }
    }

    pub(crate) fn record(&self, stream: &Arc<Stream>) -> Result<()> {
        let time = self.is_timed.then(Arc::default);
        let mark = stream.record(time.clone())?;
        *self.latest.lock() = Some(Record { mark, time });
        Ok(())
    }

    /// An event that was never recorded has none, and counts as complete.
    pub(crate) fn mark(&self) -> Option<Mark> {
        self.latest.lock().as_ref().map(|record| record.mark.clone())
    }

    /// Answers for the moment of the call and then runs the work, so that callers meet unfinished
    /// events and yet a polling loop ends.
    pub(crate) fn query(&self) -> bool {
        self.mark().filter(|mark| !mark.is_reached()).inspect(Mark::reach).is_none()
    }

    pub(crate) fn time(&self) -> Result<Instant> {
        let latest = self.latest.lock();
        let time = latest.as_ref().and_then(|record| record.time.as_ref()?.get().copied());
        time.ok_or_else(|| {
            Error::Invalid("only a timed event that is recorded and complete has a time".into())
        })
    }
}
