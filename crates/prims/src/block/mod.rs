//! The host's side of the block-level C++ parts in this folder.

pub(crate) mod batches;
pub(crate) mod clear;
pub(crate) mod lookback;
