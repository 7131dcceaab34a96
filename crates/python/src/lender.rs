//! A framework's GPU streams and memory, on loan.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use warpwave::{Allocator, DType, DevicePtr, Error, MemoryKind, RawStream, Stream};

use crate::devices::Opened;
use crate::dlpack::{Exchange, PerDim, Place};
use crate::dtypes;
use crate::errors::call_back;

/// The functions of a `Lender` in `_frameworks/base.py`, which describes them.
#[derive(FromPyObject)]
struct Functions {
    gpu_count: Py<PyAny>,
    enter: Py<PyAny>,
    leave: Py<PyAny>,
    current_stream: Py<PyAny>,
    dtype: Py<PyAny>,
    empty: Py<PyAny>,
    address: Py<PyAny>,
    allocate: Py<PyAny>,
    free: Py<PyAny>,
}

pub(crate) struct Lender {
    functions: Arc<Functions>,
    exchange: Option<Exchange>,
    gpu_count: PyOnceLock<usize>,
    /// The latest first. It is only locked with the GIL held, and while no Python code can run.
    recent_results: Mutex<VecDeque<RecentResult>>,
    /// By GPU and handle.
    adopted: Mutex<BTreeMap<(i32, usize), &'static Stream>>,
}

/// The arguments that made a result. Calls repeat, and building these costs a third of `empty`.
struct RecentResult {
    dtype: DType,
    sizes: PerDim,
    arguments: Py<PyTuple>,
}

const RECENT_RESULTS: usize = 16;

/// The use of a GPU's current stream. Meanwhile that GPU is the framework's current one.
pub(crate) struct Loan<'a> {
    lender: &'a Lender,
    pub(crate) stream: &'static Stream,
    _entered: Entered<'a>,
}

struct Entered<'a> {
    functions: &'a Functions,
    /// The GPU that was current, if it was another.
    previous: Option<i32>,
}

impl Lender {
    pub(crate) fn new(functions: &Bound<'_, PyAny>, exchange: Option<Exchange>) -> PyResult<Self> {
        Ok(Self {
            functions: Arc::new(functions.extract()?),
            exchange,
            gpu_count: PyOnceLock::new(),
            recent_results: Mutex::default(),
            adopted: Mutex::default(),
        })
    }

    /// `gpu` is the number of `place`.
    pub(crate) fn lend(&self, py: Python<'_>, place: Place, gpu: i32) -> PyResult<Loan<'_>> {
        let functions = &*self.functions;
        let gpus =
            self.gpu_count.get_or_try_init(py, || functions.gpu_count.call0(py)?.extract(py))?;
        let previous: i32 =
            if *gpus == 1 { gpu } else { functions.enter.bind(py).call1((gpu,))?.extract()? };
        let _entered = Entered { functions, previous: (previous != gpu).then_some(previous) };
        let raw = match self.exchange.as_ref().and_then(|table| table.current_stream(py, place)) {
            Some(raw) => raw,
            None => functions.current_stream.bind(py).call1((gpu,))?.extract()?,
        };
        if let Some(&stream) = self.adopted.lock().get(&(gpu, raw)) {
            return Ok(Loan { lender: self, stream, _entered });
        }
        let (device, allocator) = (&Opened::at(py, place)?.device, self.functions.clone());
        // SAFETY: the stream is of this device. The result is never dropped, and only reaches the
        // driver or the allocator during a loan, when both the GPU and the stream are current.
        let adopt = || unsafe { device.adopt_stream(RawStream(raw), Some(allocator)) };
        let mut adopted = self.adopted.lock();
        let stream = *adopted.entry((gpu, raw)).or_insert_with(|| Box::leak(Box::new(adopt())));
        Ok(Loan { lender: self, stream, _entered })
    }

    /// What `empty` takes for a row-major array.
    fn empty_arguments<'py>(
        &self,
        py: Python<'py>,
        dtype: DType,
        sizes: &[usize],
    ) -> PyResult<Bound<'py, PyTuple>> {
        let is_alike = |result: &&RecentResult| result.dtype == dtype && *result.sizes == *sizes;
        if let Some(result) = self.recent_results.lock().iter().find(is_alike) {
            return Ok(result.arguments.bind(py).clone());
        }
        let stride =
            |dim: usize| sizes[dim + 1..].iter().map(|&size| size.max(1)).product::<usize>();
        let strides = PyTuple::new(py, (0..sizes.len()).map(stride))?;
        let kind = self.functions.dtype.call1(py, (dtypes::framework_name(dtype),))?;
        let arguments = (PyTuple::new(py, sizes)?, strides, kind).into_pyobject(py)?;
        let result =
            RecentResult { dtype, sizes: sizes.into(), arguments: arguments.clone().unbind() };
        let mut recent = self.recent_results.lock();
        recent.truncate(RECENT_RESULTS - 1);
        recent.push_front(result);
        Ok(arguments)
    }

    /// The GPUs of the streams that have been lent.
    pub(crate) fn gpus(&self) -> Vec<i32> {
        self.adopted.lock().keys().map(|&(gpu, _)| gpu).collect()
    }

    /// Raises what finished work on those streams has reported.
    pub(crate) fn check(&self) -> PyResult<()> {
        self.adopted.lock().values().try_for_each(|stream| check_earlier_work(stream))
    }
}

impl Loan<'_> {
    /// A new, row-major array and its address. A descriptor must be able to have these sizes.
    pub(crate) fn empty(
        &self,
        py: Python<'_>,
        dtype: DType,
        sizes: &[usize],
    ) -> PyResult<(Py<PyAny>, DevicePtr)> {
        let Lender { functions, exchange, .. } = self.lender;
        let array =
            functions.empty.bind(py).call1(self.lender.empty_arguments(py, dtype, sizes)?)?;
        // SAFETY: the framework has just made it.
        let address = match exchange.as_ref().and_then(|table| unsafe { table.address(&array) }) {
            Some(address) => address,
            None => functions.address.bind(py).call1((&array,))?.extract()?,
        };
        Ok((array.unbind(), DevicePtr(address)))
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            call_in_destructor(&self.functions.leave, previous);
        }
    }
}

fn call_in_destructor(function: &Py<PyAny>, argument: impl for<'py> IntoPyObject<'py>) {
    Python::attach(|py| {
        if let Err(error) = function.call1(py, (argument,)) {
            error.write_unraisable(py, None);
        }
    });
}

/// Raises a fault of work that no call waited for.
pub(crate) fn check_earlier_work(stream: &Stream) -> PyResult<()> {
    stream.take_fault().map_err(|fault| {
        PyRuntimeError::new_err(format!("an earlier warpwave call had bad input: {fault}"))
    })
}

// SAFETY: the frameworks' pools are stream-ordered, and align to 512 bytes.
unsafe impl Allocator for Functions {
    unsafe fn allocate(
        &self,
        kind: MemoryKind,
        bytes: u64,
        stream: RawStream,
    ) -> Result<DevicePtr, Error> {
        if kind != MemoryKind::Device {
            return Err(Error::Invalid(format!("a framework lends no {kind} memory")));
        }
        call_back(|py| self.allocate.bind(py).call1((bytes, stream.0))?.extract().map(DevicePtr))
    }

    unsafe fn free(&self, _: MemoryKind, memory: DevicePtr, _: u64, _: RawStream) {
        call_in_destructor(&self.free, memory.0);
    }
}
