//! Copies and fills: to the device, on it and from it.

use gpu_core::{DevicePtr, Dyn, Element, Error, Item, MAX_ITEM_BYTES, Result};

use crate::view::View;
use crate::{AsSlice, Buffer, Slice, SliceMut};

impl View<'_> {
    /// Waits for the stream and copies the first `target.len()` bytes, which must be in bounds.
    fn download(self, target: &mut [u8]) -> Result<()> {
        let stream = self.stream;
        if target.is_empty() {
            return stream.synchronize();
        }
        stream.refuse_capture("read a result")?;
        // SAFETY: the view is alive, and the range is in it and not empty.
        unsafe { stream.driver().download(stream.raw(), target, self.items.address) }?;
        stream.0.fault.take()
    }

    fn download_items<Word: Element>(self, len: usize) -> Result<Vec<Word>> {
        let bytes = len * self.item_bytes();
        let mut words = bytemuck::try_zeroed_vec(bytes / size_of::<Word>()).map_err(|()| {
            Error::Invalid(format!("the host has no room for {bytes} bytes; read it in parts"))
        })?;
        self.download(bytemuck::cast_slice_mut(&mut words))?;
        Ok(words)
    }

    /// The range must be in bounds.
    fn fill(self, offset: u64, value: u8, bytes: u64) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let target = DevicePtr(self.items.use_on(self.stream)?.0 + offset);
        // SAFETY: the range is in live memory, and not empty.
        self.stream.submit(|raw| unsafe { self.stream.driver().fill(raw, target, value, bytes) })
    }
}

impl<T: Item> Slice<'_, T> {
    /// The length. This waits for the stream only if the length lives on the device.
    pub fn read_len(&self) -> Result<usize> {
        let Some(counter) = self.0.counter else { return Ok(self.capacity()) };
        let count = usize::try_from(counter.as_slice(self.stream()).read_first()?);
        Ok(count.unwrap_or(usize::MAX).saturating_sub(counter.skipped).min(self.capacity()))
    }

    /// Waits for the stream, and gives the bytes of the items.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.download_items(self.read_len()?)
    }

    /// Queues a copy into a new buffer.
    pub fn to_buffer(&self) -> Result<Buffer<T>> {
        let mut copy = Buffer::like(self, self.dtype())?;
        copy.as_slice_mut().copy_from(self)?;
        Ok(copy)
    }

    /// The capacity must not be 0.
    pub(crate) fn read_first(&self) -> Result<T> {
        let mut bytes = [0; MAX_ITEM_BYTES];
        let bytes = &mut bytes[..self.0.item_bytes()];
        self.0.download(bytes)?;
        T::from_dyn(Dyn::from_bytes(self.dtype(), bytes)?)
    }
}

impl<T: Element> Slice<'_, T> {
    /// Waits for the stream, and gives the items.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.0.download_items(self.read_len()?)
    }

    /// Waits for the stream, and copies the whole capacity into `target`, which must be as long.
    pub fn download(&self, target: &mut [T]) -> Result<()> {
        self.require("the slice to download", self.stream(), target.len())?;
        self.0.download(bytemuck::cast_slice_mut(target))
    }
}

impl<T: Item> SliceMut<'_, T> {
    /// The length. This waits for the stream only if the length lives on the device.
    pub fn read_len(&self) -> Result<usize> {
        self.as_slice().read_len()
    }

    /// Waits for the stream, and gives the bytes of the items.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.as_slice().to_bytes()
    }

    /// Queues a copy into a new buffer.
    pub fn to_buffer(&self) -> Result<Buffer<T>> {
        self.as_slice().to_buffer()
    }

    /// Queues a copy of `source`, which must have the same type, stream and capacity. The whole
    /// capacity is copied, and a length on the device is left as it is.
    pub fn copy_from(&mut self, source: impl AsSlice<T>) -> Result<()> {
        let (source, stream) = (source.as_slice(), self.stream());
        source.require_like("the source of the copy", self.as_slice())?;
        let bytes = self.0.capacity_bytes();
        if bytes == 0 {
            return Ok(());
        }
        let (target, source) = (self.0.items.use_on(stream)?, source.0.items.use_on(stream)?);
        // SAFETY: both ranges are live and not empty, and they cannot overlap an exclusive borrow.
        stream.submit(|raw| unsafe { stream.driver().copy(raw, target, source, bytes) })
    }

    /// Queues a copy of `bytes` from the host, which must fill the capacity exactly.
    pub fn upload_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let (stream, needed) = (self.stream(), self.0.capacity_bytes());
        stream.refuse_capture("upload from the host")?;
        if bytes.len() as u64 != needed {
            return Err(Error::Invalid(format!(
                "{} bytes cannot be uploaded to {} items of {}, which take {needed}",
                bytes.len(),
                self.capacity(),
                self.dtype()
            )));
        }
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the range is live and not empty.
        stream.submit(|raw| unsafe { stream.driver().upload(raw, self.address(), bytes) })
    }

    /// Queues setting every byte of the capacity to `value`.
    pub fn fill_bytes(&mut self, value: u8) -> Result<()> {
        self.0.fill(0, value, self.0.capacity_bytes())
    }

    /// Queues setting this slice of one item to `value`. Unlike an upload, it can be captured.
    pub fn set(&mut self, value: T) -> Result<()> {
        let value: Dyn = value.into();
        self.as_slice().require("the slice to set", self.stream(), 1)?;
        value.dtype().require("the value", self.dtype())?;
        let mut offset = 0;
        for run in value.bytes().chunk_by(u8::eq) {
            self.0.fill(offset, run[0], run.len() as u64)?;
            offset += run.len() as u64;
        }
        Ok(())
    }
}

impl<T: Element> SliceMut<'_, T> {
    /// Waits for the stream, and gives the items.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice().to_vec()
    }

    /// Queues a copy of `items` from the host, which must fill the capacity exactly.
    pub fn upload(&mut self, items: &[T]) -> Result<()> {
        self.as_slice().require("the slice to upload to", self.stream(), items.len())?;
        self.upload_bytes(bytemuck::cast_slice(items))
    }
}

impl<T: Item> Buffer<T> {
    /// The length. This waits for the stream only if the length lives on the device.
    pub fn read_len(&self) -> Result<usize> {
        self.as_slice().read_len()
    }

    /// Waits for the stream, and gives the bytes of the items.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.as_slice().to_bytes()
    }

    /// Queues a copy into a new buffer.
    pub fn to_buffer(&self) -> Result<Self> {
        self.as_slice().to_buffer()
    }
}

impl<T: Element> Buffer<T> {
    /// Waits for the stream, and gives the items.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice().to_vec()
    }

    /// Queues a copy of `items` from the host, which must fill the capacity exactly. That is how a
    /// [`Graph`](crate::Graph) gets new inputs.
    pub fn upload(&mut self, items: &[T]) -> Result<()> {
        self.as_slice_mut().upload(items)
    }
}
