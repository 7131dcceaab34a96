//! Owned memory, shared between its buffer and the graphs that captured it.

use std::sync::Arc;

use allocator::Allocator;
use gpu_core::{DevicePtr, MemoryKind, Result};

use crate::Stream;

pub(crate) struct Allocation {
    pub(crate) address: DevicePtr,
    pub(crate) kind: MemoryKind,
    /// The stream behind whose work the memory is freed.
    pub(crate) stream: Stream,
    bytes: u64,
    /// A buffer can move to a stream with another allocator.
    allocator: Arc<dyn Allocator>,
}

impl Allocation {
    pub(crate) fn new(stream: &Stream, kind: MemoryKind, bytes: u64) -> Result<Arc<Self>> {
        let allocator = stream.0.allocator.clone();
        let address = match bytes {
            0 => DevicePtr::default(),
            // SAFETY: the stream is live, and this is its allocator.
            _ => unsafe { allocator.allocate(kind, bytes, stream.raw()) }?,
        };
        Ok(Arc::new(Self { address, kind, stream: stream.clone(), bytes, allocator }))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: all work on the memory is queued on this stream, or is waited for by it.
            unsafe { self.allocator.free(self.kind, self.address, self.bytes, self.stream.raw()) };
        }
    }
}
