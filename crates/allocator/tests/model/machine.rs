//! The state of a model device: who may touch which block, and which work has run.

use std::collections::{HashMap, VecDeque};

use gpu_core::{DevicePtr, MemoryKind, RawEvent, RawStream};

/// Fails the test, unless it is failing already and only running destructors.
#[track_caller]
pub(crate) fn require(rule_holds: bool, violation: &str) {
    assert!(rule_holds || std::thread::panicking(), "{violation}");
}

/// A point in time: how many work items of each stream, by serial number, come before it.
#[derive(Clone, Default)]
pub(crate) struct Clock(HashMap<usize, u64>);

impl Clock {
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(serial, count)| self.0.get(serial) >= Some(count))
    }

    pub(crate) fn join(&mut self, other: &Self) {
        for (&serial, &count) in &other.0 {
            let own = self.0.entry(serial).or_default();
            *own = count.max(*own);
        }
    }
}

pub(crate) struct Block {
    pub(crate) kind: MemoryKind,
    pub(crate) bytes: u64,
    /// Whether it takes up device memory. Managed memory does so only once touched.
    pub(crate) resident: bool,
    pub(crate) lent: bool,
    pub(crate) last_work: Clock,
}

pub(crate) struct Stream {
    serial: usize,
    /// All that comes before the stream's next work.
    pub(crate) queued: Clock,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub(crate) blocks: HashMap<DevicePtr, Block>,
    pub(crate) events: HashMap<RawEvent, Clock>,
    pub(crate) streams: HashMap<RawStream, Stream>,
    /// The device memory of other processes.
    pub(crate) held_by_others: u64,
    /// The work that has run.
    pub(crate) done: Clock,
    /// Work in the order in which it was queued.
    backlog: VecDeque<Clock>,
    serials: usize,
}

impl Machine {
    /// A number that was never returned before.
    pub(crate) fn serial(&mut self) -> usize {
        self.serials += 1;
        self.serials
    }

    /// Takes the lowest free handle, so that handles of destroyed streams come back at once.
    pub(crate) fn create_stream(&mut self) -> RawStream {
        let handle = (1..).map(RawStream).find(|handle| !self.streams.contains_key(handle));
        let stream = Stream { serial: self.serial(), queued: Clock::default() };
        self.streams.insert(handle.unwrap(), stream);
        handle.unwrap()
    }

    pub(crate) fn stream(&mut self, stream: RawStream) -> &mut Stream {
        self.streams.get_mut(&stream).expect("use of a destroyed stream")
    }

    pub(crate) fn block(&mut self, block: DevicePtr) -> &mut Block {
        self.blocks.get_mut(&block).expect("use of memory that is not allocated")
    }

    pub(crate) fn bytes(&self, counted: impl Fn(&Block) -> bool) -> u64 {
        self.blocks.values().filter(|block| counted(block)).map(|block| block.bytes).sum()
    }

    /// Queues work that uses `block`.
    pub(crate) fn touch(&mut self, block: DevicePtr, stream: RawStream) {
        let Stream { serial, queued } = self.stream(stream);
        *queued.0.entry(*serial).or_default() += 1;
        let work = queued.clone();
        let mut before = self.done.clone();
        before.join(&work);
        let block = self.block(block);
        require(before.covers(&block.last_work), "reuse of a block with unfinished work");
        block.last_work = work.clone();
        block.resident = block.kind != MemoryKind::Pinned;
        self.backlog.push_back(work);
    }

    /// Makes the later work of `second` wait for what is queued on `first`.
    pub(crate) fn order(&mut self, first: RawStream, second: RawStream) {
        let earlier = self.stream(first).queued.clone();
        self.stream(second).queued.join(&earlier);
    }

    /// Runs all work of one stream.
    pub(crate) fn finish(&mut self, stream: RawStream) {
        let queued = self.stream(stream).queued.clone();
        self.done.join(&queued);
    }

    /// Runs all work but the newest `lag` items.
    pub(crate) fn catch_up(&mut self, lag: usize) {
        for work in self.backlog.drain(..self.backlog.len().saturating_sub(lag)) {
            self.done.join(&work);
        }
    }
}
