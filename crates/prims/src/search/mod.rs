//! Searching: for many needles in a sorted slice, or for the first item that passes a test.

mod bounds;

pub use bounds::{Search, lower_bound, upper_bound};
