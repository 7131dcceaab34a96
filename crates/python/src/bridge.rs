//! What the calls need from one framework.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use warpwave::Error;
use warpwave::tensor::TensorDesc;

use crate::dlpack::{Exchange, Exported, Imported};
use crate::dtypes;
use crate::errors::exception;
use crate::lender::Lender;

/// The methods of a `Framework` in `_frameworks/base.py`, which describes them.
#[pyclass(frozen, module = "warpwave._native")]
pub(crate) struct Bridge {
    array_type: Py<PyType>,
    out_of_memory: Py<PyType>,
    exchange: Option<Exchange>,
    export: Py<PyAny>,
    wrap: Py<PyAny>,
    fence: Py<PyAny>,
    empty_on_host: Option<Py<PyAny>>,
    pub(crate) lender: Option<Lender>,
}

#[pymethods]
impl Bridge {
    #[new]
    fn new(framework: &Bound<'_, PyAny>) -> PyResult<Self> {
        let method = |name| framework.getattr(name).map(Bound::unbind);
        let lender = framework.getattr("lender")?;
        let exchange = Exchange::new(&framework.getattr("exchange_api")?);
        Ok(Self {
            array_type: framework.getattr("array_type")?.extract()?,
            out_of_memory: framework.getattr("out_of_memory")?.extract()?,
            exchange,
            export: method("export")?,
            wrap: method("wrap")?,
            fence: method("fence")?,
            empty_on_host: framework.getattr_opt("empty_on_host")?.map(Bound::unbind),
            lender: (!lender.is_none()).then(|| Lender::new(&lender, exchange)).transpose()?,
        })
    }

    /// The GPUs on which work has been queued on the framework's streams.
    fn gpus(&self) -> Vec<i32> {
        self.lender.as_ref().map_or_else(Vec::new, Lender::gpus)
    }

    /// Raises what finished work on those streams has reported.
    fn check(&self) -> PyResult<()> {
        self.lender.as_ref().map_or(Ok(()), Lender::check)
    }
}

impl Bridge {
    /// # Safety
    ///
    /// `array` must be held for as long as the result is used.
    pub(crate) unsafe fn import(&self, array: &Bound<'_, PyAny>) -> PyResult<Imported> {
        let (py, expected) = (array.py(), self.array_type.bind(array.py()));
        if !array.is_exact_instance(expected) && !array.is_instance(expected)? {
            return Err(PyTypeError::new_err(format!(
                "expected a {} like the first array, but got {}",
                expected.fully_qualified_name()?,
                array.get_type().fully_qualified_name()?
            )));
        }
        // `isinstance` believes what an object says of itself.
        let exchange = self.exchange.as_ref().filter(|_| is_of_type(array, expected));
        // SAFETY: it has the table's type, and the caller holds it.
        let borrowed = exchange.and_then(|exchange| unsafe { exchange.import(array) });
        borrowed.unwrap_or_else(|| Imported::new(&self.export.bind(py).call1((array,))?))
    }

    /// A new, row-major array and its address, if the framework makes arrays that can be written.
    pub(crate) fn empty_on_host(
        &self,
        py: Python<'_>,
        desc: &TensorDesc,
    ) -> PyResult<Option<(Py<PyAny>, u64)>> {
        let Some(empty) = &self.empty_on_host else { return Ok(None) };
        let arguments = (PyTuple::new(py, desc.sizes())?, dtypes::framework_name(desc.dtype()));
        empty.bind(py).call1(arguments)?.extract().map(Some)
    }

    /// The framework's array for a result. `like` is the call's first array, if there is one.
    pub(crate) fn wrap(
        &self,
        py: Python<'_>,
        result: Exported,
        like: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        self.wrap.call1(py, (result, like))
    }

    pub(crate) fn fence(&self, like: &Bound<'_, PyAny>) -> PyResult<()> {
        self.fence.call1(like.py(), (like,)).map(drop)
    }

    /// Like [`exception`], with the framework's own class for running out of memory.
    pub(crate) fn exception(&self, py: Python<'_>, error: Error) -> PyErr {
        if matches!(error, Error::OutOfMemory { .. }) {
            return PyErr::from_type(self.out_of_memory.bind(py).clone(), error.to_string());
        }
        exception(error)
    }
}

fn is_of_type(object: &Bound<'_, PyAny>, kind: &Bound<'_, PyType>) -> bool {
    // SAFETY: both are live objects, and the GIL is held.
    unsafe { pyo3::ffi::PyObject_TypeCheck(object.as_ptr(), kind.as_type_ptr()) != 0 }
}
