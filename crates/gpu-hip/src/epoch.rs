//! Keeps events and graphs usable whatever becomes of their stream.
//!
//! A HIP event points to the stream that last recorded it. Asking about it while that stream is
//! being captured fails and ruins the capture, even if it was recorded long before; asking after
//! the stream is destroyed reads freed memory. So a stream is drained before either happens. That
//! ends an epoch, and HIP is never asked about the work of one that has ended.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{Arc, LazyLock};

use gpu_core::{RawEvent, RawGraph, RawStream, Result};
use parking_lot::{Mutex, RwLock};

/// The drivers of a process can share a framework's stream, so they share this too.
static EPOCHS: LazyLock<Mutex<Epochs>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Epochs {
    /// The default stream has the same handle on every device.
    current: HashMap<(c_int, RawStream), Arc<Epoch>>,
    of_event: HashMap<RawEvent, Arc<Epoch>>,
    of_graph: HashMap<RawGraph, Vec<Arc<Epoch>>>,
}

struct Epoch {
    stream: RawStream,
    /// Read for the whole of a call about the epoch's work, so that it cannot end meanwhile.
    has_ended: RwLock<bool>,
}

impl Epochs {
    fn current(&mut self, device: c_int, stream: RawStream) -> Arc<Epoch> {
        let begin = || Arc::new(Epoch { stream, has_ended: RwLock::new(false) });
        Arc::clone(self.current.entry((device, stream)).or_insert_with(begin))
    }
}

/// Whether an event or a graph has been queued on the stream since its last epoch ended.
pub(crate) fn is_open(device: c_int, stream: RawStream) -> bool {
    EPOCHS.lock().current.contains_key(&(device, stream))
}

/// Ends the epoch of a stream whose work has all run.
pub(crate) fn end(device: c_int, stream: RawStream) {
    let epoch = EPOCHS.lock().current.remove(&(device, stream));
    if let Some(epoch) = epoch {
        *epoch.has_ended.write() = true;
    }
}

pub(crate) fn note_record(event: RawEvent, device: c_int, stream: RawStream) {
    let mut epochs = EPOCHS.lock();
    let epoch = epochs.current(device, stream);
    epochs.of_event.insert(event, epoch);
}

/// Makes a call about the event's work, unless that is known to have run.
pub(crate) fn unless_complete(event: RawEvent, call: impl FnOnce() -> Result<()>) -> Result<()> {
    let epoch = EPOCHS.lock().of_event.get(&event).cloned();
    let has_ended = epoch.as_ref().map(|epoch| epoch.has_ended.read());
    if has_ended.as_deref() == Some(&true) { Ok(()) } else { call() }
}

pub(crate) fn forget_event(event: RawEvent) {
    EPOCHS.lock().of_event.remove(&event);
}

pub(crate) fn note_launch(graph: RawGraph, device: c_int, stream: RawStream) {
    let mut epochs = EPOCHS.lock();
    let epoch = epochs.current(device, stream);
    let launches = epochs.of_graph.entry(graph).or_default();
    launches.retain(|earlier| earlier.stream != stream);
    launches.push(epoch);
}

/// Calls `drain` for each stream that may still run the graph, and forgets the graph.
pub(crate) fn forget_graph(graph: RawGraph, drain: impl Fn(RawStream) -> Result<()>) -> Result<()> {
    let launches = EPOCHS.lock().of_graph.remove(&graph).unwrap_or_default();
    launches.iter().try_for_each(|epoch| {
        let has_ended = epoch.has_ended.read();
        if *has_ended { Ok(()) } else { drain(epoch.stream) }
    })
}
