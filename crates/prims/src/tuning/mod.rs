//! The shapes of blocks and tiles, as pure functions of the target and the sizes of items.
//!
//! There are two sets. Targets with a large shared memory get the one measured on Hopper. All others
//! get smaller tiles that fit any supported GPU.

pub(crate) mod compact;
pub(crate) mod fold;
pub(crate) mod lookup;
pub(crate) mod merge_sort;
pub(crate) mod radix;
pub(crate) mod segments;
pub(crate) mod topk;

use gpu_core::{DType, DeviceInfo, Target, Work};

/// How a kernel's blocks are built.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) threads: u32,
    /// The items that a thread holds.
    pub(crate) items: u32,
    /// The blocks that should fit on a multiprocessor.
    pub(crate) resident_blocks: u32,
}

impl Shape {
    const fn new(threads: u32, items: u32, resident_blocks: u32) -> Self {
        Self { threads, items, resident_blocks }
    }

    pub(crate) fn tile_len(self) -> u32 {
        self.threads * self.items
    }

    /// The tiles that cover `len` items.
    pub(crate) fn work(self, len: usize) -> Work {
        Work::items(len as u64, self.tile_len())
    }

    pub(crate) fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.tile_len() as usize)
    }
}

fn is_large(target: &Target) -> bool {
    target.max_shared_bytes >= 224 << 10
}

/// The most bytes of keys that an argsort may copy twice, out of its fixed 4 MiB of scratch.
pub(crate) fn most_spare_bytes(device: &DeviceInfo) -> usize {
    // A tiny device has little memory too.
    match device.multiprocessors {
        ..8 => 32 << 10,
        _ => 3 << 20,
    }
}

pub(crate) fn reduce(item_bytes: u32) -> Shape {
    Shape::new(256, 128 / item_bytes.max(2), 4)
}

/// For an input that would leave the device idle in the tiles of [`scan`].
const SHORT_SCAN: Shape = Shape::new(256, 16, 4);

/// For an input of 4- or 8-byte items that would fill the device unevenly in the tiles of [`scan`].
fn middle_scan(item_bytes: u32) -> Shape {
    if item_bytes == 8 { Shape::new(256, 20, 3) } else { Shape::new(256, 32, 4) }
}

pub(crate) fn scan(target: &Target, item_bytes: u32) -> Shape {
    match (is_large(target), item_bytes) {
        (true, 8) => Shape::new(256, 32, 2),
        (true, 4) => Shape::new(256, 96, 2),
        (true, _) => Shape::new(256, 64, 2),
        (false, 8) => Shape::new(256, 16, 2),
        (false, _) => Shape::new(256, 32, 2),
    }
}

/// `value_bytes` is 0 for keys alone.
pub(crate) fn merge(key_bytes: u32, value_bytes: u32) -> Shape {
    match (key_bytes.max(value_bytes), value_bytes) {
        (17.., _) => Shape::new(256, 3, 2),
        (9.., _) => Shape::new(256, 7, 2),
        (5.., _) => Shape::new(256, 11, 4),
        (_, 0) => Shape::new(256, 27, 4),
        _ => Shape::new(256, 15, 4),
    }
}

pub(crate) const MERGE_PARTITION: Shape = Shape::new(128, 1, 1);

/// The tile lengths of all kernels for items and values of these sizes, for tests of their edges.
#[doc(hidden)]
pub fn tile_lens(target: &Target, item_bytes: u32, value_bytes: u32) -> [(&'static str, u32); 13] {
    [
        ("reduce", reduce(item_bytes)),
        ("scan", SHORT_SCAN),
        ("scan", middle_scan(item_bytes)),
        ("scan", scan(target, item_bytes)),
        ("select", compact::of_items(target, item_bytes, value_bytes).block()),
        ("by key", compact::reduce_by_key(target, item_bytes, value_bytes).block()),
        ("by key", compact::scan_by_key(target, item_bytes, value_bytes).block()),
        ("merge", merge(item_bytes, value_bytes)),
        ("merge sort", merge_sort::tile(target, item_bytes, value_bytes, false)),
        ("few sort", merge_sort::tile(target, item_bytes, value_bytes, true)),
        ("sort", radix::count(target, item_bytes, 0).0),
        ("sort", radix::pass(target, DType::U32, value_bytes, 0)),
        ("sort finish", radix::finish(target, item_bytes, value_bytes).0),
    ]
    .map(|(algorithm, shape)| (algorithm, shape.tile_len()))
}
