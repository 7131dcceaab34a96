//! Radix sort.

mod passes;
mod route;

use std::ops::Range;

use gpu_core::{DType, Error, Item, Kind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut};

use self::route::Column;
use crate::index;
use crate::order::KeyOrder;

/// Sorts `keys` in place, ascending. See [`Sort`].
pub fn sort<K: Item>(keys: impl AsSliceMut<K>) -> Result<()> {
    Sort::new().keys(keys)
}

/// The indices of `keys` in ascending order of the keys. See [`Sort`].
pub fn argsort<K: Item>(keys: impl AsSlice<K>) -> Result<Buffer<u64>> {
    Sort::new().argsort(keys)
}

/// A stable radix sort: equal keys keep their order, also in a descending sort.
///
/// Floats order as in PyTorch. Every NaN is greater than +inf, NaNs tie with each other, and -0 ties
/// with +0. The bits of every key are preserved.
///
/// Values can be of any type. Values, indices and outputs must have the capacity of the keys.
/// Scratch is one copy of the keys and values, and 2 KiB for each tile of 3072 keys or more. An
/// argsort that does not give the sorted keys takes a second copy of them.
///
/// ```
/// # use warpwave::prims::{self, Sort};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut scores = stream.upload(&[0.5f32, 2.0, 0.5])?;
/// assert_eq!(prims::argsort(&scores)?.to_vec()?, [0, 2, 1]);
///
/// let mut ids = stream.upload(&[7u64, 8, 9])?;
/// Sort::new().descending().pairs(&mut scores, &mut ids)?;
/// assert_eq!(ids.to_vec()?, [8, 7, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sort {
    descending: bool,
    bits: Option<Range<u32>>,
}

impl Sort {
    /// An ascending sort on all bits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the greatest key first.
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Compares only these bits of integer keys, bit 0 being the lowest. That takes fewer passes.
    /// A signed key's sign bit still counts as its sign, and an empty range keeps the input order.
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some(bits), ..self }
    }

    /// Sorts keys in place.
    pub fn keys<K: Item>(&self, mut keys: impl AsSliceMut<K>) -> Result<()> {
        self.in_place(keys.as_slice_mut().erase(), None)
    }

    /// Sorts keys into `sorted`.
    pub fn keys_into<K: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut sorted: impl AsSliceMut<K>,
    ) -> Result<()> {
        self.out_of_place(keys.as_slice().erase(), Some(sorted.as_slice_mut().erase()), None)
    }

    /// Sorts keys in place, and moves each value with its key.
    pub fn pairs<K: Item, V: Item>(
        &self,
        mut keys: impl AsSliceMut<K>,
        mut values: impl AsSliceMut<V>,
    ) -> Result<()> {
        self.in_place(keys.as_slice_mut().erase(), Some(values.as_slice_mut().erase()))
    }

    /// Sorts keys into `sorted_keys`, and their values into `sorted_values`.
    pub fn pairs_into<K: Item, V: Item>(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
        mut sorted_keys: impl AsSliceMut<K>,
        mut sorted_values: impl AsSliceMut<V>,
    ) -> Result<()> {
        let (keys, values) = (keys.as_slice().erase(), values.as_slice().erase());
        let sorted_values = sorted_values.as_slice_mut().erase();
        values.require("the values", keys.stream(), keys.capacity())?;
        sorted_values.as_slice().require_like("the sorted values", values)?;
        let values = Column::Moved(values, sorted_values);
        self.out_of_place(keys, Some(sorted_keys.as_slice_mut().erase()), Some(values))
    }

    /// The indices of the keys in sorted order, in a new buffer of the keys' length.
    pub fn argsort<K: Item>(&self, keys: impl AsSlice<K>) -> Result<Buffer<u64>> {
        let mut indices = Buffer::like(&keys, DType::U64)?;
        self.argsort_into(keys, &mut indices)?;
        Ok(indices)
    }

    /// Like [`argsort`](Self::argsort), into `indices` of `u32`, `i32`, `u64` or `i64`.
    pub fn argsort_into<K: Item, Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut indices: impl AsSliceMut<Index>,
    ) -> Result<()> {
        self.with_indices(keys.as_slice().erase(), None, indices.as_slice_mut().erase())
    }

    /// Like [`argsort_into`](Self::argsort_into), and also gives the keys, in `sorted`.
    pub fn keys_and_indices_into<K: Item, Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut sorted: impl AsSliceMut<K>,
        mut indices: impl AsSliceMut<Index>,
    ) -> Result<()> {
        let sorted = Some(sorted.as_slice_mut().erase());
        self.with_indices(keys.as_slice().erase(), sorted, indices.as_slice_mut().erase())
    }

    fn with_indices(
        &self,
        keys: Slice<'_>,
        sorted: Option<SliceMut<'_>>,
        indices: SliceMut<'_>,
    ) -> Result<()> {
        indices.as_slice().require("the indices", keys.stream(), keys.capacity())?;
        index::require_fit("the indices", indices.dtype(), keys.capacity())?;
        self.out_of_place(keys, sorted, Some(Column::Indices(indices)))
    }

    fn in_place(&self, keys: SliceMut<'_>, values: Option<SliceMut<'_>>) -> Result<()> {
        if let Some(values) = &values {
            values.as_slice().require("the values", keys.stream(), keys.capacity())?;
        }
        // SAFETY: the passes use only the length of this view, and the count runs before them.
        let unsorted = unsafe { keys.alias() };
        self.queue(unsorted, Column::InPlace(keys), values.map(Column::InPlace))
    }

    fn out_of_place(
        &self,
        keys: Slice<'_>,
        sorted: Option<SliceMut<'_>>,
        values: Option<Column<'_>>,
    ) -> Result<()> {
        let Some(sorted) = sorted else { return self.queue(keys, Column::Dropped(keys), values) };
        sorted.as_slice().require_like("the sorted keys", keys)?;
        self.queue(keys, Column::Moved(keys, sorted), values)
    }

    fn queue(
        &self,
        unsorted: Slice<'_>,
        keys: Column<'_>,
        values: Option<Column<'_>>,
    ) -> Result<()> {
        let order = KeyOrder::new(unsorted.dtype(), self.descending)?;
        let bits = self.checked_bits(unsorted.dtype())?;
        if unsorted.capacity() == 0 {
            return Ok(());
        }
        // SAFETY: every caller has checked the columns against the keys.
        unsafe { passes::run(unsorted, order, bits, keys, values) }
    }

    fn checked_bits(&self, dtype: DType) -> Result<Range<u32>> {
        let Some(bits) = self.bits.clone() else { return Ok(0..dtype.bits()) };
        if dtype.kind() == Kind::Float {
            let expected = "an integer, for a sort on a bit range".into();
            return Err(Error::Type { operand: "the keys", found: dtype, expected });
        }
        if bits.start > bits.end || bits.end > dtype.bits() {
            return Err(Error::Invalid(format!(
                "the bit range {bits:?} does not lie in 0..{}, the bits of {dtype}",
                dtype.bits()
            )));
        }
        Ok(if bits.is_empty() { 0..0 } else { bits })
    }
}
