//! The shapes of the merge sort's kernels, and of those that sort by fields.

use gpu_core::Target;

use super::{Shape, is_large};

pub(crate) const CLASSIFY: Shape = Shape::new(512, 1, 2);
pub(crate) const TAKE_IN_ORDER: Shape = Shape::new(256, 4, 2);

/// When only the device knows how much work there is, a launch has at most this many rounds of
/// blocks, so that one without work ends quickly.
pub(crate) const BLIND_ROUNDS: u32 = 4;

/// The shapes that sort a tile and that merge a piece of one. The threads of the first are a power
/// of two, and its tile is a whole number of pieces. `value_bytes` is 0 for keys alone.
pub(crate) fn shapes(target: &Target, key_bytes: u32, value_bytes: u32) -> (Shape, Shape) {
    // Just over a power of two, so that segments of such a length fill their threads.
    let (items, resident_pieces) = match (key_bytes, value_bytes) {
        (..=4, 0) => (33, 3),
        (4, 4) => (17, 4),
        (..=4, ..=4) | (..=8, 0) => (17, 3),
        (..=4, ..=8) => (17, 2),
        (..=8, ..=8) => (9, 4),
        (..=16, ..=16) => (5, 4),
        _ => (3, 2),
    };
    let threads = if is_large(target) && items > 3 { 512 } else { 256 };
    (Shape::new(threads, items, 2), Shape::new(256, items, resident_pieces))
}
