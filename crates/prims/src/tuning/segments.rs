//! The shapes of the kernels that balance work over segments. Their items are steps of a path.

use super::Shape;

/// Its items are `ROWS` in `plan.cuh`.
pub(crate) const MEASURE: Shape = Shape::new(256, 8, 4);

pub(crate) const EXPAND: Shape = Shape::new(256, 11, 6);

/// A step is up to 16 bytes.
pub(crate) const COPY: Shape = Shape::new(256, 7, 8);

/// `widest_bytes` is the size of an item or a total, whichever is more. An odd number of steps keeps
/// the threads' items in different banks.
pub(crate) fn reduce(widest_bytes: u32) -> Shape {
    match widest_bytes {
        ..=4 => Shape::new(256, 19, 4),
        5..=8 => Shape::new(256, 11, 4),
        9..=16 => Shape::new(256, 7, 3),
        17..=32 => Shape::new(256, 3, 2),
        _ => Shape::new(256, 1, 1),
    }
}

/// A scan keeps its terms in registers, and would spill with four blocks on a multiprocessor.
pub(crate) fn scan(widest_bytes: u32) -> Shape {
    let shape = reduce(widest_bytes);
    Shape { resident_blocks: shape.resident_blocks.min(3), ..shape }
}
