//! The shapes of the compaction and of reduce and scan by key.

use gpu_core::Target;

use super::{Shape, is_large};
use crate::kernels::Template;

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

/// The shape of a kernel that takes its tiles in batches, as in `batches.cuh`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchShape {
    batch: RowShape,
    /// The results that a thread can stage, for a kernel that does.
    room: Option<u32>,
    pub(crate) most_batches: u32,
}

impl BatchShape {
    /// For results of `staged_bytes`. The longest tiles suit one result for every `sparsity` items.
    fn filling(target: &Target, batch: RowShape, staged_bytes: u32, sparsity: u32) -> Self {
        // Positions in a wave's stretch are staged in 16 bits.
        const MOST_BATCHES: u32 = 16;
        let room = (staging_room(target, batch.shape) / staged_bytes).max(batch.shape.items);
        let most_batches =
            (1 + sparsity * (room - batch.shape.items) / batch.shape.items).min(MOST_BATCHES);
        Self { batch, room: Some(room), most_batches }
    }

    /// With tiles so short that all results fit, and no item is read again.
    pub(crate) fn read_once(self) -> Self {
        let fitting = self.room.map_or(1, |room| room / self.block().items);
        Self { most_batches: self.most_batches.min(fitting), ..self }
    }

    /// The shape of a block with one batch.
    pub(crate) fn block(self) -> Shape {
        self.batch.shape
    }

    /// Gives a kernel its last arguments.
    pub(crate) fn append_to(self, name: Template) -> Template {
        let name = name.arg(self.batch.row_len).arg(self.batch.rows());
        self.room.into_iter().fold(name, Template::arg)
    }
}

/// The bytes of shared memory that a thread may stage.
fn staging_room(target: &Target, shape: Shape) -> u32 {
    if is_large(target) { 864 / shape.resident_blocks.max(3) } else { 64 }
}

/// For a compaction with one part. `sizes` are those of the items that are loaded.
pub(crate) fn select(target: &Target, sizes: &[u32], staged_bytes: u32) -> BatchShape {
    let weight = sizes.iter().sum::<u32>().max(staged_bytes);
    let items = 1 << (96 / weight).clamp(1, 32).ilog2();
    let batch = RowShape::new(sizes, items, if weight <= 16 { 4 } else { 2 });
    BatchShape::filling(target, batch, staged_bytes, 2)
}

/// Rows are short, as the heads of neighbouring threads would collide in shared memory.
pub(crate) fn run_lengths(target: &Target, sizes: &[u32], staged_bytes: u32) -> BatchShape {
    let resident_blocks = if staged_bytes <= 16 { 3 } else { 2 };
    let batch = RowShape::new(&[sizes[0], 4], 96 / staged_bytes, resident_blocks);
    BatchShape::filling(target, batch, staged_bytes, 7)
}

/// For a compaction with several parts, which has one batch.
pub(crate) fn partition(target: &Target, sizes: &[u32], staged_bytes: u32) -> BatchShape {
    // Flags and bits take few registers, but a wider stencil competes with the items for them.
    let weight = sizes.iter().filter(|&&bytes| bytes > 1).sum::<u32>().max(staged_bytes);
    let items = if is_large(target) { (192 / weight).min(64) } else { (64 / weight).min(16) };
    let batch = RowShape::new(sizes, items, if weight <= 16 { 3 } else { 2 });
    BatchShape { batch, room: Some(batch.shape.items), most_batches: 1 }
}

/// The shape that selects whole items, with values unless `value_bytes` is 0.
pub(super) fn of_items(target: &Target, item_bytes: u32, value_bytes: u32) -> BatchShape {
    match value_bytes {
        0 => select(target, &[item_bytes], item_bytes),
        _ => select(target, &[item_bytes, value_bytes], couple_bytes(item_bytes, value_bytes)),
    }
}

/// Half floats are summed in 4 bytes, and no total takes less than a register.
fn total_bytes(value_bytes: u32) -> u32 {
    value_bytes.max(4)
}

pub(crate) fn reduce_by_key(target: &Target, key_bytes: u32, value_bytes: u32) -> BatchShape {
    let weight = (key_bytes + total_bytes(value_bytes)).next_multiple_of(4);
    let resident_blocks = if weight <= 16 { 3 } else { 2 };
    let batch = RowShape::new(&[key_bytes, value_bytes.max(1)], 96 / weight, resident_blocks);
    BatchShape::filling(target, batch, weight, 6)
}

pub(crate) fn scan_by_key(target: &Target, key_bytes: u32, value_bytes: u32) -> BatchShape {
    let weight = couple_bytes(key_bytes, total_bytes(value_bytes));
    let items = if is_large(target) { 224 } else { 128 } / weight;
    let batch = RowShape::new(&[key_bytes, value_bytes.max(1)], items, 2);
    BatchShape { batch, room: None, most_batches: 1 }
}
