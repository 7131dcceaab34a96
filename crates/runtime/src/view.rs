//! What every buffer and slice comes down to: an address, a type, a capacity and a length.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use gpu_core::{DType, DevicePtr, Error, Item, Result};

use crate::allocation::Allocation;
use crate::{Slice, Stream};

/// An address, with the allocation that a graph must keep for it. Foreign memory has none.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) address: DevicePtr,
    pub(crate) memory: Option<&'a Arc<Allocation>>,
}

impl<'a> Place<'a> {
    pub(crate) fn of(memory: &'a Arc<Allocation>) -> Self {
        Self { address: memory.address, memory: Some(memory) }
    }

    /// The address, for work that is about to be queued on `stream`.
    pub(crate) fn use_on(self, stream: &Stream) -> Result<DevicePtr> {
        self.memory.map_or(Ok(()), |memory| stream.retain(memory))?;
        Ok(self.address)
    }
}

/// A length on the device: the `u64` at `place`, less the items that sub-slicing skipped.
#[derive(Clone, Copy)]
pub(crate) struct Counter<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) skipped: usize,
}

impl<'a> Counter<'a> {
    pub(crate) fn as_slice(self, stream: &'a Stream) -> Slice<'a, u64> {
        Slice::new(View {
            stream,
            dtype: DType::U64,
            items: self.place,
            capacity: 1,
            counter: None,
        })
    }
}

/// A slice without its item type and its right to write.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) dtype: DType,
    pub(crate) items: Place<'a>,
    pub(crate) capacity: usize,
    pub(crate) counter: Option<Counter<'a>>,
}

impl<'a> View<'a> {
    pub(crate) fn foreign(
        stream: &'a Stream,
        dtype: DType,
        address: DevicePtr,
        len: usize,
    ) -> Result<Self> {
        let item_bytes = u64::from(dtype.container_bytes());
        let end =
            (len as u64).checked_mul(item_bytes).and_then(|bytes| bytes.checked_add(address.0));
        let is_aligned = address.0.is_multiple_of(dtype.access_bytes().into());
        if len > 0 && (address.0 == 0 || !is_aligned || end.is_none()) {
            return Err(Error::Invalid(format!(
                "{len} items of {dtype} cannot start at {:#x}: it is null, misaligned or too high",
                address.0
            )));
        }
        Ok(Self {
            stream,
            dtype,
            items: Place { address, memory: None },
            capacity: len,
            counter: None,
        })
    }

    pub(crate) fn item_bytes(self) -> usize {
        self.dtype.container_bytes() as usize
    }

    pub(crate) fn capacity_bytes(self) -> u64 {
        (self.capacity * self.item_bytes()) as u64
    }

    pub(crate) fn narrow(mut self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.capacity as u128,
        };
        let (first, last) = match (usize::try_from(start), usize::try_from(end)) {
            (Ok(first), Ok(last)) if first <= last && last <= self.capacity => (first, last),
            _ => {
                return Err(Error::Invalid(format!(
                    "the range {start}..{end} does not lie in a slice of capacity {}",
                    self.capacity
                )));
            }
        };
        self.items.address.0 += (first * self.item_bytes()) as u64;
        self.capacity = last - first;
        if let Some(counter) = &mut self.counter {
            counter.skipped += first;
        }
        Ok(self)
    }

    pub(crate) fn with_len(self, len: Slice<'a, u64>) -> Result<Self> {
        len.require("the length", self.stream, 1)?;
        Ok(Self { counter: Some(Counter { place: len.0.items, skipped: 0 }), ..self })
    }

    pub(crate) fn describe(self, name: &str, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct(name)
            .field("dtype", &self.dtype)
            .field("capacity", &self.capacity)
            .field("has_device_len", &self.counter.is_some())
            .field("stream", self.stream)
            .finish()
    }

    pub(crate) fn require_item<T: Item>(self) -> Result<Self> {
        require_dtype::<T>(self.dtype).map(|()| self)
    }
}

/// Fails unless a buffer or slice of `T` can hold `dtype`.
pub(crate) fn require_dtype<T: Item>(dtype: DType) -> Result<()> {
    let expected = match T::STATIC_DTYPE {
        Some(wanted) if wanted != dtype => wanted.to_string(),
        _ if dtype.is_packed() => "one of whole bytes; keep packed data in a u8 buffer".to_owned(),
        _ => return Ok(()),
    };
    Err(Error::wrong_type("the data", dtype, expected))
}
