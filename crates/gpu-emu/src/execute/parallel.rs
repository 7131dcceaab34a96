//! Runs blocks in index order on all cores, one resident on each.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;

use parking_lot::{Condvar, Mutex};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::Launch;
use super::block::{Block, Step};
use super::watchdog::Watchdog;

/// The thread that waits for a launch works on it too, and never waits for one of these to become
/// free. So a launch ends even if the pool is busy or absent.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let other_cores = thread::available_parallelism().ok()?.get() - 1;
    let pool = ThreadPoolBuilder::new().thread_name(|index| format!("warpwave-emu-{index}"));
    (other_cores > 0).then(|| pool.num_threads(other_cores).build().ok())?
});

struct Job {
    launch: Arc<Launch>,
    next_block: AtomicU64,
    fault: OnceLock<String>,
    watchdog: Watchdog,
    workers: Mutex<usize>,
    worker_left: Condvar,
}

pub(super) fn run(launch: &Arc<Launch>) -> Result<(), String> {
    let job = Arc::new(Job {
        launch: Arc::clone(launch),
        next_block: AtomicU64::new(0),
        fault: OnceLock::new(),
        watchdog: Watchdog::new(1),
        workers: Mutex::new(0),
        worker_left: Condvar::new(),
    });
    if let Some(pool) = &*POOL {
        for _ in (1..launch.blocks).take(pool.current_num_threads()) {
            let job = Arc::clone(&job);
            pool.spawn(move || job.work());
        }
    }
    job.work();
    // A worker that comes after this finds a fault or no block, and runs nothing.
    job.worker_left.wait_while(&mut job.workers.lock(), |workers| *workers > 0);
    job.fault.get().cloned().map_or(Ok(()), Err)
}

impl Job {
    fn work(&self) {
        *self.workers.lock() += 1;
        if let Err(cause) = self.run_blocks() {
            self.fault.get_or_init(|| cause);
        }
        *self.workers.lock() -= 1;
        self.worker_left.notify_one();
    }

    fn run_blocks(&self) -> Result<(), String> {
        let Some(index) = self.claim_block() else { return Ok(()) };
        let mut block = Block::new(&self.launch, index, &self.watchdog, None)?;
        // Another block's fault ends this one, which may be waiting for it.
        while self.fault.get().is_none() {
            if block.step()? == Step::Finished {
                let Some(index) = self.claim_block() else { break };
                block.start(index);
            }
        }
        Ok(())
    }

    fn claim_block(&self) -> Option<u32> {
        let index = u32::try_from(self.next_block.fetch_add(1, Ordering::Relaxed)).ok()?;
        (index < self.launch.blocks).then_some(index)
    }
}
