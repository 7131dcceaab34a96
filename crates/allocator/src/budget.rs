//! How much of the device's memory is not yet promised to anyone.

use gpu_core::MemoryInfo;

use crate::MemoryStats;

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
