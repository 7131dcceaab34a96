//! Handing a buffer to another stream, or to the host.

use std::sync::Arc;

use gpu_core::{Element, Error, Item, MemoryKind, Result};

use crate::view::View;
use crate::{Buffer, Slice, SliceMut, Stream, warn_on_failure};

impl<T: Item> Buffer<T> {
    /// Gives the buffer to `stream`, of the same device, whose later work waits for the work queued
    /// on it so far. The host does not wait.
    pub fn move_to(&mut self, stream: &Stream) -> Result<()> {
        if self.stream() == stream {
            return Ok(());
        }
        self.order_before(stream)?;
        let counter = self.counter.as_mut().map(|(memory, _)| memory);
        for memory in counter.into_iter().chain([&mut self.memory]).filter_map(Arc::get_mut) {
            memory.stream = stream.clone();
        }
        Ok(())
    }

    /// Lets `work` read the buffer on `stream`, of the same device. That work waits for what the
    /// buffer's own stream has queued, and that stream's later work waits for it in turn.
    ///
    /// ```
    /// # use warpwave::prims::{self, op};
    /// # let stream = warpwave::open("auto")?.stream()?;
    /// let (items, other) = (stream.upload(&[1u32, 2])?, stream.device().stream()?);
    /// let total = items.lend(&other, |items| prims::reduce(items, op::Sum))?;
    /// assert_eq!(total.read()?, 3);
    /// # Ok::<(), warpwave::Error>(())
    /// ```
    pub fn lend<R>(
        &self,
        stream: &Stream,
        work: impl FnOnce(Slice<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.lend_view(stream, |view| work(Slice::new(view)))
    }

    /// Like [`lend`](Self::lend), for writing.
    pub fn lend_mut<R>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(SliceMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.lend_view(stream, |view| work(SliceMut::new(view)))
    }

    fn lend_view<R>(&self, stream: &Stream, work: impl FnOnce(View<'_>) -> Result<R>) -> Result<R> {
        if self.stream() == stream {
            return work(self.view());
        }
        self.order_before(stream)?;
        let _returned_even_on_panic = Loan { owner: self.stream(), borrower: stream };
        work(View { stream, ..self.view() })
    }

    fn order_before(&self, stream: &Stream) -> Result<()> {
        self.refuse_graphs("another stream")?;
        stream.wait_for(&self.stream().record()?)
    }

    /// A graph can be launched on the buffer's stream at any time, whoever has borrowed the buffer.
    fn refuse_graphs(&self, user: &str) -> Result<()> {
        let counter = self.counter.as_ref().map(|(memory, _)| memory);
        if counter.into_iter().chain([&self.memory]).all(|memory| Arc::strong_count(memory) == 1) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "a buffer that a graph uses cannot be handed to {user}; drop the graph, or hand over a \
             copy"
        )))
    }
}

impl<T: Element> Buffer<T> {
    /// Waits for the stream, and gives the host the items of a pinned or managed buffer, with no
    /// copy. No work can be queued on the buffer while they are borrowed.
    pub fn host_slice(&mut self) -> Result<&mut [T]> {
        if self.memory.kind == MemoryKind::Device {
            let remedy = "use `to_vec`, or make the buffer in pinned or managed memory";
            return Err(Error::Invalid(format!("the host cannot see device memory; {remedy}")));
        }
        self.refuse_graphs("the host")?;
        let len = self.read_len()?;
        self.stream().synchronize()?;
        if len == 0 {
            return Ok(&mut []);
        }
        // SAFETY: the memory is the host's to use and is aligned; any bits are a valid `T`; its
        // work has run, and neither this borrow's owner nor a graph can queue more.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.memory.address.0 as *mut T, len) })
    }
}

struct Loan<'a> {
    owner: &'a Stream,
    borrower: &'a Stream,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let ordered = self.borrower.record().and_then(|event| self.owner.wait_for(&event));
        // The owner must not get ahead of the borrower, even if the host has to wait for that.
        warn_on_failure("return a lent buffer", ordered.or_else(|_| self.borrower.synchronize()));
    }
}
