//! An allocator on a model device, used as the runtime uses it.

use std::mem;
use std::sync::Arc;

use allocator::{Allocator, AllocatorConfig, CachingAllocator, MemoryStats};
use gpu_core::{DevicePtr, Error, MemoryKind, RawStream, Result};
use parking_lot::MutexGuard;

use crate::driver::{Call, Model};
use crate::machine::{Machine, require};

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct Buffer {
    pub(crate) address: DevicePtr,
    kind: MemoryKind,
    bytes: u64,
    stream: RawStream,
}

pub(crate) struct Rig {
    pub(crate) model: Arc<Model>,
    pub(crate) allocator: CachingAllocator,
}

impl Rig {
    /// A device of `total` bytes with `N` streams.
    pub(crate) fn new<const N: usize>(total: u64) -> (Self, [RawStream; N]) {
        Self::with(Model::new(total, true), |_| {})
    }

    pub(crate) fn with<const N: usize>(
        model: Model,
        configure: impl FnOnce(&mut AllocatorConfig),
    ) -> (Self, [RawStream; N]) {
        let mut config = AllocatorConfig::default();
        configure(&mut config);
        let model = Arc::new(model);
        let rig = Self { allocator: CachingAllocator::new(model.clone(), config), model };
        let streams = std::array::from_fn(|_| rig.machine().create_stream());
        (rig, streams)
    }

    pub(crate) fn machine(&self) -> MutexGuard<'_, Machine> {
        self.model.machine.lock()
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        self.allocator.stats()
    }

    /// Allocates, and queues no work.
    pub(crate) fn reserve(
        &self,
        kind: MemoryKind,
        bytes: u64,
        stream: RawStream,
    ) -> Result<Buffer> {
        // SAFETY: the model checks its input.
        let address = unsafe { self.allocator.allocate(kind, bytes, stream) }?;
        if bytes > 0 {
            let mut machine = self.machine();
            let block = machine.block(address);
            require(!mem::replace(&mut block.lent, true), "a block with two owners");
            require(block.bytes >= bytes, "a block that is too small");
            let managed_for_device =
                (kind, block.kind) == (MemoryKind::Device, MemoryKind::Managed);
            require(block.kind == kind || managed_for_device, "a block of another kind");
        }
        Ok(Buffer { address, kind, bytes, stream })
    }

    /// Allocates, and queues work on the block.
    pub(crate) fn fill(&self, kind: MemoryKind, bytes: u64, stream: RawStream) -> Result<Buffer> {
        let buffer = self.reserve(kind, bytes, stream)?;
        if bytes > 0 {
            self.machine().touch(buffer.address, stream);
        }
        Ok(buffer)
    }

    /// Device memory with work queued on it.
    #[track_caller]
    pub(crate) fn buffer(&self, bytes: u64, stream: RawStream) -> Buffer {
        self.fill(MemoryKind::Device, bytes, stream).unwrap()
    }

    /// Leaves a block with unfinished work in the cache.
    #[track_caller]
    pub(crate) fn cycle(&self, bytes: u64, stream: RawStream) -> DevicePtr {
        self.free(self.buffer(bytes, stream))
    }

    /// Hands a buffer to another stream, and queues work on it there.
    pub(crate) fn moved(&self, buffer: Buffer, stream: RawStream) -> Buffer {
        let mut machine = self.machine();
        machine.order(buffer.stream, stream);
        if buffer.bytes > 0 {
            machine.touch(buffer.address, stream);
        }
        Buffer { stream, ..buffer }
    }

    pub(crate) fn free(&self, buffer: Buffer) -> DevicePtr {
        let Buffer { address, kind, bytes, stream } = buffer;
        if bytes > 0 {
            self.machine().block(address).lent = false;
        }
        // SAFETY: the buffer is consumed, and the model checks the stream.
        unsafe { self.allocator.free(kind, address, bytes, stream) };
        address
    }

    pub(crate) fn retire(&self, stream: RawStream) {
        // SAFETY: the model checks its input.
        unsafe { self.allocator.retire_stream(stream) };
    }

    /// Destroys a stream, and makes another.
    pub(crate) fn replace(&self, stream: RawStream) -> RawStream {
        self.retire(stream);
        let mut machine = self.machine();
        machine.streams.remove(&stream);
        machine.create_stream()
    }

    /// Runs `body` as part of a graph capture.
    pub(crate) fn capturing<T>(&self, body: impl FnOnce() -> T) -> T {
        let _guard = self.allocator.capture_guard();
        self.model.script.lock().captures += 1;
        let result = body();
        self.model.script.lock().captures -= 1;
        result
    }

    /// The driver calls since this was last asked.
    pub(crate) fn calls(&self) -> Vec<Call> {
        mem::take(&mut self.model.script.lock().calls)
    }

    /// The `limit` text of a request that must run out of memory.
    #[track_caller]
    pub(crate) fn refusal(&self, kind: MemoryKind, bytes: u64, stream: RawStream) -> String {
        match self.reserve(kind, bytes, stream) {
            Err(Error::OutOfMemory { requested, limit, .. }) if requested == bytes => limit,
            other => panic!("{bytes} bytes of {kind} memory gave {other:?}"),
        }
    }

    /// Compares the statistics with what the device holds.
    #[track_caller]
    pub(crate) fn audit(&self) {
        let (stats, machine) = (self.stats(), self.machine());
        for (usage, pinned) in [(stats.device, false), (stats.pinned, true)] {
            let counts = |kind| (kind == MemoryKind::Pinned) == pinned;
            assert_eq!(usage.reserved, machine.bytes(|block| counts(block.kind)));
            assert_eq!(usage.in_use, machine.bytes(|block| counts(block.kind) && block.lent));
            assert_eq!(usage.reserved, usage.in_use + usage.cached + usage.stranded);
        }
        let managed = machine.bytes(|block| block.kind == MemoryKind::Managed);
        assert_eq!(stats.managed_reserved, managed);
        assert_eq!(stats.driver_allocations - stats.driver_frees, machine.blocks.len() as u64);
    }

    /// Drops the allocator, which must leave no block and no event behind.
    #[track_caller]
    pub(crate) fn close(self) {
        self.audit();
        drop(self.allocator);
        let machine = self.model.machine.lock();
        assert_eq!((machine.blocks.len(), machine.events.len()), (0, 0));
    }
}
