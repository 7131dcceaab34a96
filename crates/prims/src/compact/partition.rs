//! All items, dealt into two or three parts.

use gpu_core::{Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer};

use super::launch::{Compaction, Writer};
use super::output::{Output, Room};
use crate::pred::Predicate;

/// The items of `input` that pass `predicate`, and the others. Both parts keep their order.
///
/// That differs from CUB, which fills one output and puts the others at its end, reversed. Each part
/// has the input's capacity and a length on the device. The cost is that of [`select`](crate::select).
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (positive, others) = prims::partition(&stream.upload(&[5i32, -1, 7, 0])?, pred::gt(0))?;
/// assert_eq!((positive.to_vec()?, others.to_vec()?), (vec![5, 7], vec![-1, 0]));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn partition<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
) -> Result<(Buffer<T>, Buffer<T>)> {
    let input = input.as_slice().erase();
    let compaction = Compaction::passing(input, &predicate.into().0, Writer::Items)?;
    let room = || Room::like(input, input.dtype());
    let (mut passed, mut others) = (room()?, room()?);
    compaction.queue(vec![passed.output(), others.output()])?;
    Ok((passed.finish()?, others.finish()?))
}

/// Like [`partition`], to the fronts of two outputs. `counts` gets the two parts' lengths. An output
/// that is too small is treated as by [`select_into`](crate::select_into).
pub fn partition_into<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
    mut passed: impl AsSliceMut<T>,
    mut others: impl AsSliceMut<T>,
    mut counts: impl AsSliceMut<u64>,
) -> Result<()> {
    let parts = [passed.as_slice_mut().erase(), others.as_slice_mut().erase()];
    Compaction::passing(input.as_slice().erase(), &predicate.into().0, Writer::Items)?
        .queue(Output::parts(parts, counts.as_slice_mut())?)
}

/// Like [`partition`], in three: the items that pass `first`, those of the rest that pass `second`,
/// and the others.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5u8, 1, 9, 5, 0])?;
/// let (less, greater, equal) = prims::partition3(&items, pred::lt(5), pred::gt(5))?;
/// assert_eq!([less.to_vec()?, equal.to_vec()?, greater.to_vec()?].concat(), [1, 0, 5, 5, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn partition3<'a, T: Item>(
    input: impl AsSlice<T>,
    first: impl Into<Predicate<'a, T>>,
    second: impl Into<Predicate<'a, T>>,
) -> Result<(Buffer<T>, Buffer<T>, Buffer<T>)> {
    let input = input.as_slice().erase();
    let compaction =
        Compaction::passing(input, &first.into().0, Writer::Items)?.then(&second.into().0)?;
    let room = || Room::like(input, input.dtype());
    let (mut firsts, mut seconds, mut others) = (room()?, room()?, room()?);
    compaction.queue(vec![firsts.output(), seconds.output(), others.output()])?;
    Ok((firsts.finish()?, seconds.finish()?, others.finish()?))
}

/// Like [`partition3`], with outputs as for [`partition_into`]. `counts` gets three lengths.
pub fn partition3_into<'a, T: Item>(
    input: impl AsSlice<T>,
    first: impl Into<Predicate<'a, T>>,
    second: impl Into<Predicate<'a, T>>,
    mut firsts: impl AsSliceMut<T>,
    mut seconds: impl AsSliceMut<T>,
    mut others: impl AsSliceMut<T>,
    mut counts: impl AsSliceMut<u64>,
) -> Result<()> {
    let parts = [firsts.as_slice_mut(), seconds.as_slice_mut(), others.as_slice_mut()];
    Compaction::passing(input.as_slice().erase(), &first.into().0, Writer::Items)?
        .then(&second.into().0)?
        .queue(Output::parts(parts.map(|part| part.erase()), counts.as_slice_mut())?)
}
