//! Owned device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use gpu_core::{DType, Dyn, Element, Error, Item, MemoryKind, Result};

use crate::allocation::Allocation;
use crate::view::{Counter, Place, View, require_dtype};
use crate::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut, Stream};

/// Items on the device, owned by one stream. It can be dropped while work on it is still queued.
///
/// Like a [`Slice`], it has a capacity that the host knows and a length that may live on the device.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5u32, 6, 7, 8])?.with_len(stream.scalar(3)?)?;
/// assert_eq!((items.capacity(), items.read_len()?), (4, 3));
/// assert_eq!(items.slice(1..)?.to_vec()?, [6, 7]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub struct Buffer<T = Dyn> {
    pub(crate) memory: Arc<Allocation>,
    /// The length on the device, and the items to take off it.
    pub(crate) counter: Option<(Arc<Allocation>, usize)>,
    dtype: DType,
    capacity: usize,
    item: PhantomData<fn() -> T>,
}

impl Stream {
    /// A buffer of `len` items in device memory, with unspecified values.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, T::DTYPE, len, MemoryKind::Device)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(len)?;
        buffer.as_slice_mut().fill_bytes(0)?;
        Ok(buffer)
    }

    /// A buffer with a copy of `items`.
    pub fn upload<T: Element>(&self, items: &[T]) -> Result<Buffer<T>> {
        self.upload_bytes(T::DTYPE, bytemuck::cast_slice(items))?.typed()
    }

    /// An untyped buffer with the items of `dtype` that `bytes` holds.
    pub fn upload_bytes(&self, dtype: DType, bytes: &[u8]) -> Result<Buffer> {
        let len = bytes.len() / dtype.container_bytes() as usize;
        let mut buffer = Buffer::new(self, dtype, len, MemoryKind::Device)?;
        buffer.as_slice_mut().upload_bytes(bytes)?;
        Ok(buffer)
    }
}

impl<T: Item> Buffer<T> {
    /// A buffer of any type in any kind of memory, with unspecified values. Unless `T` is [`Dyn`],
    /// `dtype` must be its type.
    pub fn new(stream: &Stream, dtype: DType, len: usize, kind: MemoryKind) -> Result<Self> {
        require_dtype::<T>(dtype)?;
        let Some(bytes) = (len as u64).checked_mul(dtype.container_bytes().into()) else {
            let limit = format!("{len} items of {dtype} are even more than 64 bits can count");
            return Err(Error::out_of_memory(kind, u64::MAX, limit));
        };
        let memory = Allocation::new(stream, kind, bytes)?;
        Ok(Self { memory, counter: None, dtype, capacity: len, item: PhantomData })
    }

    /// A buffer of `dtype` with the stream, capacity and length of `model`, and unspecified values.
    pub fn like<U: Item>(model: impl AsSlice<U>, dtype: DType) -> Result<Self> {
        let View { stream, capacity, counter, .. } = model.as_slice().0;
        let mut buffer = Self::new(stream, dtype, capacity, MemoryKind::Device)?;
        if let Some(counter) = counter {
            // The model's length may change later, so the new buffer gets a copy.
            let mut copy = stream.alloc::<u64>(1)?;
            copy.as_slice_mut().copy_from(counter.as_slice(stream))?;
            buffer.counter = Some((copy.memory, counter.skipped));
        }
        Ok(buffer)
    }

    /// The same items, with the length that `len` holds on the device.
    pub fn with_len(self, len: Scalar<u64>) -> Result<Self> {
        self.stream().require_same(len.as_slice().stream(), "the length")?;
        Ok(Self { counter: Some((len.0.memory, 0)), ..self })
    }

    /// The stream that owns it.
    pub fn stream(&self) -> &Stream {
        &self.memory.stream
    }

    /// The type of its items.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The items that it has room for. That is its length, unless that is on the device.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Borrows all of it.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(self.view())
    }

    /// Borrows all of it, exclusively.
    pub fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.view())
    }

    /// Borrows a part of it, as [`Slice::slice`] does.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// Borrows a part of it, exclusively.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.as_slice_mut().slice(range)
    }

    /// Forgets the item type.
    pub fn erase(self) -> Buffer {
        self.retype()
    }

    /// Names the item type, which must be the one that it has.
    pub fn typed<U: Item>(self) -> Result<Buffer<U>> {
        require_dtype::<U>(self.dtype).map(|()| self.retype())
    }

    fn retype<U>(self) -> Buffer<U> {
        let Self { memory, counter, dtype, capacity, .. } = self;
        Buffer { memory, counter, dtype, capacity, item: PhantomData }
    }

    pub(crate) fn view(&self) -> View<'_> {
        let counter = self.counter.as_ref();
        View {
            stream: self.stream(),
            dtype: self.dtype,
            items: Place::of(&self.memory),
            capacity: self.capacity,
            counter: counter
                .map(|(memory, skipped)| Counter { place: Place::of(memory), skipped: *skipped }),
        }
    }
}

impl<T: Item> AsSlice<T> for Buffer<T> {
    fn as_slice(&self) -> Slice<'_, T> {
        Buffer::as_slice(self)
    }
}

impl<T: Item> AsSliceMut<T> for Buffer<T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        Buffer::as_slice_mut(self)
    }
}

impl<T: Item> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().describe("Buffer", formatter)
    }
}
