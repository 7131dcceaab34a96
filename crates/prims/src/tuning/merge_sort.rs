//! The shapes of the sorts that compare keys, and of the kernel that gathers sorted values.

use std::ops::RangeInclusive;

use gpu_core::{DeviceInfo, Target};

use super::{Shape, is_large};

pub(crate) const CLASSIFY: Shape = Shape::new(512, 1, 4);
pub(crate) const COPY_ROW: Shape = Shape::new(256, 1, 4);
pub(crate) const CUT: Shape = Shape::new(128, 1, 8);
pub(crate) const TAKE_IN_ORDER: Shape = Shape::new(256, 4, 2);

/// The most rounds of blocks that share out, without tickets, work that only the device knows.
pub(crate) const BLIND_ROUNDS: u32 = 4;

/// A thread's items if they are few, and if that spares segments of narrow numbers their only pass.
const FEW_ITEMS: u32 = 9;
const STRETCHED_ITEMS: u32 = 11;

/// The blocks that sort by counting. A tile is the longest row.
pub(crate) fn counting(target: &Target) -> Shape {
    Shape::new(if is_large(target) { 512 } else { 256 }, STRETCHED_ITEMS, 2)
}

/// The lengths that are sorted soonest by counting. In place, that takes a second launch.
pub(crate) fn counted_lens(device: &DeviceInfo, is_in_place: bool) -> RangeInclusive<usize> {
    let most = counting(&device.target).tile_len().min(48 * device.multiprocessors) as usize;
    if is_in_place { most / 4..=most } else { 0..=most }
}

/// The most items that are merged by searching.
pub(crate) fn most_few_items(device: &DeviceInfo) -> usize {
    device.multiprocessors.clamp(2, 512) as usize * 2048
}

/// The most numbers of `bits` bits that the merge sort takes less time for than the radix sort.
pub(crate) fn most_before_radix(device: &DeviceInfo, bits: u32) -> usize {
    let most = match bits {
        ..=8 => 512 * STRETCHED_ITEMS as usize,
        9..=16 => 8 * 4608,
        _ => 16 * 4608,
    };
    most_few_items(device).min(most)
}

/// What is sorted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub(crate) key_bytes: u32,
    /// It is 0 for keys alone.
    pub(crate) value_bytes: u32,
    /// The values are the keys' indices, which a tile need not hold.
    pub(crate) makes_indices: bool,
    /// The keys are numbers in their natural order.
    pub(crate) has_bins: bool,
    /// There are no more than [`most_few_items`].
    pub(crate) is_few: bool,
    /// There are several segments, but no more than the device can sort at once.
    pub(crate) has_one_round: bool,
    /// The length of the only segment, if that is all there is.
    pub(crate) lone_len: Option<usize>,
    /// No segment is longer.
    pub(crate) longest_len: usize,
    /// Of the segments, which all have it if they `are_rows`.
    pub(crate) mean_len: usize,
    pub(crate) are_rows: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// Its items are the rows that a wave loads at once.
    pub(crate) tiny: Shape,
    /// Its threads are a power of two.
    pub(crate) tile: Shape,
    /// The items of a pass's thread are its most searches at a time, if the items are few.
    pub(crate) pass: Shape,
    /// The output of a pass's block. A tile is a whole number of them.
    pub(crate) piece_len: u32,
    /// A pass merges up to 2^this runs.
    pub(crate) pass_rounds: u32,
    /// Up to this many segments get a block each.
    pub(crate) most_few_segments: usize,
    /// They get a block for each tile that they might have, if that makes no more than this.
    pub(crate) most_spread_blocks: usize,
}

impl Tuning {
    /// The searches that a thread makes at a time, in passes that mostly merge 2^`rounds` runs.
    /// Few numbers of them are used, as each is a kernel.
    pub(crate) fn searches(&self, rounds: u32) -> u32 {
        self.pass.items.min((1 << rounds.max(2)) - 1)
    }
}

pub(crate) fn tuning(device: &DeviceInfo, load: Load) -> Tuning {
    let multiprocessors = device.multiprocessors as usize;
    let shapes = shapes(&device.target, load);
    let most_spread_blocks = shapes.tile.resident_blocks as usize * multiprocessors;
    Tuning { most_few_segments: 4 * multiprocessors, most_spread_blocks, ..shapes }
}

fn shapes(target: &Target, load: Load) -> Tuning {
    let Load { key_bytes, value_bytes, makes_indices, has_bins, is_few, lone_len, .. } = load;
    let order_bytes = if has_bins { 4 } else { 2 * value_bytes.min(1) };
    let held_bytes = key_bytes + order_bytes + if makes_indices { 0 } else { value_bytes };
    let (threads, pass_rounds) = if is_large(target) { (512, 4) } else { (256, 2) };
    // Shorter tiles spread a row over more of the device, unless they need a third pass.
    let takes_two_passes = |items: u32| {
        is_large(target)
            && lone_len.is_some_and(|len| len <= ((threads * items) as usize) << (2 * pass_rounds))
    };
    let most_items = match (key_bytes, order_bytes) {
        _ if is_few => FEW_ITEMS,
        _ if takes_two_passes(9) => 9,
        (..=4, 0) if !takes_two_passes(17) => 33,
        (..=4, _) | (..=8, 0) => 17,
        _ => 9,
    };
    // Just over a power of two, so that segments of such a length fill their threads. The tile must
    // fit a thread's share of shared memory, and its keys the registers.
    let fits =
        |&items: &u32| items <= most_items && items * held_bytes <= 204 && items * key_bytes <= 136;
    let items = [33, 17, 9, 5, 3].into_iter().find(fits).unwrap_or(1);
    // Other segments than rows may be longer than their mean.
    let (usual, stretched) = ((threads * FEW_ITEMS) as usize, (threads * STRETCHED_ITEMS) as usize);
    let least_mean = usual / if load.are_rows { 1 } else { 2 } + 1;
    let is_just_over = (least_mean..=stretched).contains(&load.mean_len)
        || (usual + 1..=stretched).contains(&load.longest_len);
    let is_narrow = has_bins && key_bytes <= 4 && value_bytes <= 8;
    let stretches = (is_few || load.has_one_round) && is_narrow && is_just_over;
    let items = if stretches { STRETCHED_ITEMS } else { items };
    let tile = Shape::new(threads, items, 2);

    let (pass, piece_len) = if is_few {
        (Shape::new(128, if key_bytes <= 8 { (1 << pass_rounds) - 1 } else { 3 }, 4), 128)
    } else {
        // The ends of parts leave some threads partly unused, so there must be places to spare.
        let resident_blocks = if value_bytes * items <= 72 && key_bytes <= 8 { 4 } else { 3 };
        let (threads, own) = match (is_large(target) && target.wave_size == 32, items) {
            (true, 33) => (256, 35),
            (true, 17) if key_bytes <= 4 => (224, 21),
            _ => (256 + target.wave_size, items),
        };
        (Shape::new(threads, own, resident_blocks), 256 * items)
    };
    let tiny = match key_bytes + value_bytes {
        ..=8 => Shape::new(128, 2, 10),
        9..=16 => Shape::new(128, 2, 8),
        _ => Shape::new(128, 1, 4),
    };
    Tuning { tiny, tile, pass, piece_len, pass_rounds, most_few_segments: 0, most_spread_blocks: 0 }
}

/// The tile of numbers, with any values that they bring.
pub(super) fn tile(target: &Target, key_bytes: u32, value_bytes: u32, is_few: bool) -> Shape {
    let load = Load {
        key_bytes,
        value_bytes,
        makes_indices: false,
        has_bins: true,
        is_few,
        has_one_round: false,
        lone_len: None,
        longest_len: 0,
        mean_len: 0,
        are_rows: true,
    };
    shapes(target, load).tile
}
