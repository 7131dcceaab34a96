//! Device time, measured the same way for every contender.

use std::time::Duration;

use anyhow::Result;
use warpwave::{Buffer, Stream};

pub(crate) const WARM_UP_RUNS: usize = 3;
pub(crate) const TIMED_RUNS: usize = 15;

/// Times work on one stream, with a warm allocator and a cold L2 cache.
pub struct Timer {
    eviction: Buffer<u8>,
}

impl Timer {
    /// What is overwritten before each run: several times the L2 cache of any GPU.
    pub const EVICTION_BYTES: usize = 256 << 20;

    /// A timer that overwrites `eviction_bytes` before each run.
    pub fn new(stream: &Stream, eviction_bytes: usize) -> Result<Self> {
        Ok(Self { eviction: stream.alloc(eviction_bytes)? })
    }

    /// The median device time of all that `queue_work` puts on the stream.
    pub fn median(&mut self, mut queue_work: impl FnMut() -> Result<()>) -> Result<Duration> {
        let stream = self.eviction.stream().clone();
        (0..WARM_UP_RUNS).try_for_each(|_| queue_work())?;
        let mut spans = Vec::with_capacity(TIMED_RUNS);
        for _ in 0..TIMED_RUNS {
            self.eviction.as_slice_mut().fill_bytes(0)?;
            let start = stream.record()?;
            queue_work()?;
            spans.push((start, stream.record()?));
        }
        let times = spans.iter().map(|(start, end)| end.since(start));
        let mut times = times.collect::<Result<Vec<_>, _>>()?;
        times.sort();
        Ok(times[TIMED_RUNS / 2])
    }
}
