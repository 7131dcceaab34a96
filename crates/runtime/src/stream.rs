//! A queue of work on a device.

use std::fmt;
use std::sync::Arc;

use allocator::Allocator;
use gpu_core::{Driver, Error, RawStream, Result};
use parking_lot::ReentrantMutex;

use crate::fault::FaultWord;
use crate::{Device, warn_on_failure};

/// A queue whose work runs in order, while the host goes on. Clones are the same stream, and any
/// thread may use it.
#[derive(Clone)]
pub struct Stream(pub(crate) Arc<StreamState>);

pub(crate) struct StreamState {
    device: Device,
    raw: RawStream,
    is_foreign: bool,
    pub(crate) allocator: Arc<dyn Allocator>,
    pub(crate) fault: FaultWord,
    turn: ReentrantMutex<()>,
}

impl Device {
    /// Makes a stream that takes its memory from the device's allocator.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new(self, self.driver().create_stream()?, false, self.0.allocator.clone()))
    }

    /// Wraps a framework's stream, with no driver call. Buffers and scratch memory come from
    /// `allocator`, or without one from the device's. Dropping the result leaves `raw` as it is.
    ///
    /// # Safety
    ///
    /// `raw` must be a stream of this device (on CUDA, of its primary context), the same on every
    /// thread, which the per-thread default stream is not. It must outlive the result, its clones
    /// and its buffers. `allocator` must hand out memory of this device. If the framework captures
    /// `raw` into a graph of its own, it must supply an allocator that keeps the graph's memory,
    /// and the device and the result must outlive that graph.
    pub unsafe fn adopt_stream(
        &self,
        raw: RawStream,
        allocator: Option<Arc<dyn Allocator>>,
    ) -> Stream {
        Stream::new(self, raw, true, allocator.unwrap_or_else(|| self.0.allocator.clone()))
    }
}

impl Stream {
    fn new(
        device: &Device,
        raw: RawStream,
        is_foreign: bool,
        allocator: Arc<dyn Allocator>,
    ) -> Self {
        Self(Arc::new(StreamState {
            device: device.clone(),
            raw,
            is_foreign,
            allocator,
            fault: FaultWord::default(),
            turn: ReentrantMutex::new(()),
        }))
    }

    /// The device that runs this stream.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The backend's handle, for handing the stream to another library.
    pub fn raw(&self) -> RawStream {
        self.0.raw
    }

    /// Waits for all queued work, and reports what went wrong in it.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_capture("wait for the device")?;
        // SAFETY: the stream lives as long as `self`.
        unsafe { self.driver().synchronize_stream(self.raw()) }?;
        self.0.fault.take()
    }

    /// Reports what kernels have found wrong with their data so far, without waiting. It is for a
    /// stream that a framework waits for.
    pub fn take_fault(&self) -> Result<()> {
        self.0.fault.take()
    }

    /// Runs `queue_work` while no other thread can queue work on this stream.
    ///
    /// A graph writes its buffers without borrowing them. Launches that are only safe if their
    /// input stays the same between them, such as a count and then a scatter, belong in here.
    pub fn uninterrupted<R>(&self, queue_work: impl FnOnce() -> R) -> R {
        let _turn = self.0.turn.lock();
        queue_work()
    }

    /// Fails unless `other`, the stream of `operand`, is this one.
    #[doc(hidden)]
    pub fn require_same(&self, other: &Self, operand: &'static str) -> Result<()> {
        if self == other { Ok(()) } else { Err(Error::stream_mismatch(operand)) }
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        self.device().driver()
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        self.fault.release(&self.device, self.raw);
        // SAFETY: the stream is still alive, and everything that could use it is gone.
        unsafe {
            self.device.allocator().retire_stream(self.raw);
            let driver = self.device.driver();
            if self.is_foreign {
                warn_on_failure("hand a stream back", driver.forget_stream(self.raw));
            } else {
                warn_on_failure("destroy a stream", driver.destroy_stream(self.raw));
            }
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Stream").field(self.device()).field(&self.raw()).finish()
    }
}
