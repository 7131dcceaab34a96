//! Where a thread's work for a stream goes while that thread captures it.
//!
//! Work is recorded on a private side stream, so the stream itself is never in the driver's capture
//! mode. Other threads and the allocator go on using it, and even a default stream can be captured.

use std::cell::RefCell;
use std::sync::Arc;

use gpu_core::{Error, RawStream, Result};

use crate::allocation::Allocation;
use crate::{Graph, Stream};

struct Recording {
    stream: Stream,
    side: RawStream,
    memory: Vec<Arc<Allocation>>,
    /// The first work that the driver refused. The recording may hold a part of that call.
    refusal: Option<Error>,
}

thread_local! {
    static RECORDINGS: RefCell<Vec<Recording>> = const { RefCell::new(Vec::new()) };
}

/// A capture in progress on this thread. Dropping it, as a panic does, discards the recording.
pub(crate) struct Capture {
    side: Stream,
}

impl Capture {
    pub(crate) fn begin(stream: &Stream) -> Result<Self> {
        stream.refuse_capture("begin another capture")?;
        let side = stream.device().stream()?;
        // SAFETY: the side stream is live and new.
        unsafe { side.driver().begin_capture(side.raw()) }?;
        let (stream, memory) = (stream.clone(), Vec::new());
        let recording = Recording { stream, side: side.raw(), memory, refusal: None };
        RECORDINGS.with_borrow_mut(|recordings| recordings.push(recording));
        Ok(Self { side })
    }

    /// The recorded work, unless the capture has already ended.
    pub(crate) fn end(&mut self) -> Option<Result<Graph>> {
        let Recording { stream, side, memory, refusal } =
            RECORDINGS.with_borrow_mut(|recordings| {
                let index = recordings.iter().position(|found| found.side == self.side.raw())?;
                Some(recordings.remove(index))
            })?;
        // SAFETY: the side stream is live and being captured.
        let raw = unsafe { stream.driver().end_capture(side) };
        let graph = raw.map(|raw| Graph { stream, raw, _memory: memory });
        Some(refusal.map_or(graph, Err))
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        drop(self.end());
    }
}

impl Stream {
    /// Whether this thread is inside [`capture`](Self::capture) of this stream.
    pub fn is_capturing(&self) -> bool {
        self.with_recording(|_| ()).is_some()
    }

    pub(crate) fn refuse_capture(&self, action: &'static str) -> Result<()> {
        if self.is_capturing() { Err(Error::capturing(action)) } else { Ok(()) }
    }

    /// Calls `queue_work` with the driver's stream on which this thread's work goes. HIP queues a
    /// graph node by node, so all work takes its turn, lest it land between a graph's launches.
    pub(crate) fn submit(&self, queue_work: impl FnOnce(RawStream) -> Result<()>) -> Result<()> {
        let Some(side) = self.with_recording(|recording| recording.side) else {
            return self.uninterrupted(|| queue_work(self.raw()));
        };
        queue_work(side).inspect_err(|error| {
            self.with_recording(|recording| _ = recording.refusal.get_or_insert(error.clone()));
        })
    }

    /// Notes that the next work uses `memory`, so that a graph of that work keeps it alive.
    pub(crate) fn retain(&self, memory: &Arc<Allocation>) -> Result<()> {
        let retained = self.with_recording(|recording| {
            // Replays would outlast the loan, and race with the owner's stream.
            if memory.stream != *self {
                return Err(Error::capturing("use a lent buffer"));
            }
            recording.memory.push(memory.clone());
            Ok(())
        });
        retained.unwrap_or(Ok(()))
    }

    fn with_recording<R>(&self, action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
        // A thread whose locals are already destroyed captures nothing.
        let found = RECORDINGS.try_with(|recordings| {
            recordings.borrow_mut().iter_mut().find(|found| found.stream == *self).map(action)
        });
        found.ok().flatten()
    }
}
