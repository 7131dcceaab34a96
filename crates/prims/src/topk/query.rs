//! A call without its types: its checks, the shape of its results, and their order.

use gpu_core::{DType, Dyn, Error, Item, Kind, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Scalar, Slice, SliceMut};

use super::launch::{Problem, Search};
use super::{TopK, sieve};
use crate::order::KeyOrder;
use crate::segments::SegmentsParam;
use crate::tuning::topk::{self as tuning, SieveTuning};
use crate::{Segments, Sort, index};

/// The results that are wanted of a segment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranks {
    UpToK,
    Kth,
}

pub(super) struct Outputs<'a> {
    pub(super) keys: SliceMut<'a>,
    /// Indices or values.
    pub(super) payloads: SliceMut<'a>,
    /// Gets the number of results.
    pub(super) len: Option<SliceMut<'a, u64>>,
}

impl<'a> Outputs<'a> {
    pub(super) fn new<K: Item, P: Item>(
        keys: &'a mut impl AsSliceMut<K>,
        payloads: &'a mut impl AsSliceMut<P>,
    ) -> Self {
        let (keys, payloads) = (keys.as_slice_mut().erase(), payloads.as_slice_mut().erase());
        Self { keys, payloads, len: None }
    }
}

/// Checked inputs.
pub(super) struct Query<'a> {
    keys: Slice<'a>,
    values: Option<Slice<'a>>,
    segments: SegmentsParam<'a>,
    is_flat: bool,
    is_largest: bool,
    order: KeyOrder,
    ranks: Ranks,
    k: usize,
    capacity: usize,
}

impl<'a> Query<'a> {
    pub(super) fn new(
        top: &TopK<'a>,
        keys: Slice<'a>,
        values: Option<Slice<'a>>,
        ranks: Ranks,
    ) -> Result<Self> {
        let (len, is_flat, is_largest) = (keys.capacity(), top.segments.is_none(), top.is_largest);
        let order = KeyOrder::new(keys.dtype(), is_largest)?;
        let segments = top.segments.unwrap_or(Segments::Rows(len)).check(keys)?;
        if let Some(values) = values {
            values.require("the values", keys.stream(), len)?;
        }
        if ranks == Ranks::Kth && top.k == 0 {
            return Err(Error::Invalid("there is no 0th key; k counts from 1".into()));
        }

        let k = if is_flat && ranks == Ranks::UpToK { top.k.min(len) } else { top.k };
        let rows = if is_flat { 1 } else { segments.capacity(len) };
        let capacity = rows.checked_mul(if ranks == Ranks::Kth { 1 } else { k });
        let capacity = capacity.ok_or_else(|| {
            Error::Invalid(format!("{rows} rows of {k} results are too many; choose a smaller k"))
        })?;
        Ok(Self { keys, values, segments, is_flat, is_largest, order, ranks, k, capacity })
    }

    /// The capacity of the outputs.
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Whether only the device knows the number of results.
    pub(super) fn has_device_len(&self) -> bool {
        let is_one = self.is_flat && self.ranks == Ranks::Kth;
        let counted = self.segments.begins.unwrap_or(self.keys);
        counted.has_device_len() && !is_one && self.capacity > 0
    }

    pub(super) fn run(&self, mut outputs: Outputs<'_>) -> Result<()> {
        self.check(&outputs)?;
        if self.capacity == 0 {
            return Ok(());
        }
        if self.is_flat && self.keys.capacity() == 0 {
            outputs.keys.set(self.padding())?;
            return outputs.payloads.fill_bytes(0xFF);
        }
        if let Some(tuning) = self.sieve() {
            // SAFETY: there is one row, and the slices are checked.
            return unsafe { sieve::run(self.keys, self.order, tuning, self.problem(outputs)) };
        }
        let search = Search::new(self.keys, self.order, self.segments, self.k);
        if search.sorts() || self.ranks == Ranks::Kth {
            // SAFETY: the problem is that of the search, and its slices are checked.
            return unsafe { search.run(self.problem(outputs)) };
        }

        // The search writes to scratch, so that a sort that fails leaves the outputs as they were.
        let stream = self.keys.stream();
        let scratch = |dtype| Buffer::<Dyn>::new(stream, dtype, self.capacity, MemoryKind::Device);
        let mut keys = scratch(self.keys.dtype())?;
        let mut payloads = scratch(outputs.payloads.dtype())?;
        let mut len = Scalar::new(stream, DType::U64)?;
        let found =
            Outputs { len: Some(len.as_slice_mut()), ..Outputs::new(&mut keys, &mut payloads) };
        // SAFETY: as above; the scratch is like the outputs.
        unsafe { search.run(self.problem(found)) }?;
        let keys = keys.as_slice().with_len(&len)?;
        self.sort().run_pairs_into(keys, &payloads, outputs.keys, outputs.payloads)?;
        outputs.len.map_or(Ok(()), |mut results| results.copy_from(&len))
    }

    fn sieve(&self) -> Option<SieveTuning> {
        let (device, len) = (self.keys.stream().device().info(), self.keys.capacity());
        let is_one_row = self.segments.begins.is_none() && self.segments.capacity(len) == 1;
        let key_bytes = self.keys.dtype().container_bytes();
        tuning::sieve(device, key_bytes, self.k.min(len), len).filter(|_| is_one_row)
    }

    fn check(&self, outputs: &Outputs<'_>) -> Result<()> {
        let (stream, payloads) = (self.keys.stream(), outputs.payloads.as_slice());
        outputs.keys.dtype().require("the top keys", self.keys.dtype())?;
        outputs.keys.as_slice().require("the top keys", stream, self.capacity)?;
        if let Some(values) = self.values {
            payloads.dtype().require("the top values", values.dtype())?;
            return payloads.require("the top values", stream, self.capacity);
        }
        // All bits set must not be an index where it can mean padding.
        let longest = self.segments.longest(self.keys.capacity());
        let is_reserved = self.is_padded() && payloads.dtype() == DType::U32;
        index::require_fit("the indices", payloads.dtype(), longest + usize::from(is_reserved))?;
        payloads.require("the indices", stream, self.capacity)
    }

    fn is_padded(&self) -> bool {
        !self.is_flat || self.ranks == Ranks::Kth
    }

    /// A key that sorts last.
    fn padding(&self) -> Dyn {
        let (dtype, KeyOrder { flip, infinity, .. }) = (self.keys.dtype(), self.order);
        let sign = 1 << (dtype.bits() - 1);
        let bits = match dtype.kind() {
            Kind::Bool => (!self.is_largest).into(),
            Kind::Float if self.is_largest => sign | infinity,
            _ => !flip,
        };
        Dyn::from_bits(dtype, bits)
    }

    /// The sort of the rows of results. It is stable, so padding stays behind keys that equal it.
    fn sort(&self) -> Sort<'static> {
        let sort = if self.is_largest { Sort::new().descending() } else { Sort::new() };
        if self.is_flat { sort } else { sort.segments(Segments::Rows(self.k)) }
    }

    fn problem<'b>(&'b self, outputs: Outputs<'b>) -> Problem<'b> {
        Problem {
            keys: self.keys,
            values: self.values,
            segments: self.segments,
            is_flat: self.is_flat.into(),
            flip: self.order.flip,
            infinity: self.order.infinity,
            first_rank: if self.ranks == Ranks::Kth { self.k - 1 } else { 0 },
            k: self.k,
            payload_bytes: outputs.payloads.dtype().container_bytes(),
            top_keys: outputs.keys,
            top_payloads: outputs.payloads,
            is_padded: self.is_padded().into(),
            padding: self.padding().bits(),
            top_len: outputs.len,
        }
    }
}
