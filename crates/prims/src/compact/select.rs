//! The items that pass a test, or their indices.

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer};

use super::launch::{Compaction, Writer};
use super::output::{Output, Room};
use crate::func::Map;
use crate::pred::Predicate;

/// The items of `input` that pass `predicate`, in their order.
///
/// The result has the input's capacity, and its length stays on the device. It takes one pass, with
/// scratch of under 1% of the input, and depends on nothing but the input.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5i32, -1, 7, 0])?;
/// assert_eq!(prims::select(&items, pred::gt(0))?.to_vec()?, [5, 7]);
/// let flags = stream.upload(&[0u8, 1, 0, 1])?;
/// assert_eq!(prims::select(&items, pred::flags(&flags))?.to_vec()?, [-1, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn select<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
) -> Result<Buffer<T>> {
    let input = input.as_slice().erase();
    let compaction = Compaction::passing(input, &predicate.into().0, Writer::Items)?;
    let mut kept = Room::like(input, input.dtype())?;
    compaction.queue(vec![kept.output()])?;
    kept.finish()
}

/// Like [`select`], to the front of `output`. The number of items that pass goes to `kept`.
///
/// `output` may be smaller than the input. If more items pass than it has room for, it gets the
/// first ones, `kept` still counts all, and the stream's next wait returns an error.
pub fn select_into<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
    mut output: impl AsSliceMut<T>,
    mut kept: impl AsSliceMut<u64>,
) -> Result<()> {
    Compaction::passing(input.as_slice().erase(), &predicate.into().0, Writer::Items)?
        .queue(vec![Output::counted(output.as_slice_mut(), kept.as_slice_mut())])
}

/// Like [`select`], to the front of `items` themselves. Those behind the `kept` ones stay as they were.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (mut items, mut kept) = (stream.upload(&[5i32, -1, 7, 0])?, stream.scalar(0u64)?);
/// prims::select_in_place(&mut items, pred::gt(0), &mut kept)?;
/// assert_eq!(items.with_len(kept)?.to_vec()?, [5, 7]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn select_in_place<'a, T: Item>(
    mut items: impl AsSliceMut<T>,
    predicate: impl Into<Predicate<'a, T>>,
    mut kept: impl AsSliceMut<u64>,
) -> Result<()> {
    let items = items.as_slice_mut().erase();
    // SAFETY: items only move toward the front, and only onto tiles that have been read.
    let input = unsafe { items.alias() };
    Compaction::passing(input, &predicate.into().0, Writer::Items)?
        .in_place()
        .queue(vec![Output::counted(items, kept.as_slice_mut())])
}

/// Like [`select`], of the results of `map`, which are never stored unless they pass.
///
/// ```
/// # use warpwave::prims::{self, func::Map, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// // SAFETY: it reads only its operand.
/// let halve = unsafe { Map::<u8, f32>::new("x / 2.0f") };
/// let items = stream.upload(&[1u8, 5, 2, 7])?;
/// assert_eq!(prims::select_mapped(&items, &halve, pred::gt(1.0))?.to_vec()?, [2.5, 3.5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn select_mapped<'a, T: Item, U: Item>(
    input: impl AsSlice<T>,
    map: &Map<T, U>,
    predicate: impl Into<Predicate<'a, U>>,
) -> Result<Buffer<U>> {
    let input = input.as_slice().erase();
    let compaction = Compaction::mapped(input, &map.0, &predicate.into().0)?;
    let mut kept = Room::like(input, compaction.dtype)?;
    compaction.queue(vec![kept.output()])?;
    kept.finish()
}

/// Like [`select_mapped`], with the outputs of [`select_into`].
pub fn select_mapped_into<'a, T: Item, U: Item>(
    input: impl AsSlice<T>,
    map: &Map<T, U>,
    predicate: impl Into<Predicate<'a, U>>,
    mut output: impl AsSliceMut<U>,
    mut kept: impl AsSliceMut<u64>,
) -> Result<()> {
    Compaction::mapped(input.as_slice().erase(), &map.0, &predicate.into().0)?
        .queue(vec![Output::counted(output.as_slice_mut(), kept.as_slice_mut())])
}

/// The indices of the items that [`select`] keeps, rising. Flags, bits and stencils leave `input`
/// unread, so it only gives the length.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5i32, 0, 7, 0])?;
/// assert_eq!(prims::select_indices(&items, pred::ne(0))?.to_vec()?, [0, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn select_indices<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
) -> Result<Buffer<u64>> {
    let input = input.as_slice().erase();
    let compaction = Compaction::passing(input, &predicate.into().0, Writer::Indices)?;
    let mut indices = Room::like(input, DType::U64)?;
    compaction.queue(vec![indices.output()])?;
    indices.finish()
}

/// Like [`select_indices`], with the outputs of [`select_into`]. The indices are `u32`, `i32`, `u64`
/// or `i64`.
pub fn select_indices_into<'a, T: Item, Index: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
    mut indices: impl AsSliceMut<Index>,
    mut kept: impl AsSliceMut<u64>,
) -> Result<()> {
    Compaction::passing(input.as_slice().erase(), &predicate.into().0, Writer::Indices)?
        .queue(vec![Output::counted(indices.as_slice_mut(), kept.as_slice_mut())])
}
