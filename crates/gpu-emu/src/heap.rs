//! The device's allocations.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gpu_core::{DevicePtr, Error, MemoryInfo, MemoryKind, Result};
use parking_lot::Mutex;

use crate::guarded::Guarded;

/// Work that uses an allocation holds it, so even a graph that outlives it corrupts nothing.
pub(crate) struct Allocation {
    kind: MemoryKind,
    memory: Guarded,
    is_freed: AtomicBool,
}

impl Allocation {
    pub(crate) fn check_is_live(&self) -> Result<(), String> {
        if self.is_freed.load(Ordering::Relaxed) {
            return Err(format!("{} was used after it was freed", self.name()));
        }
        Ok(())
    }

    pub(crate) fn check_red_zones(&self) -> Result<(), String> {
        self.memory.check().map_err(|write| format!("{write} of {}", self.name()))
    }

    fn name(&self) -> String {
        format!("the {} memory at {:p}", self.kind, self.memory.start())
    }

    fn len(&self) -> u64 {
        self.memory.len() as u64
    }
}

/// Bytes that lie within one allocation.
pub(crate) struct Region {
    pub(crate) allocation: Arc<Allocation>,
    offset: usize,
    pub(crate) len: usize,
}

impl Region {
    pub(crate) fn start(&self) -> *mut u8 {
        self.allocation.memory.start().wrapping_add(self.offset)
    }
}

pub(crate) struct Heap {
    total: u64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    by_address: BTreeMap<u64, Arc<Allocation>>,
    serial: u8,
    device_bytes: u64,
    /// Pinned memory is the host's. It is counted apart, against the same total.
    pinned_bytes: u64,
}

impl Ledger {
    fn used(&mut self, kind: MemoryKind) -> &mut u64 {
        if kind == MemoryKind::Pinned { &mut self.pinned_bytes } else { &mut self.device_bytes }
    }

    /// The allocation that holds `address` or ends at it, and the offset there.
    fn find(&self, address: u64) -> Option<(&Arc<Allocation>, u64)> {
        let (start, allocation) = self.by_address.range(..=address).next_back()?;
        (address - start <= allocation.len()).then_some((allocation, address - start))
    }
}

impl Heap {
    pub(crate) fn new(total: u64) -> Self {
        Self { total, ledger: Mutex::default() }
    }

    pub(crate) fn info(&self) -> MemoryInfo {
        MemoryInfo::new(self.total - self.ledger.lock().device_bytes, self.total)
    }

    pub(crate) fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        if bytes == 0 {
            return Err(Error::Invalid(format!("cannot allocate zero bytes of {kind} memory")));
        }
        let out_of_memory = |limit| Error::out_of_memory(kind, bytes, limit);
        let mut ledger = self.ledger.lock();
        let free = self.total - *ledger.used(kind);
        if bytes > free {
            return Err(out_of_memory(format!("{free} of {} bytes are free", self.total)));
        }
        *ledger.used(kind) += bytes;
        ledger.serial = ledger.serial.wrapping_add(1);
        let serial = ledger.serial;
        // Poisoning much memory takes long, and other threads' launches need the lock.
        drop(ledger);
        let memory = usize::try_from(bytes).ok().and_then(|len| Guarded::new(len, serial));

        let mut ledger = self.ledger.lock();
        let Some(memory) = memory else {
            *ledger.used(kind) -= bytes;
            return Err(out_of_memory("the host does not have that much".into()));
        };
        let address = memory.start() as u64;
        let allocation = Allocation { kind, memory, is_freed: AtomicBool::new(false) };
        ledger.by_address.insert(address, Arc::new(allocation));
        Ok(DevicePtr(address))
    }

    /// Frees the memory even if its red zones are damaged.
    pub(crate) fn free(&self, kind: MemoryKind, DevicePtr(address): DevicePtr) -> Result<()> {
        let mut ledger = self.ledger.lock();
        let found = ledger.by_address.get(&address).filter(|found| found.kind == kind).cloned();
        let allocation = found.ok_or_else(|| {
            Error::Invalid(format!(
                "cannot free {address:#x}: it was freed before, or no {kind} memory starts there"
            ))
        })?;
        ledger.by_address.remove(&address);
        *ledger.used(kind) -= allocation.len();
        drop(ledger);
        allocation.is_freed.store(true, Ordering::Relaxed);
        allocation.check_red_zones().map_err(Error::Fault)
    }

    /// The `bytes` from `address` on, which must be more than none and lie in one allocation.
    pub(crate) fn region(&self, DevicePtr(address): DevicePtr, bytes: u64) -> Result<Region> {
        let ledger = self.ledger.lock();
        let region = ledger.find(address).and_then(|(allocation, offset)| {
            (1..=allocation.len() - offset).contains(&bytes).then_some(Region {
                allocation: Arc::clone(allocation),
                offset: offset.try_into().ok()?,
                len: bytes.try_into().ok()?,
            })
        });
        region.ok_or_else(|| {
            Error::Invalid(format!(
                "the range of {bytes} bytes at {address:#x} is empty or not inside one allocation"
            ))
        })
    }

    /// The allocations that any aligned word of `params` points into.
    pub(crate) fn pointed_into(&self, params: &[u8]) -> Vec<Arc<Allocation>> {
        let ledger = self.ledger.lock();
        let words = params.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        words.filter_map(|word| Some(Arc::clone(ledger.find(word)?.0))).collect()
    }
}
