//! Notices a launch whose resident blocks all spin for ever.
//!
//! A block is stalled once it has polled very often while no block made progress. That is a count
//! of its own work, so a block that computes for long, or gets no processor, is never stalled, and
//! one such block keeps the launch alive.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The fruitless polls on one OS thread that stall its blocks.
const POLLS_TO_STALL: u64 = 1 << 24;

/// The block that is waited for may need this processor.
const POLLS_TO_YIELD: u64 = 1 << 13;

/// How long the host or another stream then still has to write what the blocks wait for.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    blocks_per_os_thread: u64,
    /// Goes up with progress.
    epoch: AtomicU64,
    census: Mutex<Census>,
}

#[derive(Default)]
struct Census {
    residents: usize,
    stall: Option<Stall>,
}

struct Stall {
    epoch: u64,
    blocks: usize,
    latest: Instant,
}

impl Watchdog {
    pub(super) fn new(blocks_per_os_thread: u32) -> Self {
        let blocks_per_os_thread = blocks_per_os_thread.into();
        Self { blocks_per_os_thread, epoch: AtomicU64::new(0), census: Mutex::default() }
    }

    /// Counts a block as resident until the result is dropped.
    pub(super) fn watch(&self) -> Watch<'_> {
        self.census.lock().residents += 1;
        Watch { watchdog: self, epoch: 0, fruitless_polls: 0, is_stalled: false }
    }
}

pub(super) struct Watch<'a> {
    watchdog: &'a Watchdog,
    epoch: u64,
    fruitless_polls: u64,
    is_stalled: bool,
}

impl Watch<'_> {
    /// Takes what a spinning block did since it last spun. Progress need not be told sooner, as
    /// there is no verdict while a block does not spin.
    pub(super) fn sees_deadlock(&mut self, made_progress: bool, polls: u64) -> bool {
        let Watchdog { blocks_per_os_thread, epoch, .. } = self.watchdog;
        if made_progress {
            epoch.fetch_add(1, Ordering::Relaxed);
        }
        let epoch = epoch.load(Ordering::Relaxed);
        if epoch != self.epoch {
            (self.epoch, self.fruitless_polls, self.is_stalled) = (epoch, 0, false);
            return false;
        }
        self.fruitless_polls += polls;
        if self.fruitless_polls % POLLS_TO_YIELD < polls && *blocks_per_os_thread == 1 {
            thread::yield_now();
        }
        self.fruitless_polls >= POLLS_TO_STALL / blocks_per_os_thread && self.all_are_stalled()
    }

    fn all_are_stalled(&mut self) -> bool {
        let Census { residents, stall } = &mut *self.watchdog.census.lock();
        if self.watchdog.epoch.load(Ordering::Relaxed) != self.epoch {
            return false;
        }
        stall.take_if(|stall| stall.epoch != self.epoch);
        let now = Instant::now();
        let stall = stall.get_or_insert(Stall { epoch: self.epoch, blocks: 0, latest: now });
        if !self.is_stalled {
            self.is_stalled = true;
            stall.blocks += 1;
            stall.latest = now;
        }
        stall.blocks == *residents && now - stall.latest >= GRACE
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut census = self.watchdog.census.lock();
        census.residents -= 1;
        self.watchdog.epoch.fetch_add(1, Ordering::Relaxed);
    }
}
