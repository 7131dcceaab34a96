//! Poisoned memory between two red zones.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::{fmt, slice};

use crate::sanitizer::Sanitizer;

/// Each byte of memory that nothing has written. As any float or integer it is far from zero, and
/// it is none of the usual sentinels.
pub const POISON: u8 = 0xCB;

/// Neither poison nor a byte that kernels often write.
const PAINTS: Range<u8> = 0x90..0xB0;

const ALIGNMENT: usize = 256;
const RED_ZONE_BYTES: usize = 4096;

/// Bytes whose neighbours on both sides are watched, from the very first.
pub(crate) struct Guarded {
    base: NonNull<u8>,
    layout: Layout,
    /// What the red zones hold. It varies, so that a copy from one red zone to another shows.
    paint: u8,
}

// SAFETY: this owns its bytes and hands out only raw pointers to them.
unsafe impl Send for Guarded {}
// SAFETY: as above; those who use the pointers order their accesses.
unsafe impl Sync for Guarded {}

/// The damaged byte of a red zone that is nearest to the memory.
pub(crate) struct StrayWrite {
    offset: isize,
    len: usize,
}

impl fmt::Display for StrayWrite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a write out of bounds, at byte {} of {}", self.offset, self.len)
    }
}

impl Guarded {
    /// `len` poisoned bytes, if the host has them. Nearby `serial` numbers get different paints.
    pub(crate) fn new(len: usize, serial: u8) -> Option<Self> {
        let layout =
            Layout::from_size_align(len.checked_add(2 * RED_ZONE_BYTES)?, ALIGNMENT).ok()?;
        // SAFETY: the red zones keep the size above zero.
        let base = NonNull::new(unsafe { alloc::alloc(layout) })?;
        let paint = PAINTS.start + serial % (PAINTS.end - PAINTS.start);
        let mut memory = Self { base, layout, paint };
        memory.paint_red_zones();
        memory.poison();
        if let Some(sanitizer) = Sanitizer::get() {
            for zone in memory.red_zones() {
                // SAFETY: the zone is part of the allocation, whose marks end when it is freed.
                unsafe { sanitizer.forbid(zone, RED_ZONE_BYTES) };
            }
        }
        Some(memory)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.base.as_ptr().wrapping_add(RED_ZONE_BYTES)
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.size() - 2 * RED_ZONE_BYTES
    }

    pub(crate) fn poison(&mut self) {
        // SAFETY: these are the bytes between the red zones.
        unsafe { self.start().write_bytes(POISON, self.len()) };
    }

    /// Reports damage to the red zones, and repairs it so that it is reported once.
    pub(crate) fn check(&self) -> Result<(), StrayWrite> {
        // A sanitizer stops the write itself, and would stop this read.
        if Sanitizer::get().is_some() {
            return Ok(());
        }
        // SAFETY: both zones are initialized, and only a kernel with a bug writes to them.
        let [before, after] =
            self.red_zones().map(|zone| unsafe { slice::from_raw_parts(zone, RED_ZONE_BYTES) });
        let intact = [self.paint; RED_ZONE_BYTES];
        if before == intact && after == intact {
            return Ok(());
        }
        let is_damaged = |&byte: &u8| byte != self.paint;
        let offset = match after.iter().position(is_damaged) {
            Some(distance) => (self.len() + distance).cast_signed(),
            None => -1 - before.iter().rev().position(is_damaged).unwrap_or(0).cast_signed(),
        };
        self.paint_red_zones();
        Err(StrayWrite { offset, len: self.len() })
    }

    fn red_zones(&self) -> [*mut u8; 2] {
        [self.base.as_ptr(), self.start().wrapping_add(self.len())]
    }

    fn paint_red_zones(&self) {
        for zone in self.red_zones() {
            // SAFETY: the zone is part of the allocation.
            unsafe { zone.write_bytes(self.paint, RED_ZONE_BYTES) };
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) };
    }
}
