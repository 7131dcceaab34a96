//! Where needles belong in a sorted slice.

use gpu_core::{DType, Error, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use crate::comparison::Comparison;
use crate::func::Comparator;
use crate::function::Packed;
use crate::index::IndexSliceMut;
use crate::kernels::{self, Template};
use crate::tuning::lookup::BOUNDS;

/// For each needle, how many items of the sorted `haystack` are less than it. See [`Search`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (haystack, needles) = (stream.upload(&[1u32, 4, 4, 9])?, stream.upload(&[4u32, 0, 10])?);
/// assert_eq!(prims::lower_bound(&haystack, &needles)?.to_vec()?, [1, 0, 4]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn lower_bound<K: Item>(
    haystack: impl AsSlice<K>,
    needles: impl AsSlice<K>,
) -> Result<Buffer<u64>> {
    Search::lower_bound().run(haystack, needles)
}

/// For each needle, how many items of the sorted `haystack` are not greater. See [`Search`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (haystack, needles) = (stream.upload(&[1u32, 4, 4, 9])?, stream.upload(&[4u32, 0, 10])?);
/// assert_eq!(prims::upper_bound(&haystack, &needles)?.to_vec()?, [3, 0, 4]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn upper_bound<K: Item>(
    haystack: impl AsSlice<K>,
    needles: impl AsSlice<K>,
) -> Result<Buffer<u64>> {
    Search::upper_bound().run(haystack, needles)
}

/// A binary search for each of many needles, which need not be sorted themselves.
///
/// The haystack must be in the order that [`Sort`](crate::Sort) gives, so NaNs are the greatest
/// floats. If it is not, the bounds are unspecified, but at most its length. The lengths of both
/// may live on the device. There is no scratch.
///
/// ```
/// # use warpwave::prims::Search;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let haystack = stream.upload(&[9i32, 5, 1, /* row 1 */ 4, 4, 2])?;
/// let needles = stream.upload(&[5i32, 0, /* row 1 */ 4, 7])?;
/// let bounds = Search::upper_bound().descending().row_count(2).run(&haystack, &needles)?;
/// assert_eq!(bounds.to_vec()?, [2, 3, 2, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Search {
    is_upper: bool,
    comparison: Comparison,
    row_count: usize,
}

impl Search {
    /// Finds the first place where each needle could be inserted.
    pub fn lower_bound() -> Self {
        Self { is_upper: false, comparison: Comparison::default(), row_count: 1 }
    }

    /// Finds the last place where each needle could be inserted.
    pub fn upper_bound() -> Self {
        Self { is_upper: true, ..Self::lower_bound() }
    }

    /// The haystack is in descending order.
    pub fn descending(mut self) -> Self {
        self.comparison.descending = true;
        self
    }

    /// The haystack is in the order of `less`, as after a sort with [`Sort::by`](crate::Sort::by).
    pub fn by<K: Item>(mut self, less: &Comparator<K>) -> Self {
        self.comparison.set_comparator(less);
        self
    }

    /// Cuts the capacities of haystack and needles into `row_count` equal rows each. A needle is
    /// looked for in the haystack's row of the same number, and its bound counts from there.
    pub fn row_count(self, row_count: usize) -> Self {
        Self { row_count, ..self }
    }

    /// Gives the bounds in a new buffer, with the length of `needles`.
    pub fn run<K: Item>(
        &self,
        haystack: impl AsSlice<K>,
        needles: impl AsSlice<K>,
    ) -> Result<Buffer<u64>> {
        let mut bounds = Buffer::like(&needles, DType::U64)?;
        self.run_into(haystack, needles, &mut bounds)?;
        Ok(bounds)
    }

    /// Writes the bounds to `bounds`, of `u32`, `i32`, `u64` or `i64`.
    pub fn run_into<K: Item, Index: Item>(
        &self,
        haystack: impl AsSlice<K>,
        needles: impl AsSlice<K>,
        mut bounds: impl AsSliceMut<Index>,
    ) -> Result<()> {
        let bounds = bounds.as_slice_mut().erase();
        self.queue(haystack.as_slice().erase(), needles.as_slice().erase(), bounds)
    }

    fn queue(&self, haystack: Slice<'_>, needles: Slice<'_>, bounds: SliceMut<'_>) -> Result<()> {
        let (stream, len) = (needles.stream(), needles.capacity());
        let less = self.comparison.less(haystack.dtype())?;
        stream.require_same(haystack.stream(), "the haystack")?;
        needles.dtype().require("the needles", haystack.dtype())?;
        bounds.as_slice().require("the bounds", stream, len)?;
        let haystack_row_len = self.row_len("the haystack", haystack)?;
        let needle_row_len = self.row_len("the needles", needles)?;
        let bounds = IndexSliceMut::new("the bounds", bounds, haystack_row_len.saturating_add(1))?;
        if len == 0 {
            return Ok(());
        }

        let name = Template::new("ww::SearchBounds").arg(less.item).arg(&less);
        // SAFETY: the types and capacities are checked above, and every search ends in bounds.
        let kernel = unsafe { kernels::load(stream, "search/bounds.cu", name, BOUNDS) }?;
        let params = BoundsParams {
            haystack,
            needles,
            haystack_row_len,
            needle_row_len,
            less: less.arguments,
            is_upper: self.is_upper.into(),
            bounds,
        };
        kernel.launch(stream, BOUNDS.work(len), params)
    }

    fn row_len(&self, operand: &str, slice: Slice<'_>) -> Result<usize> {
        let (capacity, rows) = (slice.capacity(), self.row_count);
        if capacity.is_multiple_of(rows) {
            return Ok(capacity / rows.max(1));
        }
        Err(Error::Invalid(format!(
            "the {capacity} items of {operand} do not make {rows} equal rows; change the row count"
        )))
    }
}

kernel_params! {
    struct BoundsParams<'a> {
        haystack: Slice<'a>,
        needles: Slice<'a>,
        haystack_row_len: usize,
        needle_row_len: usize,
        less: Packed,
        is_upper: u32,
        bounds: IndexSliceMut<'a>,
    }
}
