//! The shapes of reductions, scans and maps, for items of any size.

use gpu_core::DeviceInfo;

use super::{SHORT_SCAN, Shape, is_large, middle_scan};

/// Its items are words.
pub(crate) const CLEAR_STATES: Shape = Shape::new(256, 4, 4);

/// Whether an item has the size of a number, so that several move in one access.
fn is_word(bytes: u32) -> bool {
    matches!(bytes, 1 | 2 | 4 | 8)
}

/// `is_plain` is for a standard operator with no map. Other code gets more registers.
pub(crate) fn reduce(item_bytes: u32, total_bytes: u32, is_plain: bool) -> Shape {
    let resident_blocks = match total_bytes {
        _ if is_plain => return super::reduce(item_bytes),
        ..=8 => 4,
        9..=32 => 2,
        _ => 1,
    };
    Shape { resident_blocks, ..map(&[item_bytes]) }
}

pub(crate) fn scan(
    device: &DeviceInfo,
    [item_bytes, result_bytes]: [u32; 2],
    is_plain: bool,
    len: usize,
) -> Shape {
    let widest = item_bytes.max(result_bytes);
    if is_word(item_bytes) && is_word(result_bytes) {
        let plain = super::scan(&device.target, widest);
        let (is_large, multiprocessors) =
            (is_large(&device.target), device.multiprocessors as usize);
        if is_large && plain.tiles(len) <= multiprocessors / 2 {
            return Shape { resident_blocks: if is_plain { 4 } else { 2 }, ..SHORT_SCAN };
        }
        if is_large && is_plain && widest >= 4 && len <= multiprocessors << 16 {
            return middle_scan(widest);
        }
        return if is_plain { plain } else { Shape { items: plain.items / 2, ..plain } };
    }
    Shape::new(256, (128 / widest).min(8), if widest > 32 { 1 } else { 2 })
}

/// For a kernel that reads and writes items of these sizes, one for one.
pub(crate) fn map(item_bytes: &[u32]) -> Shape {
    let items = 64 / item_bytes.iter().copied().fold(1, u32::max);
    let are_words = item_bytes.iter().copied().all(is_word);
    Shape::new(256, if are_words { items } else { items.min(4) }, 2)
}
