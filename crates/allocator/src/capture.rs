//! Keeps queries, waits and frees away from graph captures.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{RwLock, RwLockReadGuard};

/// Lets either captures or calls that would disturb one go on, never both.
#[derive(Debug, Default)]
pub(crate) struct CaptureGate {
    captures: AtomicUsize,
    permits: RwLock<()>,
}

/// Leave to query events, wait for them and free to the driver. No capture starts while it lives.
pub(crate) type Permit<'a> = RwLockReadGuard<'a, ()>;

impl CaptureGate {
    /// A permit, unless a capture is under way or about to start. It never blocks.
    pub(crate) fn permit(&self) -> Option<Permit<'_>> {
        self.permits.try_read().filter(|_| self.captures.load(Ordering::SeqCst) == 0)
    }

    /// Stops new permits, and waits for the current ones to end.
    pub(crate) fn close(&self) -> CaptureGuard<'_> {
        self.captures.fetch_add(1, Ordering::SeqCst);
        drop(self.permits.write());
        CaptureGuard { gate: self }
    }
}

/// While one lives, its allocator queries no event, waits for nothing and frees nothing to the
/// driver. It comes from [`capture_guard`](crate::CachingAllocator::capture_guard).
#[derive(Debug)]
#[must_use = "the capture is protected only while the guard lives"]
pub struct CaptureGuard<'a> {
    gate: &'a CaptureGate,
}

impl Drop for CaptureGuard<'_> {
    fn drop(&mut self) {
        self.gate.captures.fetch_sub(1, Ordering::SeqCst);
    }
}
