//! The allocator itself: the order in which a request tries the cache, the driver and a release.

use std::fmt;
use std::sync::Arc;

use gpu_core::{Capability, DevicePtr, Driver, Error, MemoryKind, RawStream, Result};
use parking_lot::Mutex;

use crate::budget::{Budget, out_of_memory};
use crate::capture::{CaptureGate, Permit};
use crate::class::Class;
use crate::pool::{Eviction, Pool};
use crate::{Allocator, AllocatorConfig, CaptureGuard, MemoryStats};

/// How often a request releases the cache before it fails. The first round does not wait. Other
/// threads can refill the cache during the second, but must not keep a hopeless request going.
const RELEASE_ROUNDS: usize = 8;

/// A thread-safe [`Allocator`] that keeps freed blocks for later requests.
///
/// It records events on a stream some time after a [`free`](Allocator::free) there. Such a stream
/// must therefore stay live until [`retire_stream`](Self::retire_stream), or until the allocator is
/// dropped. It must not be in capture mode, and its handle must mean the same on every thread.
///
/// Zero bytes are served as `DevicePtr(0)`. Dropping the allocator waits for the work on cached
/// blocks and frees them; blocks that are still in use stay allocated.
pub struct CachingAllocator {
    driver: Arc<dyn Driver>,
    all_managed: bool,
    exact_sizes: bool,
    gate: CaptureGate,
    // The locks, in the order in which they are taken. A cache hit takes only the last.
    /// Held during a release, so that no request fails while memory is on its way back.
    releasing: Mutex<()>,
    /// Held while the driver allocates or frees, so that its figures and the pool's agree.
    budget: Mutex<Budget>,
    pool: Mutex<Pool>,
}

/// One request: the class that it should get, and the least that will do.
#[derive(Clone, Copy)]
struct Request {
    preferred: Class,
    exact: Class,
    stream: RawStream,
}

impl Request {
    fn classes(self) -> impl Iterator<Item = Class> {
        [self.preferred, self.exact].into_iter().skip(usize::from(self.preferred == self.exact))
    }
}

impl CachingAllocator {
    /// An empty allocator for the device of `driver`.
    #[doc(hidden)]
    pub fn new(driver: Arc<dyn Driver>, config: AllocatorConfig) -> Self {
        let allocator = Self {
            driver,
            all_managed: config.all_managed,
            exact_sizes: config.exact_sizes,
            gate: CaptureGate::default(),
            releasing: Mutex::default(),
            budget: Mutex::default(),
            pool: Mutex::default(),
        };
        allocator.set_cap(config.cap);
        allocator
    }

    /// What it holds now and has done so far.
    pub fn stats(&self) -> MemoryStats {
        self.pool.lock().stats
    }

    /// Lowers the peaks of [`stats`](Self::stats) to what is held now, to measure what follows.
    pub fn reset_peaks(&self) {
        let stats = &mut self.pool.lock().stats;
        for usage in [&mut stats.device, &mut stats.pinned] {
            (usage.peak_in_use, usage.peak_reserved) = (usage.in_use, usage.reserved);
        }
    }

    /// Gives every cached block back to the driver, after waiting for the work that uses it.
    ///
    /// # Errors
    ///
    /// [`Error::Capturing`] while a graph is being captured. If the driver fails for some blocks,
    /// the others are still given back.
    pub fn trim(&self) -> Result<()> {
        let permit = self.gate.permit().ok_or(Error::capturing("trim cached memory"))?;
        let _releasing = self.releasing.lock();
        self.release(|_| true, true, &permit)
    }

    /// Limits the reserved device and managed bytes. If more is reserved already, the next request
    /// for such memory releases the cache; memory in use is not affected.
    pub fn set_cap(&self, cap: Option<u64>) {
        self.pool.lock().cap = cap;
    }

    /// Forgets `stream`, which may then be destroyed and its handle reused, or go on being used.
    /// Its cached blocks pass to all streams when its work has run. This never waits, and makes no
    /// driver call if the stream has nothing cached.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream of the allocator's device.
    pub unsafe fn retire_stream(&self, stream: RawStream) {
        self.pool.lock().retire(&self.driver, stream);
    }

    /// Keeps the allocator from disturbing a graph capture. If another thread is releasing the
    /// cache, this waits for it to finish.
    #[doc(hidden)]
    pub fn capture_guard(&self) -> CaptureGuard<'_> {
        self.gate.close()
    }

    fn request(&self, kind: MemoryKind, bytes: u64, stream: RawStream) -> Result<Request> {
        let kind = match kind {
            MemoryKind::Device if self.all_managed => MemoryKind::Managed,
            other => other,
        };
        let exact = Class { kind, bytes };
        let preferred = if self.exact_sizes { exact } else { exact.rounded() };
        if kind == MemoryKind::Managed {
            let (target, capability) = (&self.driver.info().target, Capability::ManagedMemory);
            if !target.capabilities.has(capability) {
                let what = format!("a managed allocation of {bytes} bytes");
                return Err(Error::unsupported(what, capability, target.arch.clone()));
            }
        }
        Ok(Request { preferred, exact, stream })
    }

    /// A cached block, by preference one of the request's own stream.
    fn reuse(&self, pool: &mut Pool, request: Request) -> Option<DevicePtr> {
        let substitutes = || request.exact.substitutes().take_while(|_| !self.exact_sizes);
        let classes = || request.classes().chain(substitutes());
        let stream = request.stream;
        let own = |class| pool.reuse(class, stream, |shelf| shelf.take_own(stream));
        classes().find_map(own).or_else(|| {
            let permit = self.gate.permit();
            classes().find_map(|class| {
                pool.reuse(class, stream, |shelf| shelf.take_idle(&self.driver, permit.as_ref()))
            })
        })
    }

    /// A new block from the driver, or `None` if there is no room for it.
    fn grow(&self, class: Class, stream: RawStream) -> Result<Option<DevicePtr>> {
        let mut budget = self.budget.lock();
        if self.pool.lock().exceeds_cap(class) {
            return Ok(None);
        }
        let stats = self.stats();
        let room = if !class.on_device() {
            isize::MAX.unsigned_abs() as u64
        } else if class.kind == MemoryKind::Managed || stats.managed_reserved > 0 {
            budget.room(self.driver.memory_info()?, &stats)
        } else {
            self.driver.info().total_memory
        };
        if class.bytes > room {
            return Ok(None);
        }
        // SAFETY: requests for zero bytes do not get here.
        match unsafe { self.driver.allocate(class.kind, class.bytes) } {
            Ok(block) => {
                self.pool.lock().adopt(class, block, stream);
                Ok(Some(block))
            }
            Err(Error::OutOfMemory { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A new block, unrounded if only that fits.
    fn grow_any(&self, request: Request) -> Result<Option<DevicePtr>> {
        request.classes().find_map(|class| self.grow(class, request.stream).transpose()).transpose()
    }

    /// Releases the memory that competes with a request, and tries it again.
    fn retry(&self, request: Request, permit: &Permit<'_>) -> Result<Option<DevicePtr>> {
        let _releasing = self.releasing.lock();
        self.pool.lock().stats.retries += 1;
        let competes = |class: Class| class.on_device() == request.exact.on_device();
        for round in 0..RELEASE_ROUNDS {
            let released = self.release(competes, round > 0, permit);
            if let Some(block) = self.grow_any(request)? {
                released.unwrap_or_else(|error| log::warn!("cannot release memory: {error}"));
                return Ok(Some(block));
            }
            released?;
            if self.stats().usage(request.exact).cached == 0 {
                break;
            }
        }
        Ok(None)
    }

    /// Gives the cached blocks of the `chosen` classes back to the driver: the idle ones, or with
    /// `wait` all of them. An error does not stop it.
    fn release(
        &self,
        chosen: impl Fn(Class) -> bool,
        wait: bool,
        permit: &Permit<'_>,
    ) -> Result<()> {
        let Eviction { idle, busy, mut outcome } =
            self.pool.lock().evict(&self.driver, chosen, wait, permit);
        for (class, block) in idle {
            // SAFETY: the pool has seen the block's event complete.
            outcome = outcome.and(unsafe { self.free_to_driver(class, block) });
        }
        for (class, batch) in busy {
            let waited = batch.fence.wait(permit);
            // A wait can also fail because the work, which has ended, had a fault.
            if waited.is_ok() || batch.fence.is_complete(permit) {
                for &block in &batch.blocks {
                    // SAFETY: the block's event is complete.
                    outcome = outcome.and(unsafe { self.free_to_driver(class, block) });
                }
            } else {
                self.pool.lock().restore(class, batch);
            }
            outcome = outcome.and(waited);
        }
        outcome
    }

    /// # Safety
    ///
    /// `block` must be an evicted block of `class` that no work uses.
    unsafe fn free_to_driver(&self, class: Class, block: DevicePtr) -> Result<()> {
        let _budget = self.budget.lock();
        // SAFETY: the caller's promise is the one that the driver needs.
        let outcome = unsafe { self.driver.free(class.kind, block) };
        let stats = &mut self.pool.lock().stats;
        match outcome {
            Ok(()) => stats.released(class),
            Err(_) => stats.stranded(class),
        }
        outcome
    }
}

// SAFETY: blocks are whole allocations of the driver, at least as large as requested. One is lent
// again only on the stream of its free, or after an event recorded there has completed.
unsafe impl Allocator for CachingAllocator {
    unsafe fn allocate(
        &self,
        kind: MemoryKind,
        bytes: u64,
        stream: RawStream,
    ) -> Result<DevicePtr> {
        if bytes == 0 {
            return Ok(DevicePtr(0));
        }
        let request = self.request(kind, bytes, stream)?;
        let mut pool = self.pool.lock();
        pool.stats.requests += 1;
        if let Some(block) = self.reuse(&mut pool, request) {
            return Ok(block);
        }
        drop(pool);
        if let Some(block) = self.grow_any(request)? {
            return Ok(block);
        }
        let refuse = |capturing| {
            let cap = self.pool.lock().cap;
            out_of_memory(&*self.driver, request.exact, self.stats(), cap, capturing)
        };
        let Some(permit) = self.gate.permit() else {
            return Err(refuse(true));
        };
        self.retry(request, &permit)?.ok_or_else(|| refuse(false))
    }

    unsafe fn free(&self, _: MemoryKind, memory: DevicePtr, bytes: u64, stream: RawStream) {
        if bytes > 0 {
            // SAFETY: the type's documentation has the caller keep the stream until it is retired.
            unsafe { self.pool.lock().put(memory, stream) };
        }
    }
}

impl Drop for CachingAllocator {
    fn drop(&mut self) {
        // Guards borrow the allocator, so one that still counts was leaked and protects nothing.
        self.gate = CaptureGate::default();
        if let Err(error) = self.trim() {
            log::error!("cannot free all cached memory: {error}");
        }
    }
}

impl fmt::Debug for CachingAllocator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("CachingAllocator")
            .field("device", &self.driver.info().id)
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
