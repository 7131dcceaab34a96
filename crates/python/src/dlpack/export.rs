//! Results for frameworks that lend no memory, and arrays seen as another type.

use std::sync::Arc;

use dlpark::ffi::{DLDataType, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::python::{ExportRequest, ImportedDlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase, OpaqueContext};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use warpwave::tensor::TensorDesc;
use warpwave::{Event, RawStream};

use super::{Imported, Place};
use crate::dtypes::{self, DTypeArgument};
use crate::errors::exception;
use crate::in_flight::Lent;

/// What a capsule says. Sizes and strides count groups of the type's lanes.
struct Layout {
    place: Place,
    address: u64,
    dtype: DLDataType,
    sizes: Vec<usize>,
    strides: Vec<usize>,
    flags: DlpackFlags,
}

impl Layout {
    fn of(place: Place, address: u64, desc: &TensorDesc) -> Self {
        Self {
            place,
            address: if desc.is_empty() { 0 } else { address },
            dtype: dtypes::to_dlpack(desc.dtype()),
            sizes: desc.sizes().to_vec(),
            strides: desc.strides().to_vec(),
            flags: DlpackFlags::empty(),
        }
    }

    /// # Safety
    ///
    /// `owner` must keep the elements allocated.
    unsafe fn manage<M: ManagedTensorBase>(
        &self,
        owner: impl OpaqueContext,
    ) -> PyResult<Managed<M>> {
        let refuse = |error: &dyn ToString| PyBufferError::new_err(error.to_string());
        let metadata = Dynamic::new(&self.sizes[..], &self.strides[..]);
        let mut tensor = metadata.initialize_as::<M>(owner).map_err(|error| refuse(&error))?;
        tensor.set_data(self.address as *mut _).set_device(self.place.to_dlpack());
        tensor.set_dtype(self.dtype).set_flags(self.flags).map_err(|error| refuse(&error))?;
        // SAFETY: every field is set, and the caller vouches for the elements.
        Ok(unsafe { tensor.finish() })
    }
}

enum Memory {
    Host { _bytes: Vec<u8> },
    Device { lent: Lent, written: Arc<Event> },
}

/// A result that any framework can take with its `from_dlpack`.
#[pyclass(frozen, module = "warpwave._native")]
pub(crate) struct Exported {
    layout: Layout,
    memory: Arc<Memory>,
}

impl Exported {
    pub(crate) fn on_host(desc: &TensorDesc, mut bytes: Vec<u8>) -> Self {
        assert!(bytes.len() >= desc.allocated_bytes());
        let layout = Layout::of(Place::Host, bytes.as_mut_ptr() as u64, desc);
        Self { layout, memory: Arc::new(Memory::Host { _bytes: bytes }) }
    }

    /// A tensor whose values are there once `written` is complete.
    pub(crate) fn on_device(place: Place, lent: Lent, written: Arc<Event>) -> Self {
        let view = lent.tensor().view();
        let layout = Layout::of(place, view.storage().address().0, view.desc());
        Self { layout, memory: Arc::new(Memory::Device { lent, written }) }
    }

    /// Makes the consumer's stream, as DLPack numbers it, wait for the values.
    fn hand_over(&self, py: Python<'_>, stream: Option<isize>) -> PyResult<()> {
        let Memory::Device { lent, written } = &*self.memory else { return Ok(()) };
        let raw = match (self.layout.place, stream) {
            (_, Some(-1)) => return Ok(()),
            (_, None) | (Place::Cuda(_), Some(1)) => 0,
            (_, Some(handle)) => usize::try_from(handle)
                .map_err(|_| PyBufferError::new_err(format!("{handle} is not a stream")))?,
        };
        let device = lent.tensor().view().stream().device();
        // SAFETY: the consumer names a stream of this device, and it is only used here.
        py.detach(|| unsafe { device.adopt_stream(RawStream(raw), None) }.wait_for(written))
            .map_err(exception)
    }
}

#[pymethods]
impl Exported {
    fn __dlpack_device__(&self) -> (u32, i32) {
        let device = self.layout.place.to_dlpack();
        (device.device_type.0, device.device_id)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__(
        &self,
        py: Python<'_>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(None, max_version, dl_device, copy)?;
        self.hand_over(py, stream)?;
        request.export_zero_copy(
            py,
            self.layout.place.to_dlpack(),
            self.layout.flags,
            // SAFETY: the layout describes this memory.
            || unsafe { self.layout.manage(self.memory.clone()) },
            // SAFETY: as above.
            || unsafe { self.layout.manage(self.memory.clone()) },
        )
    }
}

/// A capsule for the same bits as `capsule`, with `lanes` of `dtype` as an element. Where the size
/// of an element changes, so does the last dimension.
#[pyfunction]
pub(crate) fn retype(
    capsule: &Bound<'_, PyAny>,
    dtype: DTypeArgument,
    lanes: u16,
) -> PyResult<Py<PyAny>> {
    let (mut source, py) = (Imported::new(capsule)?, capsule.py());
    let owner = source.capsule.take().expect("it came from a capsule");
    let refuse = |problem| {
        PyBufferError::new_err(format!("cannot see {} as {}: {problem}", source.desc, dtype.0))
    };
    if !source.reversed.is_empty() {
        return Err(refuse("it has a negative stride"));
    }
    let mut layout = Layout::of(source.place, source.address, &source.desc);
    layout.dtype = DLDataType { lanes, ..dtypes::to_dlpack(dtype.0) };
    layout.flags = owner.flags() & DlpackFlags::READ_ONLY;
    let old_bits = source.desc.dtype().bits() as usize;
    let new_bits = dtype.0.bits() as usize * usize::from(lanes);
    if old_bits != new_bits {
        layout.regroup(old_bits, new_bits).ok_or_else(|| {
            refuse("its rows must be contiguous, and start and end on whole elements")
        })?;
    }
    // SAFETY: the layout covers the bits of the source, which owns them.
    unsafe {
        match owner {
            ImportedDlpack::Legacy(owner) => {
                layout.manage::<DLManagedTensor>(Box::new(owner))?.into_py_any(py)
            }
            ImportedDlpack::Versioned(owner) => {
                layout.manage::<DLManagedTensorVersioned>(Box::new(owner))?.into_py_any(py)
            }
        }
    }
}

impl Layout {
    /// Counts elements of `new_bits` instead of `old_bits`, if every row holds whole ones.
    fn regroup(&mut self, old_bits: usize, new_bits: usize) -> Option<()> {
        let convert = |count: usize| {
            let bits = count.checked_mul(old_bits)?;
            (bits.checked_rem(new_bits)? == 0).then(|| bits / new_bits)
        };
        let is_empty = self.sizes.contains(&0);
        let (last_size, sizes) = self.sizes.split_last_mut()?;
        let (last_stride, strides) = self.strides.split_last_mut()?;
        if *last_size > 1 && *last_stride != 1 && !is_empty {
            return None;
        }
        (*last_size, *last_stride) = (convert(*last_size)?, 1);
        for (&size, stride) in sizes.iter().zip(strides) {
            // A stride that is never stepped over may be anything.
            *stride = convert(*stride).or((size <= 1 || is_empty).then_some(*last_size))?;
        }
        Some(())
    }
}
