//! Keeping memory alive between a stream of ours and a framework that knows nothing of it.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use warpwave::tensor::Tensor;
use warpwave::{Event, Stream};

use crate::call::Inputs;

/// Waiting for an event would spin, and would take the stream's fault away from the user.
const POLL_INTERVAL: Duration = Duration::from_micros(500);

/// A GPU's stream for the frameworks that lend none.
pub(crate) struct OwnStream {
    pub(crate) stream: Stream,
    /// Results that their framework has let go of, although its queued work may still read them.
    returned: Mutex<Vec<Tensor>>,
    holder: Sender<(Arc<Event>, Inputs)>,
}

impl OwnStream {
    pub(crate) fn new(stream: Stream) -> PyResult<Self> {
        let (holder, held) = mpsc::channel::<(Arc<Event>, Inputs)>();
        thread::Builder::new().name("warpwave".to_owned()).spawn(move || {
            for (read, inputs) in held {
                while read.is_complete() == Ok(false) {
                    thread::sleep(POLL_INTERVAL);
                }
                // Once the interpreter is exiting, their deleters must not run.
                let inputs = std::mem::ManuallyDrop::new(inputs);
                Python::try_attach(|_| drop(std::mem::ManuallyDrop::into_inner(inputs)));
            }
        })?;
        Ok(Self { stream, returned: Mutex::default(), holder })
    }

    /// Keeps `inputs` from their framework's allocator until `read` is complete.
    pub(crate) fn hold(&self, inputs: Inputs, read: Arc<Event>) {
        // The thread never ends, as its sender is never dropped.
        let _never_fails = self.holder.send((read, inputs));
    }

    /// Frees the returned results, once `fence` has put the stream behind the framework's work.
    pub(crate) fn reclaim(&self, fence: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
        let returned = std::mem::take(&mut *self.returned.lock());
        if returned.is_empty() {
            return Ok(());
        }
        let fenced = fence();
        if fenced.is_err() {
            self.returned.lock().extend(returned);
        }
        fenced
    }
}

/// A result that a framework uses. Dropping it returns it to its stream.
pub(crate) struct Lent {
    tensor: Option<Tensor>,
    owner: &'static OwnStream,
}

impl Lent {
    pub(crate) fn new(tensor: Tensor, owner: &'static OwnStream) -> Self {
        Self { tensor: Some(tensor), owner }
    }

    pub(crate) fn tensor(&self) -> &Tensor {
        self.tensor.as_ref().expect("only dropping takes it")
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.owner.returned.lock().extend(self.tensor.take());
    }
}
