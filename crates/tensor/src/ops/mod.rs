//! Sorts, reductions and their kin along any dimension, with PyTorch's names, argument orders
//! and semantics.
//!
//! ```
//! use warpwave::tensor::{TensorView, ops};
//!
//! let stream = warpwave::open("auto")?.stream()?;
//! let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
//! let matrix = TensorView::row_major(&items, &[2, 3])?;
//! let (top, columns) = ops::topk(&matrix, 1, -1, true, &stream)?;
//! assert_eq!((top.to_vec::<i32>()?, columns.to_vec::<i64>()?), (vec![3, 5], vec![0, 1]));
//! assert_eq!(ops::sum(&matrix, &[0], false, None, &stream)?.to_vec::<i64>()?, [3, 6, 6]);
//! # Ok::<(), warpwave::Error>(())
//! ```
//!
//! - **Inputs** are [`TensorView`](crate::TensorView)s of bools, integers, `f16`, `bf16`, `f32` or
//!   `f64`, with any strides, on one stream. A negative `dim` counts from the last dimension, and a
//!   tensor without dimensions takes 0 and -1.
//! - **Results** are new and row-major, and indices are `i64`. Their memory comes from the last
//!   argument: a [`Stream`](runtime::Stream), or a framework's own [`Allocate`](crate::Allocate).
//! - **Waiting.** [`unique`], [`unique_consecutive`], [`masked_select`], [`nonzero`] and [`bincount`]
//!   wait once, for the size of their results. All other calls only queue work, and can be captured.
//! - **Copies.** An input that is row-major once `dim` comes last is read where it lies. Any other is
//!   first copied to scratch memory in that order, and results are copied back. Sorts, scans and
//!   segments of a small tensor need no copy, and take a single launch.
//! - **Scratch** is such copies, and what the algorithm of the same kind in [`prims`] takes.
//! - **Order.** Sorts are stable, ties go to the lowest index, and the same input on the same device
//!   gives the same bits. Inputs may overlap themselves and each other.
//! - **Errors.** [`Error::Dim`](crate::Error::Dim) stands where PyTorch raises `IndexError`.

pub(crate) mod allocate;
mod copy;
mod count;
mod dims;
mod kernels;
mod layout;
mod offsets;
mod reduce;
mod search;
mod segments;
mod select;
mod small;
mod sort;
mod types;
mod unique;

pub(crate) use allocate::result;
pub use copy::{contiguous, flip};
pub use count::{bincount, histc};
pub use offsets::offsets_from_lengths;
pub use reduce::{amax, amin, argmax, argmin, cumsum, sum};
pub use search::{SearchSorted, searchsorted, searchsorted_value};
pub use segments::{Reduction, segment_reduce, segmented_sort};
pub use select::{masked_select, nonzero};
pub use sort::{argsort, kthvalue, merge, sort, topk};
pub use types::promote_types;
pub use unique::{Unique, Uniques, unique, unique_consecutive};
