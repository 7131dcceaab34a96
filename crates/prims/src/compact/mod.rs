//! Keeping some items, in order. One kernel does all of it, with different policies.

mod launch;
pub(crate) mod output;
mod partition;
mod runs;
mod select;

pub(crate) use launch::{Criterion, Judge};
pub use partition::{partition, partition_into, partition3, partition3_into};
pub use runs::{Runs, run_length_encode, unique, unique_by_key};
pub use select::{
    select, select_in_place, select_indices, select_indices_into, select_into, select_mapped,
    select_mapped_into,
};
