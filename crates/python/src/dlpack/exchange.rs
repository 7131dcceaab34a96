//! DLPack's table of C functions, which does without Python calls and capsules.

use std::ptr;

use dlpark::ffi::{DLPACK_MAJOR_VERSION, DLPackExchangeAPI, DLTensor};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{Imported, Place};

/// The table of an array type.
#[derive(Clone, Copy)]
pub(crate) struct Exchange(DLPackExchangeAPI);

// SAFETY: only the functions are used, and only with the GIL.
unsafe impl Send for Exchange {}
// SAFETY: as above.
unsafe impl Sync for Exchange {}

impl Exchange {
    /// The table in a `__dlpack_c_exchange_api__`, if it is one of a version that we know.
    pub(crate) fn new(attribute: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = attribute.cast::<PyCapsule>().ok()?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?;
        let table = table.cast::<DLPackExchangeAPI>().as_ptr();
        // SAFETY: a capsule of that name holds a static table, whose version says what follows.
        unsafe { ((*table).header.version.major == DLPACK_MAJOR_VERSION).then(|| Self(*table)) }
    }

    /// What the framework says of `array`. A failure gives `None`, as the usual way then says why.
    ///
    /// # Safety
    ///
    /// `array` must be of the table's type. The result's pointers last until Python code runs.
    unsafe fn describe(&self, array: &Bound<'_, PyAny>) -> Option<DLTensor> {
        let (describe, mut tensor) = (self.0.dltensor_from_py_object_no_sync?, DLTensor::default());
        // SAFETY: the caller vouches for the type, and the GIL is held.
        let status = unsafe { describe(array.as_ptr().cast(), &mut tensor) };
        succeeded(array.py(), status).then_some(tensor)
    }

    /// # Safety
    ///
    /// `array` must be of the table's type, and outlive the result.
    pub(crate) unsafe fn import(&self, array: &Bound<'_, PyAny>) -> Option<PyResult<Imported>> {
        // SAFETY: passed on to the caller.
        unsafe { self.describe(array).map(|tensor| Imported::borrowed(&tensor)) }
    }

    /// # Safety
    ///
    /// `array` must be of the table's type.
    pub(crate) unsafe fn address(&self, array: &Bound<'_, PyAny>) -> Option<u64> {
        // SAFETY: passed on to the caller.
        unsafe { self.describe(array) }.map(|tensor| tensor.data as u64 + tensor.byte_offset)
    }

    pub(crate) fn current_stream(&self, py: Python<'_>, place: Place) -> Option<usize> {
        let (device, mut stream) = (place.to_dlpack(), ptr::null_mut());
        let find = self.0.current_work_stream?;
        // SAFETY: it writes one handle, and the GIL is held.
        let status = unsafe { find(device.device_type, device.device_id, &mut stream) };
        succeeded(py, status).then_some(stream as usize)
    }
}

/// Clears the exception that comes with a failure.
fn succeeded(py: Python<'_>, status: i32) -> bool {
    if status != 0 {
        drop(PyErr::take(py));
    }
    status == 0
}
