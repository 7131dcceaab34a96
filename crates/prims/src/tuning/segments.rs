//! The shapes of the kernels that balance work over segments. Unless one says otherwise, its items
//! are steps of a path.

use gpu_core::DeviceInfo;

use super::Shape;

/// Its items are `ROWS` in `plan.cuh`.
pub(crate) const MEASURE: Shape = Shape::new(256, 8, 4);

/// The extents that a scan may keep: up to 2 MiB, and half a percent of its input.
pub(crate) fn most_extents(device: &DeviceInfo, input_bytes: usize) -> usize {
    device.multiprocessors.clamp(1, 512) as usize * 512 + input_bytes / 1600
}

pub(crate) const EXPAND: Shape = Shape::new(256, 11, 6);

/// A step is up to 16 bytes.
pub(crate) const COPY: Shape = Shape::new(256, 7, 8);

/// `widest_bytes` is the size of an item or a total, whichever is more. An odd number of steps keeps
/// the threads' items in different banks.
pub(crate) fn scan(widest_bytes: u32) -> Shape {
    match widest_bytes {
        ..=4 => Shape::new(256, 19, 3),
        5..=8 => Shape::new(256, 11, 3),
        9..=16 => Shape::new(256, 7, 3),
        17..=32 => Shape::new(256, 3, 2),
        _ => Shape::new(256, 1, 1),
    }
}

/// Its items are the loads that a lane has in flight.
pub(crate) fn reduce(item_bytes: u32, total_bytes: u32) -> Shape {
    let Shape { items, resident_blocks, .. } = rows(item_bytes, total_bytes);
    let is_narrow = item_bytes == 4 && total_bytes <= 4;
    Shape::new(256, items, if is_narrow { 5 } else { resident_blocks / 2 })
}

/// How a reduction shares out offsets or ranges. See `reduce.cu`.
pub(crate) struct Teams {
    /// Of a team: a power of two, up to a block.
    pub(crate) threads: u32,
    pub(crate) blocks: u32,
    pub(crate) longest_for_lanes: u32,
    /// Longer segments go to the backlog.
    pub(crate) longest_kept: usize,
    /// The fewest items of the backlog that are worth a wave.
    pub(crate) least_share: u32,
    pub(crate) most_shares: usize,
}

impl Teams {
    /// `MOST_LISTS` in `backlog.cuh`. It keeps the scratch within 4 MiB.
    const MOST_BLOCKS: u32 = 1024;

    /// For `count` segments, which is not 0, among `len` items.
    pub(crate) fn new(
        device: &DeviceInfo,
        shape: Shape,
        item_bytes: u32,
        len: usize,
        count: usize,
    ) -> Self {
        let blocks = (device.multiprocessors * shape.resident_blocks).clamp(1, Self::MOST_BLOCKS);
        let (all_threads, wave) = ((blocks * shape.threads) as usize, device.target.wave_size);
        // What a lane takes in one turn.
        let turn = shape.items * vector_len(item_bytes);

        // A segment of the mean length takes a few turns, unless threads would be idle.
        let mean = len / count;
        let lanes_for = |turns: u32| mean.div_ceil((turns * turn) as usize);
        let for_mean = lanes_for(2).min(wave as usize).max(lanes_for(4)).next_power_of_two();
        let to_spare = 1 << (all_threads / count).max(1).ilog2();
        let threads = u32::try_from(for_mean.max(to_spare)).unwrap_or(u32::MAX).min(shape.threads);

        // A segment may stay if it is quick, or a small part of what its waves do anyway.
        let quick = (turn * (8 * threads).max(wave)) as usize;
        let fair_share = len / (all_threads / threads.max(wave) as usize);
        // So may one of up to twice the mean, unless that is so long that the backlog repays its
        // own cost. It does so later if the teams alone keep the memory busy.
        let is_busy = count >= 2 * device.multiprocessors as usize;
        let longest_mean = if is_busy { 7 * quick } else { 2 * quick };
        let usual = if mean <= longest_mean { 2 * mean } else { 0 };
        let spares_launch = len <= 2 * quick;

        // Two teams share a block if that spares a second round.
        let halves = threads == shape.threads && count.div_ceil(blocks as usize) == 2;
        let threads = if halves { threads / 2 } else { threads };
        let blocks = u32::try_from(count.div_ceil((shape.threads / threads) as usize))
            .map_or(blocks, |needed| needed.min(blocks));
        Self {
            threads,
            blocks,
            most_shares: all_threads / wave as usize,
            longest_for_lanes: 4 * turn * threads,
            longest_kept: if spares_launch { len } else { quick.max(fair_share / 8).max(usual) },
            least_share: 2 * turn * wave - vector_len(item_bytes),
        }
    }
}

/// The items in a lane's widest load, as `WIDEST_LEN` in `tile.cuh`.
pub(crate) fn vector_len(item_bytes: u32) -> u32 {
    if 16u32.is_multiple_of(item_bytes) { 16 / item_bytes } else { 1 }
}

/// The kernels for rows. Their items are the loads that a lane has in flight.
pub(crate) fn rows(item_bytes: u32, total_bytes: u32) -> Shape {
    match item_bytes.max(total_bytes) {
        33.. => Shape::new(128, 1, 4),
        17.. => Shape::new(128, 2, 4),
        _ => Shape::new(128, if item_bytes == 1 { 2 } else { 4 }, 8),
    }
}

/// The waves for each multiprocessor from which on rows are left whole. A scan of rows in parts
/// reads them twice, so it makes do with fewer.
pub(crate) const REDUCING_WAVES: u32 = 64;
pub(crate) const SCANNING_WAVES: u32 = 12;

/// The parts into which to cut each of `rows`, for teams that take `turn_len` items at a time.
pub(crate) fn row_parts(
    device: &DeviceInfo,
    rows: usize,
    row_len: usize,
    turn_len: usize,
    enough_waves: u32,
) -> u32 {
    let multiprocessors = device.multiprocessors.clamp(1, 256) as usize;
    if rows >= multiprocessors * enough_waves as usize {
        return 1;
    }
    let wanted = (multiprocessors * 128).div_ceil(rows.max(1));
    // A part of a scan first combines the totals of those before it, which must be the lesser work.
    let parts = wanted.min(row_len / (4 * turn_len)).min((row_len / 8).isqrt());
    u32::try_from(parts).unwrap_or(1).max(1)
}
