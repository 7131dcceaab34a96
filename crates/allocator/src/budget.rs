//! How much of the device's memory is not yet promised to anyone, and what to say if too little.

use gpu_core::{Driver, Error, MemoryInfo};

use crate::MemoryStats;
use crate::class::Class;

/// Tells the device's free memory from what only looks free.
///
/// Managed memory leaves the free memory as it is until it is touched, and the driver does not say
/// how much has been. Subtracting all of it would count the touched part twice, and refuse requests
/// on a half-empty device. So this tracks the rest of the sum: what is held outside the allocator.
#[derive(Default)]
pub(crate) struct Budget {
    /// Exact while the allocator has no managed memory. From then on it moves only as far as the
    /// driver's figures force it to.
    held_by_others: u64,
}

impl Budget {
    /// What would be free if all managed memory were touched. It is never above `memory.free`.
    pub(crate) fn room(&mut self, memory: MemoryInfo, stats: &MemoryStats) -> u64 {
        let used = memory.total.saturating_sub(memory.free);
        let if_all_touched = used.saturating_sub(stats.device.reserved);
        let if_none_touched = used.saturating_sub(stats.device.reserved - stats.managed_reserved);
        self.held_by_others = self.held_by_others.clamp(if_all_touched, if_none_touched);
        memory.total.saturating_sub(self.held_by_others + stats.device.reserved)
    }
}

/// The error for a request of `class` that found no room.
pub(crate) fn out_of_memory(
    driver: &dyn Driver,
    class: Class,
    mut stats: MemoryStats,
    cap: Option<u64>,
    capturing: bool,
) -> Error {
    let usage = *stats.usage(class);
    let mut limit = match class.on_device().then(|| driver.memory_info()) {
        Some(Ok(memory)) => format!("the device has {} free of {}", memory.free, memory.total),
        Some(Err(error)) => return error,
        None => "the host cannot lock that many".to_owned(),
    };
    limit += &format!(", with {} in use and {} cached", usage.in_use, usage.cached);
    if let Some(cap) = cap.filter(|_| class.on_device()) {
        limit += &format!(" under a cap of {cap}");
    }
    if class.on_device() && stats.managed_reserved > 0 {
        let managed = stats.managed_reserved;
        limit += &format!(" ({managed} are managed, and look free until they are touched)");
    }
    limit += if capturing && usage.cached > 0 {
        "; the cache cannot be released during a graph capture, so trim it before"
    } else {
        "; drop some buffers or ask for less"
    };
    Error::out_of_memory(class.kind, class.bytes, limit)
}
