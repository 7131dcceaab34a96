//! One value on the device.

use std::fmt;

use gpu_core::{DType, Dyn, Element, Item, MemoryKind, Result};

use crate::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, Stream};

/// One value on the device, such as a sum or a count. Later work can use it without the host
/// waiting: it is a slice of one item.
pub struct Scalar<T = Dyn>(pub(crate) Buffer<T>);

impl Stream {
    /// A scalar that holds `value`.
    pub fn scalar<T: Element>(&self, value: T) -> Result<Scalar<T>> {
        let mut scalar = Scalar::new(self, T::DTYPE)?;
        scalar.as_slice_mut().set(value)?;
        Ok(scalar)
    }
}

impl<T: Item> Scalar<T> {
    /// A scalar with an unspecified value. Unless `T` is [`Dyn`], `dtype` must be its type.
    pub fn new(stream: &Stream, dtype: DType) -> Result<Self> {
        Buffer::new(stream, dtype, 1, MemoryKind::Device).map(Self)
    }

    /// Waits for the stream, and gives the value.
    pub fn read(&self) -> Result<T> {
        self.0.as_slice().read_first()
    }

    /// Queues a change of the value, as [`SliceMut::set`] does.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.as_slice_mut().set(value)
    }

    /// The value as a buffer of one item.
    pub fn into_buffer(self) -> Buffer<T> {
        self.0
    }
}

impl<T: Item> AsSlice<T> for Scalar<T> {
    fn as_slice(&self) -> Slice<'_, T> {
        self.0.as_slice()
    }
}

impl<T: Item> AsSliceMut<T> for Scalar<T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        self.0.as_slice_mut()
    }
}

impl<T: Item> fmt::Debug for Scalar<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.view().describe("Scalar", formatter)
    }
}
