//! Results whose length only the device learns.

use gpu_core::{DType, Item, MemoryKind, Result};
use runtime::{AsSlice, Buffer, Slice, SliceMut, Stream, kernel_params};

use crate::result_len::ResultLen;

kernel_params! {
    /// The kernel parameter `ww::CountedOutput`.
    #[derive(Default)]
    pub(crate) struct Output<'a> {
        items: Option<SliceMut<'a>>,
        len: Option<SliceMut<'a, u64>>,
    }
}

impl<'a> Output<'a> {
    /// The caller's `items`, whose number goes to `len`.
    pub(crate) fn counted<T: Item>(items: SliceMut<'a, T>, len: SliceMut<'a, u64>) -> Self {
        Self { items: Some(items.erase()), len: Some(len) }
    }

    /// The caller's `items`, whose number another output gives.
    pub(crate) fn uncounted<T: Item>(items: SliceMut<'a, T>) -> Self {
        Self { items: Some(items.erase()), len: None }
    }

    /// An output for each of `parts`, with their numbers side by side in `lens`.
    pub(crate) fn parts<const PARTS: usize>(
        parts: [SliceMut<'a>; PARTS],
        mut lens: SliceMut<'a, u64>,
    ) -> Result<Vec<Self>> {
        lens.as_slice().require("the counts", lens.stream(), PARTS)?;
        let mut outputs = Vec::new();
        for part in parts {
            let (len, rest) = lens.split_at(1)?;
            outputs.push(Self::counted(part, len));
            lens = rest;
        }
        Ok(outputs)
    }

    /// The type of its items. Without any, they are bytes.
    pub(crate) fn dtype(&self) -> DType {
        self.items.as_ref().map_or(DType::U8, SliceMut::dtype)
    }

    pub(crate) fn require_on(&self, stream: &Stream) -> Result<()> {
        if let Some(items) = &self.items {
            stream.require_same(items.stream(), "the output")?;
        }
        self.len.as_ref().map_or(Ok(()), |len| len.as_slice().require("the count", stream, 1))
    }

    pub(crate) fn set_empty(self) -> Result<()> {
        self.len.map_or(Ok(()), |mut len| len.set(0))
    }
}

/// A new buffer for a result, and the place for its length.
pub(crate) struct Room {
    items: Buffer,
    /// With no capacity there is nothing to count, and nothing is allocated.
    len: ResultLen,
}

impl Room {
    /// For as many items of `dtype` as `input` has room for.
    pub(crate) fn like(input: Slice<'_>, dtype: DType) -> Result<Self> {
        Self::new(input.stream(), dtype, input.capacity())
    }

    pub(crate) fn new(stream: &Stream, dtype: DType, capacity: usize) -> Result<Self> {
        let items = Buffer::new(stream, dtype, capacity, MemoryKind::Device)?;
        let len = ResultLen::new(stream, capacity > 0)?;
        Ok(Self { items, len })
    }

    pub(crate) fn output(&mut self) -> Output<'_> {
        Output { items: Some(self.items.as_slice_mut()), len: self.len.place() }
    }

    /// The items that were written.
    pub(crate) fn finish<T: Item>(self) -> Result<Buffer<T>> {
        self.len.attach(self.items)?.typed()
    }
}
