//! The fibers' stacks, kept for reuse by the whole process.
//!
//! A mapping for each stack would soon reach the system's limit, so they come in slabs.

use std::{io, ptr};

use corosensei::stack::{Stack, StackPointer};
use parking_lot::Mutex;

use crate::abi::MAX_WAVE_SIZE;
use crate::sanitizer::Sanitizer;

/// Only the pages that a fiber touches take memory.
const STACK_BYTES: usize = 256 << 10;
const SLAB_BYTES: usize = MAX_WAVE_SIZE * STACK_BYTES;
const CACHE_LINE_BYTES: usize = 64;

/// The most stack that one C++ function may use.
pub(crate) const MAX_FRAME_BYTES: usize = STACK_BYTES / 4;

static IDLE_SLABS: Mutex<Vec<StackPointer>> = Mutex::new(Vec::new());

/// The stacks of one wave.
pub(super) struct Slab(StackPointer);

impl Slab {
    pub(super) fn take() -> Result<Self, String> {
        let idle = IDLE_SLABS.lock().pop();
        let start = idle.map_or_else(map_slab, Ok);
        start.map(Self).map_err(|error| format!("the host has no memory for stacks: {error}"))
    }

    /// # Safety
    ///
    /// The stack must have one user at a time, and none after the slab is dropped.
    pub(super) unsafe fn stack(&self, lane: usize) -> LaneStack {
        assert!(lane < MAX_WAVE_SIZE);
        let limit = self.0.saturating_add(lane * STACK_BYTES);
        // At equal offsets in their pages, the lanes' frames would all fight for a few cache sets.
        let stagger = (lane * 5 % MAX_WAVE_SIZE) * CACHE_LINE_BYTES;
        LaneStack { base: limit.saturating_add(STACK_BYTES - stagger), limit }
    }

    /// Clears what a sanitizer knows of the frames of a fiber that will never return.
    pub(super) fn forget_frames(&self, lane: usize) {
        assert!(lane < MAX_WAVE_SIZE);
        if let Some(sanitizer) = Sanitizer::get() {
            let limit = ptr::without_provenance(self.0.get() + lane * STACK_BYTES);
            // SAFETY: the stack is part of the slab.
            unsafe { sanitizer.allow(limit, STACK_BYTES) };
        }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        IDLE_SLABS.lock().push(self.0);
    }
}

fn map_slab() -> io::Result<StackPointer> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping affects no other memory.
    let start = unsafe { libc::mmap(ptr::null_mut(), SLAB_BYTES, access, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the advice covers only the new mapping, which holds nothing yet.
    #[cfg(target_os = "linux")]
    unsafe {
        // A guard page that needs no mapping of its own. Linux before 6.13 refuses, and has none.
        const MADV_GUARD_INSTALL: libc::c_int = 102;
        libc::madvise(start, SLAB_BYTES, libc::MADV_NOHUGEPAGE);
        for offset in (0..SLAB_BYTES).step_by(STACK_BYTES) {
            libc::madvise(start.byte_add(offset), 1, MADV_GUARD_INSTALL);
        }
    }
    StackPointer::new(start as usize).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
}

pub(super) struct LaneStack {
    base: StackPointer,
    limit: StackPointer,
}

// SAFETY: both ends are aligned and bound memory that is never unmapped. Where there is no guard
// page, kernels stay within it because the compiler limits their frames.
unsafe impl Stack for LaneStack {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }
}
