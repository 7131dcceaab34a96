//! How a slice is cut into segments, and the algorithms that balance their work over them.

mod copy;
mod expand;
mod plan;
mod reduce;
mod rows;
mod scan;
mod teams;

use gpu_core::{Error, Item, Result};
use runtime::{AsSlice, FaultFlag, Slice, kernel_params};

pub use self::copy::copy_segments;
pub use self::expand::{expand, expand_into, repeat_interleave, repeat_interleave_into};
pub use self::reduce::SegmentedReduce;
pub use self::scan::SegmentedScan;
use crate::index;

/// The parts of a slice that a segmented algorithm handles, each on its own.
///
/// Offsets are `u32`, `i32`, `u64` or `i64`, and count from the slice's start. Their length, and so
/// the number of segments, may live on the device. Items in no segment are left as they are.
///
/// A segment that is negative, ends before it begins, or ends past the items' length counts as
/// empty, and the stream's next wait returns [`Error::Fault`].
///
/// Indices that an algorithm gives count from the row's start for rows, and otherwise from the
/// slice's start.
///
/// ```
/// # use warpwave::prims::Segments;
/// # let stream = warpwave::open("auto")?.stream()?;
/// // Three ways to name the items 0..2 and 2..4.
/// let offsets = stream.upload(&[0u32, 2, 4])?;
/// let (begins, ends) = (offsets.slice(..2)?, offsets.slice(1..)?);
/// let items = stream.zeros::<f32>(4)?;
/// for segments in [Segments::Rows(2), Segments::offsets(&offsets), Segments::ranges(&begins, &ends)] {
///     assert_eq!(segments.capacity(&items)?, 2);
/// }
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Segments<'a> {
    /// Rows of this length, which must divide the items' capacity. A length on the device cuts
    /// short the row in which it falls, and the rows after that one do not count.
    Rows(usize),
    /// Segment `i` is `offsets[i]..offsets[i + 1]`. [`Segments::offsets`] makes it.
    #[non_exhaustive]
    Offsets(Slice<'a>),
    /// Segment `i` is `begins[i]..ends[i]`. They may come in any order and leave gaps. Where they
    /// overlap, an algorithm that writes items gives unspecified values. [`Segments::ranges`]
    /// makes it.
    #[non_exhaustive]
    Ranges {
        /// Each segment's first item. Its length is the number of segments.
        begins: Slice<'a>,
        /// One past each segment's last item, with the type and capacity of `begins`.
        ends: Slice<'a>,
    },
}

kernel_params! {
    /// Checked [`Segments`], as a field of a kernel's parameters: `ww::Segments` in C++.
    #[derive(Clone, Copy)]
    pub(crate) struct SegmentsParam<'a> {
        begins: Option<Slice<'a>>,
        ends: Option<Slice<'a>>,
        row_len: usize,
        index_bytes: u32,
        is_signed: u32,
        fault: FaultFlag,
    }
}

impl<'a> Segments<'a> {
    /// [`Segments::Offsets`] of a buffer or slice.
    pub fn offsets<Index: Item>(offsets: impl Into<Slice<'a, Index>>) -> Self {
        Self::Offsets(offsets.into().erase())
    }

    /// [`Segments::Ranges`] of buffers or slices.
    pub fn ranges<Index: Item>(
        begins: impl Into<Slice<'a, Index>>,
        ends: impl Into<Slice<'a, Index>>,
    ) -> Self {
        Self::Ranges { begins: begins.into().erase(), ends: ends.into().erase() }
    }

    /// The most segments that `items` can have, which is the capacity of an output with one result
    /// for each. It fails if the segments do not suit `items`.
    pub fn capacity<T: Item>(self, items: impl AsSlice<T>) -> Result<usize> {
        Ok(self.check(items.as_slice().erase())?.capacity(items.as_slice().capacity()))
    }

    /// Checks all that the host can see, and gives the form in which kernels take the segments.
    pub(crate) fn check(self, items: Slice<'_>) -> Result<SegmentsParam<'a>> {
        let (begins, ends, row_len) = match self {
            Self::Rows(row_len) if items.capacity().is_multiple_of(row_len) => {
                (None, None, row_len.max(1))
            }
            Self::Rows(row_len) => {
                return Err(Error::Invalid(format!(
                    "{} items do not make whole rows of {row_len}; slice off the rest, or use offsets",
                    items.capacity()
                )));
            }
            Self::Offsets(offsets) => (Some(offsets), None, 0),
            Self::Ranges { begins, ends } => {
                ends.require_like("the slice of ends", begins)?;
                (Some(begins), Some(ends), 0)
            }
        };
        if let Some(begins) = begins {
            items.stream().require_same(begins.stream(), "the slice of offsets")?;
            index::require_fit("the slice of offsets", begins.dtype(), 0)?;
        }
        let dtype = begins.map(|begins| begins.dtype());
        Ok(SegmentsParam {
            begins,
            ends,
            row_len,
            index_bytes: dtype.map_or(0, |dtype| dtype.container_bytes()),
            is_signed: dtype.is_some_and(|dtype| dtype.kind() == gpu_core::Kind::Signed).into(),
            fault: FaultFlag,
        })
    }
}

impl SegmentsParam<'_> {
    pub(crate) fn are_rows(&self) -> bool {
        self.begins.is_none()
    }

    /// The most segments of items that have the capacity `len`.
    pub(crate) fn capacity(&self, len: usize) -> usize {
        match (self.begins, self.ends) {
            (None, _) => len / self.row_len,
            (Some(offsets), None) => offsets.capacity().saturating_sub(1),
            (Some(begins), Some(_)) => begins.capacity(),
        }
    }

    /// The most steps of their path: one for each segment and each of its items. They may overlap.
    fn most_steps(&self, len: usize) -> usize {
        self.capacity(len).saturating_mul(self.longest(len).saturating_add(1))
    }

    /// The most items that a segment can have, among items of capacity `len`. The indices that an
    /// algorithm gives are below it.
    pub(crate) fn longest(&self, len: usize) -> usize {
        if self.begins.is_none() { self.row_len.min(len) } else { len }
    }
}
