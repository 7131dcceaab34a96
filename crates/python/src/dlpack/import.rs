//! A framework's array, as DLPack describes it.

use std::borrow::Cow;

use dlpark::DlpackFlags;
use dlpark::TensorRef;
use dlpark::ffi::DLTensor;
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyRuntimeError};
use pyo3::prelude::*;
use warpwave::tensor::{TensorDesc, TensorView};
use warpwave::{DevicePtr, Dyn, Error, MemoryKind, Result, Slice, Stream};

use super::{MOST_DIMS, PerDim, Place};
use crate::dtypes;
use crate::errors::exception;

/// No host or GPU has wider addresses.
const ADDRESS_BOUND: u64 = 1 << 57;

/// An array that stays allocated for as long as this lives. It is only ever read.
pub(crate) struct Imported {
    /// What keeps it so, unless the caller holds the array itself.
    pub(super) capsule: Option<ImportedDlpack>,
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
        let array = Self::of(capsule.validate().map_err(refuse)?)?;
        let dtype = array.desc.dtype();
        if dtype.is_packed() && capsule.flags().contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED) {
            return Err(refuse(format!("each {dtype} is padded to a byte; pack them")));
        }
        Ok(Self { capsule: Some(capsule), ..array })
    }

    /// # Safety
    ///
    /// The sizes and strides must be readable, and the elements must outlive the result.
    pub(super) unsafe fn borrowed(tensor: &DLTensor) -> PyResult<Self> {
        // SAFETY: passed on to the caller.
        Self::of(unsafe { TensorRef::from_raw(tensor) }.map_err(refuse)?)
    }

    fn of(tensor: TensorRef<'_>) -> PyResult<Self> {
        let place = Place::of(tensor.device())?;
        let dtype = dtypes::from_dlpack(tensor.dtype())?;
        if tensor.ndim() > MOST_DIMS {
            return Err(PyRuntimeError::new_err(format!(
                "the array has {} dimensions, but at most {MOST_DIMS} are supported",
                tensor.ndim()
            )));
        }

        let magnitude = |number: i64| usize::try_from(number.unsigned_abs()).unwrap_or(usize::MAX);
        let mut sizes: PerDim = tensor.shape().iter().map(|&size| magnitude(size)).collect();
        // CuPy divides a stride in bytes as if it were unsigned, which loses the sign.
        let lost_bits = if dtype.is_packed() { 0 } else { dtype.container_bytes().ilog2() };
        let given_strides = tensor.strides_or_compact().map_err(refuse)?;
        let stride = |dim: usize| given_strides[dim] << lost_bits >> lost_bits;
        let mut strides: PerDim = (0..sizes.len()).map(|dim| magnitude(stride(dim))).collect();
        let is_reversed = |&dim: &usize| stride(dim) < 0 && sizes[dim] > 1;
        let reversed: Vec<_> = (0..sizes.len()).filter(is_reversed).collect();
        let lanes = usize::from(tensor.dtype().lanes);
        if lanes > 1 {
            spread_lanes(&mut sizes, &mut strides, lanes)?;
        }
        let desc = TensorDesc::strided(dtype, &sizes, &strides, 0).map_err(exception)?;

        let reversed = if desc.is_empty() { Vec::new() } else { reversed };
        if dtype.is_packed() && !reversed.is_empty() {
            return Err(refuse(format!("it is {dtype} with a negative stride; make a copy")));
        }
        let steps_back: usize = reversed.iter().map(|&dim| (sizes[dim] - 1) * strides[dim]).sum();
        let address = lowest_address(&tensor, &desc, steps_back)?;
        let reversed = reversed.into_iter().map(usize::cast_signed).collect();
        Ok(Self { capsule: None, place, address, desc, reversed })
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
        // SAFETY: the producer vouches for the range for as long as the array is held.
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

/// The address `steps_back` elements before the first one, if memory can hold the array there.
fn lowest_address(tensor: &TensorRef<'_>, desc: &TensorDesc, steps_back: usize) -> PyResult<u64> {
    if desc.is_empty() {
        return Ok(0);
    }
    let (data, item_bytes) = (tensor.data_ptr() as u64, desc.dtype().container_bytes());
    let lowest = (data.checked_add(tensor.byte_offset()))
        .and_then(|first| first.checked_sub(steps_back as u64 * u64::from(item_bytes)));
    let end = |lowest: u64| lowest.saturating_add(desc.allocated_bytes() as u64);
    match lowest {
        _ if data == 0 => Err(refuse("it has no memory")),
        Some(lowest) if lowest > 0 && end(lowest) <= ADDRESS_BOUND => Ok(lowest),
        _ => Err(refuse("its offset, sizes and strides lead out of the address space")),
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
fn spread_lanes(sizes: &mut PerDim, strides: &mut PerDim, lanes: usize) -> PyResult<()> {
    let (size, stride) = (sizes.pop().unwrap_or(1), strides.pop().unwrap_or(1));
    if size > 1 && stride != 1 {
        return Err(refuse("its pairs of float4 are not adjacent; make it contiguous"));
    }
    strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(lanes));
    sizes.push(size.saturating_mul(lanes));
    strides.push(1);
    Ok(())
}
