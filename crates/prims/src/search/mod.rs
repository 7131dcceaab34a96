//! Searching: for many needles in a sorted slice, or for the first item that passes a test.

mod bounds;
mod find;

pub use bounds::{Search, lower_bound, upper_bound};
pub use find::{find, find_into};
