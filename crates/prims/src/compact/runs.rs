//! Runs of equal neighbours.

use std::marker::PhantomData;

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice};

use super::launch::{Compaction, Judge, Writer};
use super::output::{Output, Room};
use crate::func::Equality;
use crate::function::{Expression, Functor};

/// The first of each run of equal neighbours. See [`Runs`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// assert_eq!(prims::unique(stream.upload(&[7u32, 7, 3, 7])?)?.to_vec()?, [7, 3, 7]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn unique<K: Item>(keys: impl AsSlice<K>) -> Result<Buffer<K>> {
    Runs::new().unique(keys)
}

/// The first key of each run of equal keys, and its value. See [`Runs`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (keys, values) = (stream.upload(&[7u8, 7, 7, 3])?, stream.upload(&[1u32, 2, 4, 8])?);
/// let (keys, values) = prims::unique_by_key(&keys, &values)?;
/// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![7, 3], vec![1, 8]));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn unique_by_key<K: Item, V: Item>(
    keys: impl AsSlice<K>,
    values: impl AsSlice<V>,
) -> Result<(Buffer<K>, Buffer<V>)> {
    Runs::new().unique_by_key(keys, values)
}

/// The first key of each run of equal keys, and the run's length. See [`Runs`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (keys, lengths) = prims::run_length_encode(stream.upload(&[7u32, 7, 3, 7])?)?;
/// assert_eq!((keys.to_vec()?, lengths.to_vec()?), (vec![7, 3, 7], vec![2, 1, 1]));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn run_length_encode<K: Item>(keys: impl AsSlice<K>) -> Result<(Buffer<K>, Buffer<u64>)> {
    Runs::new().encode(keys)
}

/// The algorithms that give a result for each run of equal neighbouring keys. After a sort, the runs
/// are the groups of equal keys.
///
/// Numbers are compared with `==`, so each NaN is a run of its own and -0 continues a run of +0. Your
/// own types are equal if their bytes are. Each call is one pass with scratch of under 1% of the
/// input, keeps the runs' order, and gives the same bits every time.
///
/// Results have a length on the device. The `_into` forms put it in `runs`, and treat an output that
/// is too small as [`select_into`](crate::select_into) does. Their offsets and lengths are `u32`,
/// `i32`, `u64` or `i64`.
///
/// ```
/// # use warpwave::prims::{self, Runs, func::Equality};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let keys = stream.upload(&[11u32, 11, 12, 25, 25, 25])?;
/// assert_eq!(prims::unique(&keys)?.to_vec()?, [11, 12, 25]);
/// let (offsets, lengths) = Runs::new().non_trivial(&keys)?;
/// assert_eq!((offsets.to_vec()?, lengths.to_vec()?), (vec![0, 3], vec![2, 3]));
///
/// // SAFETY: it reads only its operands.
/// let same_decade = unsafe { Equality::new("a / 10 == b / 10") };
/// let (firsts, lengths) = Runs::new().by(&same_decade).encode(&keys)?;
/// assert_eq!((firsts.to_vec()?, lengths.to_vec()?), (vec![11, 25], vec![3, 3]));
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Runs<K> {
    equality: Option<Expression>,
    keys: PhantomData<fn(K)>,
}

impl<K: Item> Default for Runs<K> {
    fn default() -> Self {
        Self { equality: None, keys: PhantomData }
    }
}

impl<K: Item> Runs<K> {
    /// Runs by the standard equality.
    pub fn new() -> Self {
        Self::default()
    }

    /// A key `b` continues a run if `equality` holds for it and the key `a` just before it.
    pub fn by(self, equality: &Equality<K>) -> Self {
        Self { equality: Some(equality.0.clone()), ..self }
    }

    /// The first key of each run.
    pub fn unique(&self, keys: impl AsSlice<K>) -> Result<Buffer<K>> {
        let keys = keys.as_slice().erase();
        let mut firsts = Room::like(keys, keys.dtype())?;
        self.heads(keys, Writer::Items)?.queue(vec![firsts.output()])?;
        firsts.finish()
    }

    /// Like [`unique`](Self::unique), into the caller's slices.
    pub fn unique_into(
        &self,
        keys: impl AsSlice<K>,
        mut first_keys: impl AsSliceMut<K>,
        mut runs: impl AsSliceMut<u64>,
    ) -> Result<()> {
        self.heads(keys.as_slice().erase(), Writer::Items)?
            .queue(vec![Output::counted(first_keys.as_slice_mut(), runs.as_slice_mut())])
    }

    /// The first key of each run, and its value.
    pub fn unique_by_key<V: Item>(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        let (keys, values) = (keys.as_slice().erase(), values.as_slice().erase());
        let (mut firsts, mut kept) =
            (Room::like(keys, keys.dtype())?, Room::like(keys, values.dtype())?);
        self.heads(keys, Writer::Pairs(values))?.queue(vec![firsts.output(), kept.output()])?;
        Ok((firsts.finish()?, kept.finish()?))
    }

    /// Like [`unique_by_key`](Self::unique_by_key), into the caller's slices.
    pub fn unique_by_key_into<V: Item>(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
        mut first_keys: impl AsSliceMut<K>,
        mut first_values: impl AsSliceMut<V>,
        mut runs: impl AsSliceMut<u64>,
    ) -> Result<()> {
        self.heads(keys.as_slice().erase(), Writer::Pairs(values.as_slice().erase()))?.queue(vec![
            Output::counted(first_keys.as_slice_mut(), runs.as_slice_mut()),
            Output::uncounted(first_values.as_slice_mut()),
        ])
    }

    /// The first key of each run, and the run's length.
    pub fn encode(&self, keys: impl AsSlice<K>) -> Result<(Buffer<K>, Buffer<u64>)> {
        let keys = keys.as_slice().erase();
        let (mut firsts, mut lengths) =
            (Room::like(keys, keys.dtype())?, Room::like(keys, DType::U64)?);
        self.heads(keys, Writer::Runs)?.queue(vec![firsts.output(), lengths.output()])?;
        Ok((firsts.finish()?, lengths.finish()?))
    }

    /// Like [`encode`](Self::encode), into the caller's slices.
    pub fn encode_into<Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut first_keys: impl AsSliceMut<K>,
        mut lengths: impl AsSliceMut<Index>,
        mut runs: impl AsSliceMut<u64>,
    ) -> Result<()> {
        self.heads(keys.as_slice().erase(), Writer::Runs)?.queue(vec![
            Output::counted(first_keys.as_slice_mut(), runs.as_slice_mut()),
            Output::uncounted(lengths.as_slice_mut()),
        ])
    }

    /// The offset and the length of each run of two keys or more.
    pub fn non_trivial(&self, keys: impl AsSlice<K>) -> Result<(Buffer<u64>, Buffer<u64>)> {
        let keys = keys.as_slice().erase();
        let room = || Room::new(keys.stream(), DType::U64, keys.capacity() / 2);
        let (mut offsets, mut lengths) = (room()?, room()?);
        self.long_runs(keys)?.queue(vec![offsets.output(), lengths.output()])?;
        Ok((offsets.finish()?, lengths.finish()?))
    }

    /// Like [`non_trivial`](Self::non_trivial), into the caller's slices.
    pub fn non_trivial_into<Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut offsets: impl AsSliceMut<Index>,
        mut lengths: impl AsSliceMut<Index>,
        mut runs: impl AsSliceMut<u64>,
    ) -> Result<()> {
        self.long_runs(keys.as_slice().erase())?.queue(vec![
            Output::counted(offsets.as_slice_mut(), runs.as_slice_mut()),
            Output::uncounted(lengths.as_slice_mut()),
        ])
    }

    /// The equality of keys of `dtype`.
    pub(crate) fn same(&self, dtype: DType) -> Result<Functor> {
        self.equality.as_ref().map_or_else(|| Functor::equality(dtype), |own| own.equal(dtype))
    }

    fn heads<'a>(&self, keys: Slice<'a>, writer: Writer<'a>) -> Result<Compaction<'a>> {
        Ok(Compaction::new(keys, Judge::heads(&self.same(keys.dtype())?), writer))
    }

    fn long_runs<'a>(&self, keys: Slice<'a>) -> Result<Compaction<'a>> {
        let judge = Judge::ends_of_long_runs(&self.same(keys.dtype())?);
        Ok(Compaction::new(keys, judge, Writer::LongRuns))
    }
}
