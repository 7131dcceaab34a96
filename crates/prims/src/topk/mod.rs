//! The best k keys, and the k-th.

mod launch;
mod query;
mod sieve;

use gpu_core::{DType, Item, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Scalar, Slice};

use self::query::{Outputs, Query, Ranks};
use crate::Segments;
use crate::result_len::ResultLen;

/// The `k` largest keys, the largest first, with their indices. See [`TopK`].
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let scores = stream.upload(&[0.5f32, 2.0, 0.5, -1.0])?;
/// let (top, indices) = warpwave::prims::top_k(&scores, 2)?;
/// assert_eq!((top.to_vec()?, indices.to_vec()?), (vec![2.0, 0.5], vec![1, 0]));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn top_k<K: Item>(keys: impl AsSlice<K>, k: usize) -> Result<(Buffer<K>, Buffer<u64>)> {
    TopK::largest(k).run(keys)
}

/// The `k`-th smallest key, counted from 1, and its index. See [`TopK::kth`].
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (median, index) = warpwave::prims::kth_value(stream.upload(&[9, 1, 4, 7, 2])?, 3)?;
/// assert_eq!((median.read()?, index.read()?), (4, 2));
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn kth_value<K: Item>(keys: impl AsSlice<K>, k: usize) -> Result<(Scalar<K>, Scalar<u64>)> {
    let keys = keys.as_slice();
    let mut key = Scalar::new(keys.stream(), keys.dtype())?;
    let mut index = Scalar::new(keys.stream(), DType::U64)?;
    TopK::smallest(k).kth_into(keys, &mut key, &mut index)?;
    Ok((key, index))
}

/// The first `k` results of a stable [`Sort`](crate::Sort), without sorting the rest.
///
/// Results are in order, the best first, and ties go to the lowest index. Keys are integers of up to
/// 64 bits, floats or bools. They order as in the sort, so NaNs are the largest. Any `k` works, and
/// the results are exact and repeatable.
///
/// Without segments, the outputs have the capacity of the keys or `k`, whichever is less, and the
/// number of results is likewise the keys' length or `k`.
///
/// With [`segments`](Self::segments), the outputs have a row of `k` for each segment. A shorter
/// segment's row ends in *padding*: indices and values with all bits set (-1 if signed), and the
/// worst key there is. That is the least integer, -inf or false for [`largest`](Self::largest), and
/// the greatest integer, NaN or true for [`smallest`](Self::smallest).
///
/// The keys are read once, with a few MiB of scratch, for a `k` up to 1024 (2048 on GPUs with a large
/// shared memory), or up to 32,768 of a single row of at most 2^31 keys. A random sample guides
/// that search, and affects only its time. A larger `k` takes a pass for every 10 or 11 bits and
/// three more, of which all but the first skip the stretches that have no result. It then sorts the
/// results, which takes two copies of them. Offsets and ranges add 8 bytes for each segment.
///
/// ```
/// # use warpwave::prims::{Segments, TopK};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let keys = stream.upload(&[5u8, 9, 7, 1, 8, 8, 3])?;
/// let offsets = stream.upload(&[0u32, 3, 3, 7])?;
/// let (top, indices) = TopK::largest(2).segments(Segments::offsets(&offsets)).run(&keys)?;
/// assert_eq!(top.to_vec()?, [9, 7, 0, 0, 8, 8]);
/// assert_eq!(indices.to_vec()?, [1, 2, u64::MAX, u64::MAX, 4, 5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TopK<'a> {
    k: usize,
    is_largest: bool,
    segments: Option<Segments<'a>>,
}

impl<'a> TopK<'a> {
    /// Looks for the `k` largest keys.
    pub fn largest(k: usize) -> Self {
        Self { k, is_largest: true, segments: None }
    }

    /// Looks for the `k` smallest keys.
    pub fn smallest(k: usize) -> Self {
        Self { k, is_largest: false, segments: None }
    }

    /// Searches each segment on its own. Segments of up to 2^31 keys may overlap.
    pub fn segments(self, segments: Segments<'a>) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// The best keys and their indices, in new buffers.
    pub fn run<K: Item>(&self, keys: impl AsSlice<K>) -> Result<(Buffer<K>, Buffer<u64>)> {
        self.returning(keys.as_slice().erase(), None, Ranks::UpToK)
    }

    /// Like [`run`](Self::run), into `top_keys` and `indices` of `u32`, `i32`, `u64` or `i64`.
    pub fn run_into<K: Item, Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut top_keys: impl AsSliceMut<K>,
        mut indices: impl AsSliceMut<Index>,
    ) -> Result<()> {
        let query = Query::new(self, keys.as_slice().erase(), None, Ranks::UpToK)?;
        query.run(Outputs::new(&mut top_keys, &mut indices))
    }

    /// The best keys and their values, in new buffers. Values can be of any type, and must have the
    /// capacity of the keys.
    pub fn run_pairs<K: Item, V: Item>(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        self.returning(keys.as_slice().erase(), Some(values.as_slice().erase()), Ranks::UpToK)
    }

    /// Like [`run_pairs`](Self::run_pairs), into `top_keys` and `top_values`.
    pub fn run_pairs_into<K: Item, V: Item>(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
        mut top_keys: impl AsSliceMut<K>,
        mut top_values: impl AsSliceMut<V>,
    ) -> Result<()> {
        let values = Some(values.as_slice().erase());
        let query = Query::new(self, keys.as_slice().erase(), values, Ranks::UpToK)?;
        query.run(Outputs::new(&mut top_keys, &mut top_values))
    }

    /// Only the `k`-th best key and its index: one result, or one for each segment. With fewer than
    /// `k` keys that result is padding. `k` counts from 1, and nothing is sorted however large it is.
    pub fn kth<K: Item>(&self, keys: impl AsSlice<K>) -> Result<(Buffer<K>, Buffer<u64>)> {
        self.returning(keys.as_slice().erase(), None, Ranks::Kth)
    }

    /// Like [`kth`](Self::kth), into `kth_keys` and `indices` of `u32`, `i32`, `u64` or `i64`.
    pub fn kth_into<K: Item, Index: Item>(
        &self,
        keys: impl AsSlice<K>,
        mut kth_keys: impl AsSliceMut<K>,
        mut indices: impl AsSliceMut<Index>,
    ) -> Result<()> {
        let query = Query::new(self, keys.as_slice().erase(), None, Ranks::Kth)?;
        query.run(Outputs::new(&mut kth_keys, &mut indices))
    }

    fn returning<K: Item, P: Item>(
        &self,
        keys: Slice<'_>,
        values: Option<Slice<'_>>,
        ranks: Ranks,
    ) -> Result<(Buffer<K>, Buffer<P>)> {
        let query = Query::new(self, keys, values, ranks)?;
        let (stream, capacity) = (keys.stream(), query.capacity());
        let payload = values.map_or(DType::U64, |values| values.dtype());
        let mut top = Buffer::new(stream, keys.dtype(), capacity, MemoryKind::Device)?;
        let mut payloads = Buffer::new(stream, payload, capacity, MemoryKind::Device)?;
        let mut len = ResultLen::new(stream, query.has_device_len())?;
        query.run(Outputs { len: len.place(), ..Outputs::new(&mut top, &mut payloads) })?;
        len.attach_both(top, payloads)
    }
}
