//! The length of new buffers, where only a kernel may learn it.

use gpu_core::{DType, Item, Result};
use runtime::{AsSliceMut, Buffer, Scalar, SliceMut, Stream};

/// A place for the length, unless the host knows it.
pub(crate) struct ResultLen(Option<Scalar<u64>>);

impl ResultLen {
    pub(crate) fn new(stream: &Stream, is_on_device: bool) -> Result<Self> {
        is_on_device.then(|| Scalar::new(stream, DType::U64)).transpose().map(Self)
    }

    /// Where the kernel must write the length.
    pub(crate) fn place(&mut self) -> Option<SliceMut<'_, u64>> {
        self.0.as_mut().map(Scalar::as_slice_mut)
    }

    /// Gives `buffer` the length, whose kernel must have been queued.
    pub(crate) fn attach<T: Item>(self, buffer: Buffer<T>) -> Result<Buffer<T>> {
        match self.0 {
            Some(len) => buffer.with_len(len),
            None => Ok(buffer),
        }
    }

    /// The same for two buffers, each of which gets a length of its own.
    pub(crate) fn attach_both<A: Item, B: Item>(
        self,
        first: Buffer<A>,
        second: Buffer<B>,
    ) -> Result<(Buffer<A>, Buffer<B>)> {
        let mut copy = Self::new(first.stream(), self.0.is_some())?;
        if let (Some(mut place), Some(len)) = (copy.place(), &self.0) {
            place.copy_from(len)?;
        }
        Ok((self.attach(first)?, copy.attach(second)?))
    }
}

impl From<Scalar<u64>> for ResultLen {
    fn from(len: Scalar<u64>) -> Self {
        Self(Some(len))
    }
}
