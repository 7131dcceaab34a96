//! Every block that the allocator holds, with its accounts. Nothing here waits or is slow.

use std::collections::HashMap;
use std::sync::Arc;

use gpu_core::{DevicePtr, Driver, RawStream, Result};

use crate::MemoryStats;
use crate::capture::Permit;
use crate::class::Class;
use crate::shelf::{Batch, Shelf};

/// The state behind the allocator's main lock.
#[derive(Default)]
pub(crate) struct Pool {
    shelves: HashMap<Class, Shelf>,
    /// The blocks in use, each with the stream that asked for it. A request does not tell its
    /// class, as it may have gone unrounded.
    lent: HashMap<DevicePtr, (Class, RawStream)>,
    pub(crate) stats: MemoryStats,
    pub(crate) cap: Option<u64>,
}

/// Blocks taken out of the pool, on their way back to the driver. They still count as cached.
pub(crate) struct Eviction {
    pub(crate) idle: Vec<(Class, DevicePtr)>,
    pub(crate) busy: Vec<(Class, Batch)>,
    /// Whether every block could be put behind an event.
    pub(crate) outcome: Result<()>,
}

impl Pool {
    /// Lends `stream` the cached block that `take` picks from the shelf of `class`.
    pub(crate) fn reuse(
        &mut self,
        class: Class,
        stream: RawStream,
        take: impl FnOnce(&mut Shelf) -> Option<DevicePtr>,
    ) -> Option<DevicePtr> {
        // After the cap is lowered, missing is what makes the cache shrink to fit it.
        if self.exceeds_cap(Class { bytes: 0, ..class }) {
            return None;
        }
        let block = take(self.shelves.get_mut(&class)?)?;
        self.stats.cache_hits += 1;
        self.lend(class, block, stream);
        Some(block)
    }

    /// Lends `stream` a block that is new from the driver.
    pub(crate) fn adopt(&mut self, class: Class, block: DevicePtr, stream: RawStream) {
        self.stats.obtained(class);
        self.lend(class, block, stream);
    }

    fn lend(&mut self, class: Class, block: DevicePtr, stream: RawStream) {
        self.shelves.entry(class).or_default().lend(stream);
        self.lent.insert(block, (class, stream));
        self.stats.lent(class);
    }

    /// Caches a lent block.
    ///
    /// # Safety
    ///
    /// `stream` must stay live until it is [retired](Self::retire) or the pool is dropped.
    pub(crate) unsafe fn put(&mut self, block: DevicePtr, stream: RawStream) {
        let Some((class, borrower)) = self.lent.remove(&block) else {
            log::error!(
                "ignoring a free of {:#x}, which is not in use from this allocator",
                block.0
            );
            return;
        };
        let shelf = self.shelves.entry(class).or_default();
        // SAFETY: the caller's promise is the one that the shelf needs.
        unsafe { shelf.put(block, borrower, stream) };
        self.stats.returned(class);
    }

    /// Whether one more block of `class` would pass the cap.
    pub(crate) fn exceeds_cap(&self, class: Class) -> bool {
        let reserved = self.stats.device.reserved.saturating_add(class.bytes);
        class.on_device() && self.cap.is_some_and(|cap| reserved > cap)
    }

    /// Forgets `stream`; its blocks become idle when its work has run.
    pub(crate) fn retire(&mut self, driver: &Arc<dyn Driver>, stream: RawStream) {
        for (&class, shelf) in &mut self.shelves {
            shelf.retire(driver, stream, || self.stats.stranded(class));
        }
    }

    /// Removes the idle blocks of the `chosen` classes, and if `also_busy` the others too.
    pub(crate) fn evict(
        &mut self,
        driver: &Arc<dyn Driver>,
        chosen: impl Fn(Class) -> bool,
        also_busy: bool,
        permit: &Permit<'_>,
    ) -> Eviction {
        let (mut idle, mut busy, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        for (&class, shelf) in self.shelves.iter_mut().filter(|(class, _)| chosen(**class)) {
            if let Err(error) = shelf.fence_all(driver) {
                outcome = Err(error);
            }
            idle.extend(shelf.remove_idle(permit).into_iter().map(|block| (class, block)));
            if also_busy {
                busy.extend(shelf.remove_batches().into_iter().map(|batch| (class, batch)));
            }
        }
        self.shelves.retain(|_, shelf| !shelf.is_unused());
        Eviction { idle, busy, outcome }
    }

    /// Takes back an evicted batch that could not be waited for.
    pub(crate) fn restore(&mut self, class: Class, batch: Batch) {
        self.shelves.entry(class).or_default().restore(batch);
    }
}
