//! The shapes and thresholds of top-k.

use gpu_core::DeviceInfo;

use super::{Shape, is_large};

/// The longest segment that a wave searches in its registers.
pub(crate) const LONGEST_TINY: usize = 256;

/// A wave for each segment.
pub(crate) const TINY: Shape = Shape::new(256, 1, 4);

// As in `shortlist.cuh` and `radix_select.cuh`.
const ENTRIES_PER_THREAD: usize = 8;
const LISTS_PER_THREAD: usize = 2;
const BINS_PER_THREAD: u32 = 4;

/// The blocks that search for `k` keys in `segments` segments of at most `longest`.
pub(crate) fn search(
    device: &DeviceInfo,
    key_bytes: u32,
    k: usize,
    segments: usize,
    longest: usize,
) -> Shape {
    let target = &device.target;
    let items = 128 / key_bytes.max(4);
    let narrow = Shape::new(128, items, if is_large(target) { 8 } else { 4 });
    let fill_device = segments > 2 * device.multiprocessors as usize;
    if fill_device && longest <= 2 * narrow.tile_len() as usize && k <= most_few(narrow) {
        return narrow;
    }
    if is_large(target) { Shape::new(512, items, 1) } else { Shape::new(256, items, 2) }
}

/// The entries of a shortlist.
pub(crate) fn capacity(shape: Shape) -> usize {
    shape.threads as usize * ENTRIES_PER_THREAD
}

/// The greatest k that is found in one read. The other half of the shortlist takes new keys.
pub(crate) fn most_few(shape: Shape) -> usize {
    capacity(shape) / 2
}

/// Whether the chunks of each of so many split `rows` should agree on a bound. That costs about as
/// much as pruning and sorting a few hundred keys, and a shortlist's worth of zeros for each row.
pub(crate) fn pools_samples(shape: Shape, k: usize, rows: usize) -> bool {
    const MOST_ROWS: usize = 16;
    k > capacity(shape) / 16 && rows <= MOST_ROWS
}

/// The values of a digit of the radix select.
pub(crate) fn bins(shape: Shape) -> u32 {
    shape.threads * BINS_PER_THREAD
}

/// The size of an `Entry` of `entries.cuh`.
pub(crate) fn entry_bytes(key_bytes: u32) -> usize {
    2 * key_bytes.max(4) as usize
}

/// Segments of at least twice this length are split. It gives every resident block a chunk, unless
/// that would hardly be longer than the `kept` keys that it passes on, or those too much scratch.
pub(crate) fn chunk_len(
    device: &DeviceInfo,
    shape: Shape,
    key_bytes: u32,
    len: usize,
    kept: usize,
) -> usize {
    const FIXED_SCRATCH_BYTES: usize = 3 << 20;
    let resident = device.multiprocessors.max(1) * shape.resident_blocks;
    let scratch = FIXED_SCRATCH_BYTES + len / 128 * key_bytes as usize;
    let chunks = (resident as usize).min(scratch / (kept.max(1) * entry_bytes(key_bytes)));
    // One block is through with this many before several have merged their results.
    let longest_unsplit =
        3 * shape.tile_len() as usize * device.multiprocessors.min(32) as usize / 32;
    let shortest = if len <= longest_unsplit { len } else { 0 };
    let wanted = (len / chunks).max(2 * capacity(shape)).max(4 * kept).max(shortest);
    // Chunks, which can be twice as long, count their items in 32 bits. One block merges them.
    wanted.min(1 << 30).max(len.div_ceil(LISTS_PER_THREAD * shape.threads as usize))
}

/// For the search of `topk/sieve`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SieveTuning {
    /// No more than a block of `sift` or `rank` has threads.
    pub(crate) splitters: u32,
    pub(crate) keys_per_draw: u32,
    pub(crate) slack: u32,
    pub(crate) most_candidates: usize,
    pub(crate) draw: Shape,
    pub(crate) sift: Shape,
    pub(crate) rank: Shape,
}

/// How to sieve the best `k` out of one row of `len` keys, if that is the quickest way.
pub(crate) fn sieve(
    device: &DeviceInfo,
    key_bytes: u32,
    k: usize,
    len: usize,
) -> Option<SieveTuning> {
    const MOST_K: usize = 1 << 15;
    const MOST_KEYS: usize = 1 << 31;
    let multiprocessors = device.multiprocessors as usize;
    // A lone shortlist is quicker for a short row, and shortlists need no draws from a long one.
    let has_shortlist = k <= most_few(search(device, key_bytes, k, 1, len));
    let longest = multiprocessors << if key_bytes <= 2 { 19 } else { 18 };
    if k > MOST_K || len > MOST_KEYS || has_shortlist && !(8193..=longest).contains(&len) {
        return None;
    }

    // A draw costs as much as reading many keys in a row, so a long row settles for a looser bound.
    let sought = u32::try_from(k.max((len >> 13).clamp(256, 1 << 14))).ok()?;
    let threads = if is_large(&device.target) { 512 } else { 256 };
    // By Hoeffding's inequality, this slack gives too few candidates less than once in 10^9 calls.
    // The room is three times what is to be expected.
    let safely = |splitters: u32| (splitters, (11 * splitters).isqrt() + 2, 9);
    let (splitters, slack, room) = match k {
        // A tiny device loses little when its few blocks have to read all keys.
        _ if multiprocessors < 8 => (16, 1, 2),
        ..=2048 => safely(128),
        2049..=8192 => safely(256),
        _ => safely(threads),
    };
    // Small blocks leave room for those of the next launch, and short tiles spread the candidates.
    let keys_per_draw = 3 * sought;
    let has_few_draws = len <= (multiprocessors << 13).max(256 * keys_per_draw as usize);
    let draw_threads = if has_few_draws { 64 } else { 256 };
    let sift_items = if len <= multiprocessors << 14 { 16 } else { 32 };
    Some(SieveTuning {
        splitters,
        keys_per_draw,
        slack,
        most_candidates: len.min(room * sought as usize),
        draw: Shape::new(draw_threads, 4, 4),
        sift: Shape::new(threads, (64 / key_bytes).min(sift_items), 2),
        rank: Shape::new(threads, 8, 2),
    })
}
