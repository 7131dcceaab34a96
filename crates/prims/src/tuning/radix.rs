//! The radix sort's shapes. `value_bytes` is 0 for keys alone.

use gpu_core::{DType, DeviceInfo, Kind, Target};

use super::{Shape, is_large};

/// The shape of the counting kernel, and the copies of each counter that it keeps.
pub(crate) fn count(target: &Target, key_bytes: u32, len: usize) -> (Shape, u32) {
    let (threads, resident_blocks, counter_kib) =
        if is_large(target) && len > 1 << 21 { (1024, 1, 128) } else { (256, 2, 32) };
    // One copy of the counters takes a KiB for each byte of the key.
    (Shape::new(threads, 64 / key_bytes.max(2), resident_blocks), (counter_kib / key_bytes).min(32))
}

/// A tile has 2 KiB of state, which must stay below a tenth of its items or below 4 MiB in all.
pub(crate) fn pass(target: &Target, key: DType, value_bytes: u32, len: usize) -> Shape {
    let item_bytes = key.container_bytes() + value_bytes;
    match (is_large(target), item_bytes) {
        (true, _) if len <= 3 << 18 => Shape::new(256, 16, 2),
        // Ordered keys are slow in about 256 tiles, which the next shape would make of these.
        (true, 6) if (7 << 18..=17 << 17).contains(&len) => Shape::new(256, 36, 2),
        (true, 5 | 6) if len <= 3 << 21 => Shape::new(256, 32, 2),
        (true, ..=8) if len <= 1 << 21 => Shape::new(384, 24, 2),
        (false, _) if len <= 1 << 22 => Shape::new(256, 12, 2),
        (_, 1) if len > 1 << 24 => Shape::new(512, 48, 1),
        (true, 4) if key.kind() == Kind::Float => Shape::new(256, 40, 2),
        (true, ..=4) | (false, ..=3) => Shape::new(256, 48, 2),
        (true, 8) if value_bytes == 0 => Shape::new(256, 36, 2),
        (true, 8) if len <= 3 << 21 => Shape::new(256, 32, 2),
        (true, ..=8) => Shape::new(256, 40, 2),
        (true, _) => Shape::new(384, 16, 2),
        (false, ..=6) => Shape::new(256, 24, 2),
        (false, _) => Shape::new(256, 12, 2),
    }
}

/// The pauses by which a pass's last block starts after its first. The only pass over keys of one
/// byte is too quick to make up for any.
pub(crate) fn stagger_pauses(key_bytes: u32, value_bytes: u32) -> u32 {
    match (key_bytes, key_bytes + value_bytes) {
        (1, _) => 0,
        (_, ..=4) => 50,
        _ => 75,
    }
}

/// Whether the count and the passes start while the launch before them ends. That saves a few
/// microseconds, but loses more if a long input takes several passes.
pub(crate) fn starts_early(key_bytes: u32, len: usize) -> bool {
    match key_bytes {
        1 => len <= 1 << 24,
        2 => len <= 5 << 19,
        _ => len <= 1 << 21,
    }
}

/// Whether the finish, of `blocks`, then does so too. Blocks that start early crowd onto the
/// multiprocessors that the passes leave idle, even if a later start would give each its own.
pub(crate) fn finish_starts_early(
    device: &DeviceInfo,
    len: usize,
    pass: Shape,
    blocks: usize,
) -> bool {
    let all = device.multiprocessors as usize;
    let would_crowd = all.saturating_sub(pass.tiles(len)) < blocks && blocks <= all;
    !would_crowd
}

/// Up to this many bytes of keys stay in the cache, so an argsort prefers to look them up.
pub(crate) fn most_looked_up_bytes(device: &DeviceInfo) -> usize {
    match (device.multiprocessors, is_large(&device.target)) {
        (..8, _) => 64 << 10,
        (_, true) => 24 << 20,
        (_, false) => 4 << 20,
    }
}

/// The most keys that an argsort packs with their 32-bit indices. A tiny device stops sooner, so
/// that tests reach the way of longer inputs.
pub(crate) fn most_packed_len(device: &DeviceInfo) -> usize {
    if device.multiprocessors < 8 { 300_000 } else { u32::MAX as usize }
}

/// The shape of the finish, and its bins for each thread.
pub(crate) fn finish(target: &Target, key_bytes: u32, value_bytes: u32) -> (Shape, u32) {
    match (is_large(target), key_bytes.max(value_bytes), value_bytes) {
        (true, ..=4, 0) => (Shape::new(256, 20, 4), 20),
        (true, ..) => (Shape::new(512, 10, 2), 12),
        (false, ..) => (Shape::new(256, 12, 2), 12),
    }
}

/// The largest bucket that a plan may expect. Negative `f32` count their mantissas backward, which
/// evens out a digit's counts and so hides the buckets that small mantissas fill.
pub(crate) fn bucket_room(key: DType, finish: Shape) -> u32 {
    if key == DType::F32 { finish.tile_len() / 7 * 5 } else { finish.tile_len() }
}

/// About how many items a block of the finish takes: whole tiles, and few enough that the last
/// blocks leave the device idle only briefly.
pub(crate) fn stretch_len(device: &DeviceInfo, finish: Shape, len: usize) -> u32 {
    let rounds =
        finish.tiles(len) / (device.multiprocessors * finish.resident_blocks).max(1) as usize;
    match u32::try_from(rounds / 8).unwrap_or(u32::MAX) {
        0 => finish.tile_len() / 4 * 3,
        tiles => finish.tile_len() * tiles.min(8),
    }
}
