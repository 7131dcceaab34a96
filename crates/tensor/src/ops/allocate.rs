//! Where results come from.

use gpu_core::{DType, Dyn, Element, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, Stream};

use super::dims::product;
use crate::{TensorDesc, TensorView};

/// The source of a call's results. With it, a framework gets them as tensors of its own.
///
/// A call asks once for each result, in their order, after it has checked its arguments.
pub trait Allocate {
    /// A result. Its slice must be on the inputs' stream, and have exactly the type and the
    /// elements that were asked for.
    type Tensor: AsSliceMut<Dyn>;

    /// A row-major tensor with unspecified values.
    fn allocate(&self, dtype: DType, sizes: &[usize]) -> Result<Self::Tensor>;
}

impl Allocate for Stream {
    type Tensor = Tensor;

    fn allocate(&self, dtype: DType, sizes: &[usize]) -> Result<Tensor> {
        let desc = TensorDesc::row_major(dtype, sizes)?;
        Ok(Tensor { buffer: scratch(self, dtype, desc.elements())?, desc })
    }
}

/// A row-major tensor that owns its memory.
#[derive(Debug)]
pub struct Tensor {
    buffer: Buffer,
    desc: TensorDesc,
}

impl Tensor {
    /// Its type and sizes.
    pub fn desc(&self) -> &TensorDesc {
        &self.desc
    }

    /// Borrows it as the input of another call.
    pub fn view(&self) -> TensorView<'_> {
        TensorView::whole(self.buffer.as_slice(), self.desc.clone())
    }

    /// Waits for the stream, and gives the elements, which must be of type `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.buffer.as_slice().typed::<T>()?.to_vec()
    }

    /// Its elements, without their sizes.
    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }
}

impl AsSlice<Dyn> for Tensor {
    fn as_slice(&self) -> Slice<'_> {
        self.buffer.as_slice()
    }
}

impl AsSliceMut<Dyn> for Tensor {
    fn as_slice_mut(&mut self) -> SliceMut<'_> {
        self.buffer.as_slice_mut()
    }
}

/// A result from `out`, for a call on `stream`.
pub(crate) fn result<A: Allocate>(
    out: &A,
    stream: &Stream,
    dtype: DType,
    sizes: &[usize],
) -> Result<A::Tensor> {
    // A descriptor takes time, so one is made only where it may refuse the sizes.
    let elements = product(sizes);
    if !(1..1 << 48).contains(&elements) {
        TensorDesc::row_major(dtype, sizes)?;
    }
    let tensor = out.allocate(dtype, sizes)?;
    require_result(tensor.as_slice(), stream, dtype, elements)?;
    Ok(tensor)
}

/// A framework's tensor may give another slice each time, so a launch checks the one that it gets.
pub(super) fn require_result(
    result: Slice<'_>,
    stream: &Stream,
    dtype: DType,
    elements: usize,
) -> Result<()> {
    result.dtype().require("the output", dtype)?;
    crate::view::require_output(result, stream, elements)
}

/// Results for elements of `x` and for their indices.
pub(super) fn values_and_indices<A: Allocate>(
    out: &A,
    x: &TensorView<'_>,
    sizes: &[usize],
) -> Result<(A::Tensor, A::Tensor)> {
    let values = result(out, x.stream(), x.desc().dtype(), sizes)?;
    Ok((values, result(out, x.stream(), DType::I64, sizes)?))
}

pub(super) fn scratch(stream: &Stream, dtype: DType, len: usize) -> Result<Buffer> {
    Buffer::new(stream, dtype, len, MemoryKind::Device)
}
