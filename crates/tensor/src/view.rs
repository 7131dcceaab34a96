//! A tensor on the device that can be read.

use gpu_core::{DType, Error, Item, Result};
use runtime::{Slice, Stream};

use crate::TensorDesc;

/// A slice on the device, and a descriptor that is known to lie inside it.
///
/// ```
/// # use warpwave::tensor::TensorView;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.zeros::<f32>(6)?;
/// let matrix = TensorView::row_major(&items, &[2, 3])?;
/// let transposed = matrix.permute(&[1, 0])?;
/// assert_eq!(transposed.desc().strides(), [1, 3]);
/// assert!(TensorView::row_major(&items, &[2, 4]).is_err());
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorView<'a> {
    storage: Slice<'a>,
    desc: TensorDesc,
}

impl<'a> TensorView<'a> {
    /// The tensor that `desc` describes in `storage`, which may be larger than it needs.
    ///
    /// The storage has the descriptor's type, or is `u8` for a type of 8 bits or fewer. Its length
    /// cannot live on the device.
    pub fn new<T: Item>(storage: impl Into<Slice<'a, T>>, desc: TensorDesc) -> Result<Self> {
        let storage = storage.into().erase();
        let needed = items_needed("the tensor's storage", storage, &desc)?;
        if storage.capacity() < needed {
            return Err(Error::Invalid(format!(
                "{desc} needs {needed} items of {}, but its slice has {}",
                storage.dtype(),
                storage.capacity()
            )));
        }
        Ok(Self { storage, desc })
    }

    /// For a `desc` that is known to lie in `storage`, as [`new`](Self::new) would check.
    pub(crate) fn whole(storage: Slice<'a>, desc: TensorDesc) -> Self {
        Self { storage, desc }
    }

    /// The row-major tensor of the storage's type with these sizes.
    pub fn row_major<T: Item>(storage: impl Into<Slice<'a, T>>, sizes: &[usize]) -> Result<Self> {
        let storage = storage.into();
        Self::new(storage, TensorDesc::row_major(storage.dtype(), sizes)?)
    }

    /// Its type, sizes, strides and offset.
    pub fn desc(&self) -> &TensorDesc {
        &self.desc
    }

    /// The whole slice that it lies in.
    pub fn storage(&self) -> Slice<'a> {
        self.storage
    }

    /// The stream on which its work is queued.
    pub fn stream(&self) -> &'a Stream {
        self.storage.stream()
    }

    /// Another tensor in the same storage.
    pub fn with_desc(&self, desc: TensorDesc) -> Result<Self> {
        Self::new(self.storage, desc)
    }

    /// The view that [`TensorDesc::permute`] describes.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        self.with_desc(self.desc.permute(order)?)
    }

    /// The view that [`TensorDesc::narrow`] describes.
    pub fn narrow(&self, dim: usize, start: usize, len: usize) -> Result<Self> {
        self.with_desc(self.desc.narrow(dim, start, len)?)
    }

    /// The view that [`TensorDesc::broadcast`] describes.
    pub fn broadcast(&self, sizes: &[usize]) -> Result<Self> {
        self.with_desc(self.desc.broadcast(sizes)?)
    }

    /// The view that [`TensorDesc::reshape`] describes.
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self> {
        self.with_desc(self.desc.reshape(sizes)?)
    }
}

/// Fails unless `storage`, a call's `operand`, is on `stream` and holds `desc` and no more.
pub(crate) fn require_exact_storage(
    operand: &'static str,
    storage: Slice<'_>,
    stream: &Stream,
    desc: &TensorDesc,
) -> Result<()> {
    storage.require(operand, stream, items_needed(operand, storage, desc)?)
}

/// Fails unless `output` is on `stream`, and has a fixed length of `elements`.
pub(crate) fn require_output(output: Slice<'_>, stream: &Stream, elements: usize) -> Result<()> {
    require_fixed_len("the output", output)?;
    output.require("the output", stream, elements)
}

/// The items that `desc` takes in `storage`, if that can hold such a tensor at all.
fn items_needed(operand: &'static str, storage: Slice<'_>, desc: &TensorDesc) -> Result<usize> {
    let (found, dtype) = (storage.dtype(), desc.dtype());
    if found != dtype {
        let as_bytes = if dtype.bits() <= u8::BITS { DType::U8 } else { dtype };
        found.require(operand, as_bytes)?;
    }
    require_fixed_len(operand, storage)?;
    Ok(desc.allocated_bytes() / found.container_bytes() as usize)
}

fn require_fixed_len(operand: &'static str, storage: Slice<'_>) -> Result<()> {
    if storage.has_device_len() {
        return Err(Error::Invalid(format!(
            "the length of {operand} lives on the device, but a tensor's sizes are fixed; copy the \
             items to a buffer of known length"
        )));
    }
    Ok(())
}
