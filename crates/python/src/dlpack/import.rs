//! A framework's array, held through its DLPack capsule.

use std::borrow::Cow;

use dlpark::DlpackFlags;
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use warpwave::tensor::{TensorDesc, TensorView};
use warpwave::{DevicePtr, Dyn, Error, MemoryKind, Result, Slice, Stream};

use super::Place;
use crate::dtypes;
use crate::errors::exception;

/// An array that stays allocated for as long as this lives. It is only ever read.
pub(crate) struct Imported {
    pub(super) capsule: ImportedDlpack,
    pub(crate) place: Place,
    /// The lowest address of any element.
    pub(super) address: u64,
    /// The elements as seen from there, with every stride made positive.
    pub(crate) desc: TensorDesc,
    /// The dimensions whose strides were negative.
    pub(crate) reversed: Vec<isize>,
}

fn refuse(problem: impl std::fmt::Display) -> PyErr {
    PyBufferError::new_err(format!("cannot use the array: {problem}"))
}

impl Imported {
    /// Consumes a versioned or a legacy capsule.
    pub(crate) fn new(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = capsule.validate().map_err(refuse)?;
        let place = Place::of(tensor.device())?;
        let dtype = dtypes::from_dlpack(tensor.dtype())?;
        if dtype.is_packed() && capsule.flags().contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED) {
            return Err(refuse(format!("each {dtype} is padded to a byte; pack them")));
        }

        let magnitude = |number: i64| usize::try_from(number.unsigned_abs()).unwrap_or(usize::MAX);
        let mut sizes: Vec<_> = tensor.shape().iter().map(|&size| magnitude(size)).collect();
        // CuPy divides a stride in bytes as if it were unsigned, which loses the sign.
        let item_bytes = if dtype.is_packed() { 1 } else { i64::from(dtype.container_bytes()) };
        let given_strides = tensor.strides_or_compact().map_err(refuse)?;
        let stride = |dim: usize| given_strides[dim].wrapping_mul(item_bytes) / item_bytes;
        let mut strides: Vec<_> = (0..sizes.len()).map(|dim| magnitude(stride(dim))).collect();
        let is_reversed = |&dim: &usize| stride(dim) < 0 && sizes[dim] > 1;
        let reversed: Vec<_> = (0..sizes.len()).filter(is_reversed).collect();
        let lanes = usize::from(tensor.dtype().lanes);
        if lanes > 1 {
            spread_lanes(&mut sizes, &mut strides, lanes)?;
        }
        let desc = TensorDesc::strided(dtype, &sizes, &strides, 0).map_err(exception)?;

        let mut address = (tensor.data_ptr() as u64).wrapping_add(tensor.byte_offset());
        let reversed = if desc.is_empty() { Vec::new() } else { reversed };
        if dtype.is_packed() && !reversed.is_empty() {
            return Err(refuse(format!("it is {dtype} with a negative stride; make a copy")));
        }
        for &dim in &reversed {
            let bytes = (sizes[dim] - 1) * strides[dim] * dtype.container_bytes() as usize;
            address = address.wrapping_sub(bytes as u64);
        }
        if tensor.data_ptr().is_null() && !desc.is_empty() {
            return Err(refuse("it has no memory"));
        }
        let reversed = reversed.into_iter().map(usize::cast_signed).collect();
        Ok(Self { capsule, place, address, desc, reversed })
    }

    /// The array on a GPU, with its [`reversed`](Self::reversed) dimensions still backwards.
    ///
    /// # Safety
    ///
    /// `stream` must be of that GPU and ordered behind the array's producer, and the array must
    /// stay allocated for the work that is queued on the view.
    pub(crate) unsafe fn view<'a>(&self, stream: &'a Stream) -> Result<TensorView<'a>> {
        let dtype = self.desc.dtype();
        let held = if dtype.is_packed() { warpwave::DType::U8 } else { dtype };
        let len = self.desc.allocated_bytes() / held.container_bytes() as usize;
        // SAFETY: the producer vouches for the range, and the caller for the rest.
        let storage = unsafe { Slice::<Dyn>::from_raw(stream, held, DevicePtr(self.address), len) };
        TensorView::new(storage?, self.desc.clone())
    }

    /// The bytes of an array on the host, and what they are. No dimension is left reversed.
    pub(crate) fn host_bytes(&self) -> Result<(TensorDesc, Cow<'_, [u8]>)> {
        assert_eq!(self.place, Place::Host);
        let desc = &self.desc;
        if desc.is_empty() {
            return Ok((desc.clone(), Cow::Borrowed(&[])));
        }
        // A column of a large matrix should not bring the matrix along.
        let is_sparse = desc.span() / 2 > desc.elements() && !desc.dtype().is_packed();
        // SAFETY: the producer vouches for the range for as long as the capsule is held.
        let span = unsafe {
            std::slice::from_raw_parts(self.address as *const u8, desc.allocated_bytes())
        };
        if !is_sparse && self.reversed.is_empty() {
            return Ok((desc.clone(), Cow::Borrowed(span)));
        }
        let dense = TensorDesc::row_major(desc.dtype(), desc.sizes())?;
        Ok((dense, Cow::Owned(gather(desc, &self.reversed, span)?)))
    }
}

/// The sizes in a capsule, which this consumes.
#[pyfunction]
pub(crate) fn shape(capsule: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
    Ok(Imported::new(capsule)?.desc.sizes().to_vec())
}

/// The elements of `desc`, which are not packed, in row-major order with `reversed` dimensions.
pub(crate) fn gather(desc: &TensorDesc, reversed: &[isize], span: &[u8]) -> Result<Vec<u8>> {
    fn append(bytes: &mut Vec<u8>, desc: &TensorDesc, reversed: &[isize], span: &[u8], dim: usize) {
        let item_bytes = desc.dtype().container_bytes() as usize;
        let Some(&size) = desc.sizes().get(dim) else {
            return bytes.extend_from_slice(&span[..item_bytes]);
        };
        let is_reversed = reversed.contains(&dim.cast_signed());
        for step in 0..size {
            let index = if is_reversed { size - 1 - step } else { step };
            let inner = &span[index * desc.strides()[dim] * item_bytes..];
            append(bytes, desc, reversed, inner, dim + 1);
        }
    }
    let mut bytes = host_vec(TensorDesc::row_major(desc.dtype(), desc.sizes())?.allocated_bytes())?;
    append(&mut bytes, desc, reversed, span, 0);
    Ok(bytes)
}

/// An empty vector with room for `bytes`. Running out of memory is an error, not an abort.
pub(crate) fn host_vec(bytes: usize) -> Result<Vec<u8>> {
    let mut vec = Vec::new();
    vec.try_reserve_exact(bytes).map_err(|_| {
        Error::out_of_memory(
            MemoryKind::Pinned,
            bytes as u64,
            "the host has no room for a copy of the array",
        )
    })?;
    Ok(vec)
}

/// Counts single elements where the producer counted groups of `lanes` along the last dimension.
fn spread_lanes(sizes: &mut Vec<usize>, strides: &mut Vec<usize>, lanes: usize) -> PyResult<()> {
    let (size, stride) = (sizes.pop().unwrap_or(1), strides.pop().unwrap_or(1));
    if size > 1 && stride != 1 {
        return Err(refuse("its pairs of float4 are not adjacent; make it contiguous"));
    }
    strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(lanes));
    sizes.push(size.saturating_mul(lanes));
    strides.push(1);
    Ok(())
}
