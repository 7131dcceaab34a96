//! Work that is recorded once and replayed cheaply.

use std::fmt;
use std::sync::Arc;

use gpu_core::{Error, RawGraph, Result};

use crate::allocation::Allocation;
use crate::capture::Capture;
use crate::{Stream, warn_on_failure};

/// Recorded work of one stream. It keeps alive every buffer, scratch block and kernel that it uses.
#[must_use = "the work was only recorded; `launch` runs it"]
pub struct Graph {
    pub(crate) stream: Stream,
    pub(crate) raw: RawGraph,
    pub(crate) _memory: Vec<Arc<Allocation>>,
}

impl Stream {
    /// Records the work that `record` queues on this stream, without running it.
    ///
    /// Buffers that `record` makes and returns are filled by each launch of the graph. Inside it,
    /// waiting, reading, uploading and events are errors. Work that other threads queue meanwhile
    /// runs as usual and is not recorded. If the driver refuses any of the work, the capture fails,
    /// whatever `record` does with that error.
    ///
    /// ```
    /// # use warpwave::prims::{self, op};
    /// # let stream = warpwave::open("auto")?.stream()?;
    /// let mut input = stream.zeros::<u32>(3)?;
    /// let (graph, total) = stream.capture(|| prims::reduce(&input, op::Sum))?;
    /// for (items, sum) in [([1, 2, 3], 6), ([4, 5, 6], 15)] {
    ///     input.upload(&items)?;
    ///     graph.launch()?;
    ///     assert_eq!(total.read()?, sum);
    /// }
    /// # Ok::<(), warpwave::Error>(())
    /// ```
    pub fn capture<R>(&self, record: impl FnOnce() -> Result<R>) -> Result<(Graph, R)> {
        let _quiet_allocator = self.device().allocator().capture_guard();
        let mut capture = Capture::begin(self)?;
        let output = record()?;
        let graph = capture.end().unwrap_or(Err(Error::capturing("end it twice")))?;
        Ok((graph, output))
    }
}

impl Graph {
    /// Queues the recorded work on the stream that it was captured from.
    pub fn launch(&self) -> Result<()> {
        let stream = &self.stream;
        stream.refuse_capture("launch a graph")?;
        // SAFETY: the graph and its memory are alive, and that memory cannot leave this stream.
        stream.submit(|raw| unsafe { stream.driver().launch_graph(raw, self.raw) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is live, and not used again.
        warn_on_failure("destroy a graph", unsafe { self.stream.driver().destroy_graph(self.raw) });
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Graph").field("stream", &self.stream).finish_non_exhaustive()
    }
}
