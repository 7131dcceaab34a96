//! Device-wide algorithms over flat slices and segments: sort, reduce, select and their kin.
//!
//! ```
//! use warpwave::prims::{self, op, pred};
//!
//! let stream = warpwave::open("auto")?.stream()?;
//! let mut keys = stream.upload(&[30u32, 10, 20])?;
//! prims::sort(&mut keys)?;
//! assert_eq!(prims::reduce(&keys, op::Sum)?.read()?, 60);
//! let big = prims::select(&keys, pred::gt(15))?;
//! assert_eq!(prims::merge(&keys, &big)?.to_vec()?, [10, 20, 20, 30, 30]);
//! # Ok::<(), warpwave::Error>(())
//! ```
//!
//! The common case is one call, and options live on a builder. Inputs come first, then what says how,
//! then outputs. A name's ending tells where the results go:
//!
//! | Ending | Results |
//! |---|---|
//! | None, as in [`select`] or [`Sort::run`] | New buffers. Indices and counts are `u64`. |
//! | `_into` | Your slices. Indices are `u32`, `i32`, `u64` or `i64`. |
//! | `_in_place` | They replace the input. |
//!
//! [`sort`], [`fill`], [`sequence`], [`scatter`], [`scatter_rows`] and [`copy_segments`] always write
//! to a slice of yours, and have no ending. All calls keep these contracts:
//!
//! - **Aliasing.** An output is borrowed exclusively, so it overlaps no other operand. Inputs may
//!   overlap each other.
//! - **Nothing waits.** A call queues work on its operands' stream, with scratch memory from that
//!   stream's allocator, and can be captured into a graph.
//! - **Lengths.** The length of the input or the keys may live on the device. Of values, flags and
//!   outputs only the capacity counts, and output items past the length are left as they are.
//! - **Failure.** A call checks, compiles and allocates before it writes anything. If the driver then
//!   refuses a launch, outputs may be partly written, and a sort in place may have reordered its
//!   items or pairs. None is lost, and making the call again gives the result that it would have.
//! - **Repeatability.** The same input on the same device gives the same bits, at any address.
//!   The exceptions are results that a call names as unspecified.
//! - **Types.** Items are 8- to 64-bit integers, `f16`, `bf16`, `f32` or `f64`. Booleans,
//!   128-bit integers and [your own structs](gpu_core::element) work wherever they are only moved, or
//!   given to [your own functions](func). A slice of
//!   [`Dyn`](gpu_core::Dyn) works wherever a typed one does, and is checked by the call.

mod block;
mod by_key;
mod compact;
mod comparison;
mod fold;
pub mod func;
mod function;
mod histogram;
mod index;
mod kernels;
mod map;
mod merge;
pub mod op;
mod order;
mod permute;
pub mod pred;
mod reduce;
mod result_len;
mod scan;
mod search;
mod segments;
mod sort;
mod topk;
mod tuning;

pub use by_key::{ScanByKey, exclusive_scan_by_key, inclusive_scan_by_key, reduce_by_key};
pub use compact::{
    Runs, partition, partition_into, partition3, partition3_into, run_length_encode, select,
    select_in_place, select_indices, select_indices_into, select_into, select_mapped,
    select_mapped_into, unique, unique_by_key,
};
pub use histogram::{Bins, Histogram, Level, bincount, histogram};
pub use map::{
    AdjacentDifference, adjacent_difference, fill, sequence, transform, transform_binary,
    transform_binary_into, transform_in_place, transform_into,
};
pub use merge::{Merge, merge};
pub use permute::{gather, gather_into, gather_rows, gather_rows_into, scatter, scatter_rows};
pub use reduce::{Reduce, argmax, argmax_into, argmin, argmin_into, reduce, reduce_into};
pub use scan::{Scan, exclusive_scan, inclusive_scan};
pub use search::{Search, find, find_into, lower_bound, upper_bound};
pub use segments::{
    SegmentedReduce, SegmentedScan, Segments, copy_segments, expand, expand_into,
    repeat_interleave, repeat_interleave_into,
};
pub use sort::{Sort, argsort, sort};
pub use topk::{TopK, kth_value, top_k};
#[doc(hidden)]
pub use tuning::tile_lens;

/// The release of CCCL, as major and minor number, whose device-wide algorithms are covered.
pub const CCCL_VERSION: (u32, u32) = (3, 0);
