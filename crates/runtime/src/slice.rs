//! Borrowed views of device memory, which is what algorithms and kernels take.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use gpu_core::{DType, DevicePtr, Dyn, Element, Error, Item, Result};

use crate::Stream;
use crate::view::View;

/// Items on the device that can be read, and the stream on which that is done.
///
/// The host knows its *capacity*. Its *length* is the same, unless it lives on the device, as after
/// a select; such a length is cut off at the capacity. Algorithms use the items below the length.
pub struct Slice<'a, T = Dyn>(pub(crate) View<'a>, PhantomData<fn() -> T>);

/// A [`Slice`] that can be written. Nothing else refers to its items.
pub struct SliceMut<'a, T = Dyn>(pub(crate) View<'a>, PhantomData<fn() -> T>);

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

/// Defines what both kinds of slice have.
macro_rules! slice_methods {
    ($Slice:ident, $access:literal) => {
        impl<'a, T: Item> $Slice<'a, T> {
            pub(crate) fn new(view: View<'a>) -> Self {
                Self(view, PhantomData)
            }

            /// Borrows `len` items of a framework's memory, with no driver call.
            ///
            /// # Safety
            ///
            /// The memory must be usable on the stream's device. It must stay allocated until the
            /// work queued on the slice has run, in every launch of a graph that captured it, and
            #[doc = concat!("meanwhile nothing outside that work's order may ", $access, " it.")]
            pub unsafe fn from_raw(
                stream: &'a Stream,
                dtype: DType,
                address: DevicePtr,
                len: usize,
            ) -> Result<Self> {
                View::foreign(stream, dtype, address, len)?.require_item::<T>().map(Self::new)
            }

            /// The stream on which its work is queued.
            pub fn stream(&self) -> &'a Stream {
                self.0.stream
            }

            /// The type of its items.
            pub fn dtype(&self) -> DType {
                self.0.dtype
            }

            /// The items that it has room for. That is its length, unless that is on the device.
            pub fn capacity(&self) -> usize {
                self.0.capacity
            }

            /// Whether its length lives on the device.
            pub fn has_device_len(&self) -> bool {
                self.0.counter.is_some()
            }

            /// The address of its first item, for handing it to another library.
            pub fn address(&self) -> DevicePtr {
                self.0.items.address
            }

            /// A part of it. The range must lie within the capacity; a length on the device then
            /// ends the part where it ends the whole.
            pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
                self.0.narrow(range).map(Self::new)
            }

            /// The parts before and from `middle`, as [`slice`](Self::slice) gives them.
            pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
                Ok((Self::new(self.0.narrow(..middle)?), Self::new(self.0.narrow(middle..)?)))
            }

            /// The same items, with the length that `len` holds whenever work on them runs.
            pub fn with_len(self, len: impl Into<Slice<'a, u64>>) -> Result<Self> {
                self.0.with_len(len.into()).map(Self::new)
            }

            /// Forgets the item type.
            pub fn erase(self) -> $Slice<'a, Dyn> {
                $Slice::new(self.0)
            }

            /// Names the item type, which must be the one that it has.
            pub fn typed<U: Item>(self) -> Result<$Slice<'a, U>> {
                self.0.require_item::<U>().map($Slice::new)
            }
        }

        impl<T: Item> AsSlice<T> for $Slice<'_, T> {
            fn as_slice(&self) -> Slice<'_, T> {
                Slice::new(self.0)
            }
        }

        impl<T> fmt::Debug for $Slice<'_, T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.describe(stringify!($Slice), formatter)
            }
        }
    };
}

slice_methods!(Slice, "write");
slice_methods!(SliceMut, "read or write");

impl<'a, T: Item> Slice<'a, T> {
    /// The same items, with the length of `model`, whose stream and capacity they must have.
    #[doc(hidden)]
    pub fn with_len_of(self, model: Slice<'a, T>) -> Result<Self> {
        model.require("the length's slice", self.stream(), self.capacity())?;
        Ok(Self::new(View { counter: model.0.counter, ..self.0 }))
    }

    /// Fails unless this slice, the call's `operand`, is on `stream` and has room for `capacity`.
    #[doc(hidden)]
    pub fn require(&self, operand: &'static str, stream: &Stream, capacity: usize) -> Result<()> {
        stream.require_same(self.stream(), operand)?;
        if self.capacity() == capacity {
            return Ok(());
        }
        Err(Error::wrong_length(operand, self.capacity() as u64, capacity as u64))
    }

    /// Fails unless this slice, the call's `operand`, has the stream, capacity and type of `model`.
    #[doc(hidden)]
    pub fn require_like(&self, operand: &'static str, model: Slice<'_, T>) -> Result<()> {
        self.dtype().require(operand, model.dtype())?;
        self.require(operand, model.stream(), model.capacity())
    }
}

impl<'a, T: Item> SliceMut<'a, T> {
    /// A second view of the items, for a kernel that works in place.
    ///
    /// # Safety
    ///
    /// Work that is given both views must be right when they are the same memory.
    #[doc(hidden)]
    pub unsafe fn alias(&self) -> Slice<'a, T> {
        Slice::new(self.0)
    }
}

impl<'a, T: Item> From<SliceMut<'a, T>> for Slice<'a, T> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        Self::new(slice.0)
    }
}

/// So what keeps a slice, such as a builder's option, takes a slice or a reference to a buffer.
impl<'a, T: Item, S: AsSlice<T> + ?Sized> From<&'a S> for Slice<'a, T> {
    fn from(items: &'a S) -> Self {
        items.as_slice()
    }
}

impl Stream {
    /// Borrows `len` items of another library's memory, as [`Slice::from_raw`] does for any type.
    ///
    /// # Safety
    ///
    /// As for [`Slice::from_raw`].
    pub unsafe fn adopt_slice<T: Element>(
        &self,
        address: DevicePtr,
        len: usize,
    ) -> Result<Slice<'_, T>> {
        // SAFETY: passed on to the caller.
        unsafe { Slice::from_raw(self, T::DTYPE, address, len) }
    }

    /// Like [`adopt_slice`](Self::adopt_slice), for writing.
    ///
    /// # Safety
    ///
    /// As for [`SliceMut::from_raw`].
    pub unsafe fn adopt_slice_mut<T: Element>(
        &self,
        address: DevicePtr,
        len: usize,
    ) -> Result<SliceMut<'_, T>> {
        // SAFETY: passed on to the caller.
        unsafe { SliceMut::from_raw(self, T::DTYPE, address, len) }
    }
}

/// What an algorithm can read: a [`Buffer`](crate::Buffer), a [`Scalar`](crate::Scalar) or a slice,
/// or a reference to one. A type of your own that holds one of those can implement it too.
pub trait AsSlice<T: Item> {
    /// Borrows all of it.
    fn as_slice(&self) -> Slice<'_, T>;
}

/// What an algorithm can write.
pub trait AsSliceMut<T: Item>: AsSlice<T> {
    /// Borrows all of it, exclusively.
    fn as_slice_mut(&mut self) -> SliceMut<'_, T>;
}

impl<T: Item> AsSliceMut<T> for SliceMut<'_, T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.0)
    }
}

impl<T: Item, S: AsSlice<T> + ?Sized> AsSlice<T> for &S {
    fn as_slice(&self) -> Slice<'_, T> {
        S::as_slice(self)
    }
}

impl<T: Item, S: AsSlice<T> + ?Sized> AsSlice<T> for &mut S {
    fn as_slice(&self) -> Slice<'_, T> {
        S::as_slice(self)
    }
}

impl<T: Item, S: AsSliceMut<T> + ?Sized> AsSliceMut<T> for &mut S {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        S::as_slice_mut(self)
    }
}
