//! Size classes: which blocks can stand in for each other.

use std::iter::successors;

use gpu_core::MemoryKind;

/// The least distance between two classes, above the first few powers of two.
const MIN_STEP: u64 = 512;

/// The classes from one power of two to the next. Its inverse bounds the waste.
const STEPS_PER_DOUBLING: u64 = 8;

/// From this size on that waste would be megabytes, so the classes lie closer together.
const LARGE: u64 = 16 << 20;
const LARGE_STEPS_PER_DOUBLING: u64 = 64;

/// The kind and the size of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) kind: MemoryKind,
    pub(crate) bytes: u64,
}

impl Class {
    /// The class that a request of this size is rounded up to; itself if that would overflow.
    pub(crate) fn rounded(self) -> Self {
        self.checked_rounded().unwrap_or(self)
    }

    fn checked_rounded(self) -> Option<Self> {
        let bytes = if self.bytes <= MIN_STEP {
            self.bytes.next_power_of_two()
        } else {
            let steps =
                if self.bytes < LARGE { STEPS_PER_DOUBLING } else { LARGE_STEPS_PER_DOUBLING };
            let step = ((1 << self.bytes.ilog2()) / steps).max(MIN_STEP);
            self.bytes.checked_next_multiple_of(step)?
        };
        Some(Self { bytes, ..self })
    }

    /// The larger classes whose cached blocks may serve a request for `self`, the nearest first.
    /// With them, large sizes that vary find a block as often as small ones do.
    pub(crate) fn substitutes(self) -> impl Iterator<Item = Self> {
        let most_waste = if self.bytes < LARGE { 0 } else { self.bytes / STEPS_PER_DOUBLING };
        let next =
            |class: &Self| Self { bytes: class.bytes.checked_add(1)?, ..*class }.checked_rounded();
        successors(Some(self.rounded()), next)
            .skip(1)
            .take_while(move |class| class.bytes - self.bytes <= most_waste)
    }

    /// Whether its blocks take up the device's memory, and not the host's.
    pub(crate) fn on_device(self) -> bool {
        self.kind != MemoryKind::Pinned
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn rounded(bytes: u64) -> u64 {
        Class { kind: MemoryKind::Device, bytes }.rounded().bytes
    }

    #[test]
    fn waste_is_bounded_and_rounding_twice_changes_nothing() {
        let edges = (12..61).flat_map(|shift| (8..16).map(move |eighths| eighths << shift));
        let near_edges = edges.flat_map(|edge: u64| [edge - 1, edge, edge + 1]);
        for bytes in (1..40_000).chain(near_edges).chain([u64::MAX]) {
            let size = rounded(bytes);
            assert!(size >= bytes && size - bytes <= (bytes / 8).max(512), "{bytes} to {size}");
            assert_eq!(rounded(size), size);
        }
    }

    #[test]
    fn powers_of_two_are_exact() {
        for shift in 0..64 {
            assert_eq!(rounded(1 << shift), 1 << shift);
        }
    }

    #[test]
    fn a_large_block_fits_closely_unless_it_is_cached() {
        let request = |bytes| Class { kind: MemoryKind::Device, bytes };
        assert_eq!(rounded((64 << 20) + 1), 65 << 20);
        let substitutes = request((64 << 20) + 1).substitutes().map(|class| class.bytes >> 20);
        assert!(substitutes.eq(66..=72));
        assert_eq!(request(LARGE - 1).substitutes().count(), 0);
        // No class lies above these.
        for bytes in [u64::MAX, u64::MAX - 31, u64::MAX - (1 << 56), u64::MAX << 57] {
            assert_eq!(request(bytes).substitutes().next(), None);
        }
    }

    #[test]
    fn a_doubling_has_eight_classes() {
        let classes: HashSet<u64> = (65_537..=131_072).map(rounded).collect();
        assert_eq!(classes.len(), 8);
    }
}
