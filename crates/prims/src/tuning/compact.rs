//! The shapes of the compaction and of reduce and scan by key.

use gpu_core::Target;

use super::{Shape, is_large};

/// The widest access of a kernel, in bytes.
pub(crate) const WIDEST_ACCESS: u32 = 16;

/// A shape whose tiles of several types line up, row by row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowShape {
    pub(crate) shape: Shape,
    /// The neighbouring items that a thread holds in each row.
    pub(crate) row_len: u32,
}

impl RowShape {
    /// Whole rows of about `items` items a thread, for tiles of items of these `sizes`.
    pub(super) fn new(sizes: &[u32], items: u32, resident_blocks: u32) -> Self {
        let row_len_of =
            |&size: &u32| if WIDEST_ACCESS.is_multiple_of(size) { WIDEST_ACCESS / size } else { 1 };
        let row_len = sizes.iter().map(row_len_of).min().unwrap_or(1);
        let rows = (items / row_len).max(1);
        Self { shape: Shape::new(256, rows * row_len, resident_blocks), row_len }
    }

    pub(crate) fn rows(self) -> u32 {
        self.shape.items / self.row_len
    }
}

/// At least the size of a C++ struct of two items.
pub(crate) fn couple_bytes(first: u32, second: u32) -> u32 {
    let align = 1 << first.trailing_zeros().max(second.trailing_zeros());
    (first + second).next_multiple_of(align.min(WIDEST_ACCESS))
}

/// `sizes` are those of the items that are loaded. `held_bytes` is the most that one index takes at a
/// time, in registers or in shared memory.
pub(crate) fn compact(target: &Target, sizes: &[u32], held_bytes: u32) -> RowShape {
    let weight = sizes.iter().copied().fold(held_bytes, u32::max);
    let items = if is_large(target) { (192 / weight).min(64) } else { (64 / weight).min(16) };
    RowShape::new(sizes, items, if weight <= 16 { 3 } else { 2 })
}

/// The shape that writes whole items, with values unless `value_bytes` is 0.
pub(crate) fn of_items(target: &Target, item_bytes: u32, value_bytes: u32) -> Shape {
    match value_bytes {
        0 => compact(target, &[item_bytes], item_bytes).shape,
        _ => {
            compact(target, &[item_bytes, value_bytes], couple_bytes(item_bytes, value_bytes)).shape
        }
    }
}

/// Half floats are summed in 4 bytes, and no total takes less than a register.
pub(crate) fn by_key(target: &Target, key_bytes: u32, value_bytes: u32) -> RowShape {
    let weight = couple_bytes(key_bytes, value_bytes.max(4));
    let items = if is_large(target) { 224 / weight } else { 128 / weight };
    RowShape::new(&[key_bytes, value_bytes.max(1)], items, 2)
}
