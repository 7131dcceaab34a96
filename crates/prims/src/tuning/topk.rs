//! The shapes and thresholds of top-k.

use gpu_core::{DeviceInfo, Target};

use super::{Shape, is_large};

/// The longest segment that a wave searches in its registers.
pub(crate) const LONGEST_TINY: usize = 256;

/// A wave for each segment.
pub(crate) const TINY: Shape = Shape::new(256, 1, 4);

// As in `shortlist.cuh` and `radix_select.cuh`.
const ENTRIES_PER_THREAD: usize = 8;
const BINS_PER_THREAD: u32 = 4;

/// The blocks that search for `k` keys in segments of at most `longest`.
pub(crate) fn search(target: &Target, key_bytes: u32, k: usize, longest: usize) -> Shape {
    let items = 128 / key_bytes.max(4);
    let narrow = Shape::new(128, items, if is_large(target) { 8 } else { 4 });
    if longest <= 2 * narrow.tile_len() as usize && k <= most_few(narrow) {
        return narrow;
    }
    Shape::new(if is_large(target) { 512 } else { 256 }, items, 2)
}

/// The greatest k that is found in one read. The other half of the shortlist takes new keys.
pub(crate) fn most_few(shape: Shape) -> usize {
    shape.threads as usize * ENTRIES_PER_THREAD / 2
}

/// The values of a digit of the radix select.
pub(crate) fn bins(shape: Shape) -> u32 {
    shape.threads * BINS_PER_THREAD
}

/// Segments of at least twice this length are split. It gives every resident block a chunk, unless
/// that would hardly be longer than the `kept` keys that it passes on.
pub(crate) fn chunk_len(device: &DeviceInfo, shape: Shape, len: usize, kept: usize) -> usize {
    let resident = device.multiprocessors.max(1) * shape.resident_blocks;
    // Chunks, which can be twice as long, count their items in 32 bits.
    (len / resident as usize).max(shape.tile_len() as usize).max(8 * kept).min(1 << 30)
}
