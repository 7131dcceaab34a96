//! One call: its arrays go in, its work is queued, and its results come out.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::{SmallVec, smallvec};
use warpwave::tensor::{Allocate, Tensor, TensorDesc, TensorView, ops};
use warpwave::{AsSlice, AsSliceMut, DType, Dyn, Result, Slice, SliceMut, Stream};

use crate::bridge::Bridge;
use crate::devices::{Lease, Opened};
use crate::dlpack::{Exported, Imported, Place, host_vec};
use crate::errors::call_back;
use crate::in_flight::{Lent, OwnStream};
use crate::lender::{Loan, check_earlier_work};
use crate::warnings;

/// The arrays of a call. None takes more than three.
pub(crate) type Inputs = SmallVec<[Imported; 3]>;

/// Whose stream and memory a call uses.
enum Route<'a> {
    /// The framework's. Its own ordering keeps everything alive.
    Loan(Loan<'a>),
    /// Ours, with events between that and the framework's.
    Own(&'static OwnStream),
    /// Ours, with copies from the host and back.
    Host(Lease),
}

/// Where a call's work goes, and what makes its results.
pub(crate) struct Call<'a> {
    bridge: &'a Bridge,
    place: Place,
    route: Route<'a>,
}

/// A result that is being written.
pub(crate) enum Output {
    Framework { array: Py<PyAny>, items: SliceMut<'static> },
    Own(Box<Tensor>),
}

/// The results of a call. Python gets `None` for an absent one, and a tuple unless there is one.
pub(crate) struct Outputs(pub(crate) SmallVec<[Option<Output>; 3]>);

/// Runs `work` on `arrays`, without the GIL. The first array is always there.
pub(crate) fn run<'py, R: Into<Outputs>>(
    bridge: &Bridge,
    arrays: &[&Bound<'py, PyAny>],
    work: impl FnOnce(&[TensorView<'_>], &Call<'_>) -> Result<R> + Send,
) -> PyResult<Py<PyAny>> {
    let (like, py) = (arrays[0], arrays[0].py());
    let mut inputs = Inputs::new();
    for array in arrays {
        // SAFETY: the caller holds it. Only our own stream keeps inputs longer, and a framework
        // that works there has no exchange table, so its capsules hold them.
        inputs.push(unsafe { bridge.import(array) }?);
    }
    let (call, Outputs(outputs)) =
        queue(bridge, like, &mut inputs, |x, call| Ok(work(x, call)?.into()))?;
    let mut results = SmallVec::<[_; 3]>::new();
    for output in outputs {
        results.push(output.map(|output| call.deliver(output, like)).transpose()?);
    }
    warnings::issue(py)?;
    if results.len() == 1 {
        results.remove(0).into_py_any(py)
    } else {
        PyTuple::new(py, results)?.into_py_any(py)
    }
}

/// The first half of [`run`], for work with any kind of result.
pub(crate) fn queue<'a, R: Send>(
    bridge: &'a Bridge,
    like: &Bound<'_, PyAny>,
    inputs: &mut Inputs,
    work: impl FnOnce(&[TensorView<'_>], &Call<'_>) -> Result<R> + Send,
) -> PyResult<(Call<'a>, R)> {
    let py = like.py();
    let call = Call::new(bridge, like, inputs)?;
    let outcome = py.detach(|| call.with_views(inputs, |views| work(views, &call)));
    // Work that failed may have been queued in part.
    if let Route::Own(own) = call.route {
        let read = call.record(py)?;
        own.hold(std::mem::take(inputs), read);
    }
    match outcome {
        Ok(result) => Ok((call, result)),
        Err(error) => Err(bridge.exception(py, error)),
    }
}

impl<'a> Call<'a> {
    fn new(bridge: &'a Bridge, like: &Bound<'_, PyAny>, inputs: &[Imported]) -> PyResult<Self> {
        let (py, place) = (like.py(), inputs[0].place);
        if let Some(other) = inputs.iter().find(|input| input.place != place) {
            return Err(PyRuntimeError::new_err(format!(
                "expected all arrays to be on the same device, but found {place} and {}",
                other.place
            )));
        }
        let route = match (place.ordinal(), &bridge.lender) {
            (None, _) => Route::Host(Opened::at(py, place)?.lease_stream()?),
            (Some(gpu), Some(lender)) => Route::Loan(lender.lend(py, place, gpu)?),
            (Some(_), None) => {
                let own = Opened::at(py, place)?.own_stream(py)?;
                own.reclaim(|| bridge.fence(like))?;
                Route::Own(own)
            }
        };
        let call = Self { bridge, place, route };
        check_earlier_work(call.stream())?;
        Ok(call)
    }

    pub(crate) fn stream(&self) -> &'static Stream {
        match &self.route {
            Route::Loan(loan) => loan.stream,
            Route::Own(own) => &own.stream,
            Route::Host(lease) => lease,
        }
    }

    /// Runs `allocate`, which only allocates results. For a framework's it takes the GIL just once.
    pub(crate) fn allocating<R>(&self, allocate: impl FnOnce() -> Result<R>) -> Result<R> {
        match self.route {
            Route::Loan(_) => Python::attach(|_| allocate()),
            _ => allocate(),
        }
    }

    fn record(&self, py: Python<'_>) -> PyResult<Arc<warpwave::Event>> {
        let recorded = py.detach(|| self.stream().record());
        recorded.map(Arc::new).map_err(|error| self.bridge.exception(py, error))
    }

    /// Calls `work` with the inputs as the device sees them.
    fn with_views<R>(
        &self,
        inputs: &[Imported],
        work: impl FnOnce(&[TensorView<'_>]) -> Result<R>,
    ) -> Result<R> {
        let stream = self.stream();
        if self.place == Place::Host {
            let upload = |input: &Imported| {
                let (desc, bytes) = input.host_bytes()?;
                let held = if desc.dtype().is_packed() { DType::U8 } else { desc.dtype() };
                Ok((stream.upload_bytes(held, &bytes)?, desc))
            };
            let copies = inputs.iter().map(upload).collect::<Result<Vec<_>>>()?;
            let views =
                copies.iter().map(|(copy, desc)| TensorView::new(copy.as_slice(), desc.clone()));
            return work(&views.collect::<Result<Vec<_>>>()?);
        }

        let mut views = SmallVec::<[_; 3]>::new();
        for input in inputs {
            // SAFETY: exporting ordered the stream behind each input. A framework that lends it
            // frees them in that order, and on our own `queue` holds them.
            views.push(unsafe { input.view(stream) }?);
        }
        if inputs.iter().all(|input| input.reversed.is_empty()) {
            return work(&views);
        }
        let backwards = inputs.iter().enumerate().filter(|(_, input)| !input.reversed.is_empty());
        let flipped = backwards
            .map(|(at, input)| Ok((at, ops::flip(&views[at], &input.reversed, stream)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut views = views.into_vec();
        for (at, copy) in &flipped {
            views[*at] = copy.view();
        }
        work(&views)
    }

    fn deliver(&self, output: Output, like: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let py = like.py();
        match (output, &self.route) {
            (Output::Framework { array, .. }, _) => Ok(array),
            (Output::Own(tensor), Route::Own(own)) => {
                let exported =
                    Exported::on_device(self.place, Lent::new(*tensor, own), self.record(py)?);
                self.bridge.wrap(py, exported, Some(like))
            }
            (Output::Own(tensor), _) => {
                host_array(py, self.bridge, tensor.desc(), Some(like), |bytes| {
                    let address = tensor.as_slice().address();
                    // SAFETY: these are the tensor's bytes, and the copy waits for them.
                    unsafe {
                        Slice::<u8>::from_raw(self.stream(), DType::U8, address, bytes.len())
                    }?
                    .download(bytes)
                })
            }
        }
    }
}

/// A new array on the host, row-major like `desc`, whose bytes `fill` writes without the GIL.
pub(crate) fn host_array(
    py: Python<'_>,
    bridge: &Bridge,
    desc: &TensorDesc,
    like: Option<&Bound<'_, PyAny>>,
    fill: impl FnOnce(&mut [u8]) -> Result<()> + Send,
) -> PyResult<Py<PyAny>> {
    let len = desc.allocated_bytes();
    let fill =
        |bytes: &mut [u8]| py.detach(|| fill(bytes)).map_err(|error| bridge.exception(py, error));
    let Some((array, address)) = bridge.empty_on_host(py, desc)? else {
        let mut bytes = host_vec(len).map_err(|error| bridge.exception(py, error))?;
        bytes.resize(len, 0);
        fill(&mut bytes)?;
        return bridge.wrap(py, Exported::on_host(desc, bytes), like);
    };
    fill(match len {
        0 => &mut [],
        // SAFETY: the array has that many bytes, and nothing else knows it yet.
        _ => unsafe { std::slice::from_raw_parts_mut(address as *mut u8, len) },
    })?;
    Ok(array)
}

impl Allocate for Call<'_> {
    type Tensor = Output;

    fn allocate(&self, dtype: DType, sizes: &[usize]) -> Result<Output> {
        let Route::Loan(loan) = &self.route else {
            return self
                .stream()
                .allocate(dtype, sizes)
                .map(|tensor| Output::Own(Box::new(tensor)));
        };
        let (array, address) = call_back(|py| loan.empty(py, dtype, sizes))?;
        // SAFETY: the array is new, this large, and freed in the order of the stream.
        let items =
            unsafe { SliceMut::from_raw(loan.stream, dtype, address, sizes.iter().product()) }?;
        Ok(Output::Framework { array, items })
    }
}

impl AsSlice<Dyn> for Output {
    fn as_slice(&self) -> Slice<'_> {
        match self {
            Self::Framework { items, .. } => items.as_slice(),
            Self::Own(tensor) => Tensor::as_slice(tensor),
        }
    }
}

impl AsSliceMut<Dyn> for Output {
    fn as_slice_mut(&mut self) -> SliceMut<'_> {
        match self {
            Self::Framework { items, .. } => items.as_slice_mut(),
            Self::Own(tensor) => Tensor::as_slice_mut(tensor),
        }
    }
}

impl From<Output> for Outputs {
    fn from(only: Output) -> Self {
        Self(smallvec![Some(only)])
    }
}

impl From<(Output, Output)> for Outputs {
    fn from((values, indices): (Output, Output)) -> Self {
        Self(smallvec![Some(values), Some(indices)])
    }
}

impl From<ops::Uniques<Output>> for Outputs {
    fn from(found: ops::Uniques<Output>) -> Self {
        Self(smallvec![Some(found.values), found.inverse, found.counts])
    }
}
