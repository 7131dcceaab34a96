//! The calls. Each takes the arguments of its operator in `torch.ops.warpwave`, in that order.

use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyTuple};
use warpwave::tensor::ops::{self, Reduction, SearchSorted, Unique};
use warpwave::tensor::{Allocate, Tensor, TensorView};
use warpwave::{DType, Dyn, Error, Kind, Result, Stream, bf16, f16, prims};

use crate::bridge::Bridge;
use crate::call::run;
use crate::dtypes::DTypeArgument;
use crate::errors::exception;

pub(crate) type Array<'py> = Bound<'py, PyAny>;
pub(crate) type Results = PyResult<Py<PyAny>>;

/// An integer argument. As in PyTorch, a bool is none.
#[derive(Clone, Copy)]
pub(crate) struct Int(isize);

impl FromPyObject<'_, '_> for Int {
    type Error = PyErr;

    fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if number.is_instance_of::<PyBool>() {
            return Err(PyTypeError::new_err("expected an int, but got a bool"));
        }
        number.extract().map(Self).map_err(|error: PyErr| {
            if error.is_instance_of::<PyOverflowError>(number.py()) {
                return PyValueError::new_err(format!("{} does not fit 64 bits", &*number));
            }
            error
        })
    }
}

fn count(name: &str, Int(value): Int) -> PyResult<usize> {
    let refuse = |_| PyRuntimeError::new_err(format!("{name} is {value}, but cannot be negative"));
    value.try_into().map_err(refuse)
}

/// The input of a call that PyTorch refuses bools for.
fn numbers<'a, 'b>(input: &'a TensorView<'b>) -> Result<&'a TensorView<'b>> {
    match input.desc().dtype() {
        found @ DType::Bool => Err(Error::wrong_type("the input", found, "a number")),
        _ => Ok(input),
    }
}

/// The dimensions of a reduction: one, several, or `None` for all.
pub(crate) struct Dims(Vec<isize>);

impl FromPyObject<'_, '_> for Dims {
    type Error = PyErr;

    fn extract(dims: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if dims.is_none() {
            return Ok(Self(Vec::new()));
        }
        let is_one = dims.is_instance_of::<PyInt>()
            || (!dims.is_instance_of::<PyTuple>() && dims.hasattr("__index__")?);
        let dims: Vec<Int> = if is_one { vec![dims.extract()?] } else { dims.extract()? };
        Ok(Self(dims.into_iter().map(|dim| dim.0).collect()))
    }
}

#[pyfunction]
pub(crate) fn sort(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    descending: bool,
    _stable: Option<bool>,
) -> Results {
    run(bridge, &[input], |x, out| ops::sort(&x[0], dim.0, descending, out))
}

#[pyfunction]
pub(crate) fn argsort(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    descending: bool,
    _stable: Option<bool>,
) -> Results {
    run(bridge, &[input], |x, out| ops::argsort(&x[0], dim.0, descending, out))
}

#[pyfunction]
pub(crate) fn topk(
    bridge: &Bridge,
    input: &Array<'_>,
    k: Int,
    dim: Int,
    largest: bool,
    _sorted: bool,
) -> Results {
    let k = count("k", k)?;
    run(bridge, &[input], |x, out| ops::topk(numbers(&x[0])?, k, dim.0, largest, out))
}

#[pyfunction]
pub(crate) fn kthvalue(
    bridge: &Bridge,
    input: &Array<'_>,
    k: Int,
    dim: Int,
    keepdim: bool,
) -> Results {
    let k = count("k", k)?;
    run(bridge, &[input], |x, out| ops::kthvalue(numbers(&x[0])?, k, dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn cumsum(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    dtype: Option<DTypeArgument>,
) -> Results {
    run(bridge, &[input], |x, out| ops::cumsum(&x[0], dim.0, dtype.map(|dtype| dtype.0), out))
}

#[pyfunction]
pub(crate) fn sum(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Dims,
    keepdim: bool,
    dtype: Option<DTypeArgument>,
) -> Results {
    run(bridge, &[input], |x, out| {
        ops::sum(&x[0], &dim.0, keepdim, dtype.map(|dtype| dtype.0), out)
    })
}

#[pyfunction]
pub(crate) fn amin(bridge: &Bridge, input: &Array<'_>, dim: Dims, keepdim: bool) -> Results {
    run(bridge, &[input], |x, out| ops::amin(&x[0], &dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn amax(bridge: &Bridge, input: &Array<'_>, dim: Dims, keepdim: bool) -> Results {
    run(bridge, &[input], |x, out| ops::amax(&x[0], &dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn argmin(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Option<Int>,
    keepdim: bool,
) -> Results {
    run(bridge, &[input], |x, out| ops::argmin(numbers(&x[0])?, dim.map(|dim| dim.0), keepdim, out))
}

#[pyfunction]
pub(crate) fn argmax(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Option<Int>,
    keepdim: bool,
) -> Results {
    run(bridge, &[input], |x, out| ops::argmax(numbers(&x[0])?, dim.map(|dim| dim.0), keepdim, out))
}

#[pyfunction]
pub(crate) fn unique(
    bridge: &Bridge,
    input: &Array<'_>,
    _sorted: bool,
    return_inverse: bool,
    return_counts: bool,
    dim: Option<Int>,
) -> Results {
    let options =
        Unique::new().inverse(return_inverse).counts(return_counts).dim(dim.map(|dim| dim.0));
    run(bridge, &[input], |x, out| ops::unique(&x[0], options, out))
}

#[pyfunction]
pub(crate) fn unique_consecutive(
    bridge: &Bridge,
    input: &Array<'_>,
    return_inverse: bool,
    return_counts: bool,
    dim: Option<Int>,
) -> Results {
    let options =
        Unique::new().inverse(return_inverse).counts(return_counts).dim(dim.map(|dim| dim.0));
    run(bridge, &[input], |x, out| ops::unique_consecutive(&x[0], options, out))
}

#[pyfunction]
pub(crate) fn masked_select<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    mask: &Array<'py>,
) -> Results {
    run(bridge, &[input, mask], |x, out| ops::masked_select(&x[0], &x[1], out))
}

#[pyfunction]
pub(crate) fn nonzero(bridge: &Bridge, input: &Array<'_>) -> Results {
    run(bridge, &[input], |x, out| ops::nonzero(&x[0], out))
}

/// A Python number that is searched for.
#[derive(Clone, Copy)]
enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(if object.is_instance_of::<PyInt>() {
            Some(Self::Int(object.extract()?))
        } else {
            object.cast::<PyFloat>().ok().map(|float| Self::Float(float.value()))
        })
    }

    /// The number in the type in which PyTorch compares it with a sequence of `dtype`.
    #[expect(clippy::cast_possible_truncation, reason = "it rounds and wraps as PyTorch does")]
    fn beside(self, dtype: DType) -> Dyn {
        let float = match (self, dtype.kind()) {
            (Self::Float(value), _) => value,
            (Self::Int(value), Kind::Float) => value as f64,
            (Self::Int(value), Kind::Bool) => return (value as i64).into(),
            (Self::Int(value), _) => return Dyn::from_bits(dtype, value as u64),
        };
        match dtype {
            DType::F16 => f16::from_f64(float).into(),
            DType::BF16 => bf16::from_f64(float).into(),
            DType::F64 => float.into(),
            _ => (float as f32).into(),
        }
    }

    fn to_tensor(self, stream: &Stream, beside: DType) -> Result<Tensor> {
        let value = self.beside(beside);
        let mut tensor = stream.allocate(value.dtype(), &[])?;
        prims::fill(&mut tensor, value)?;
        Ok(tensor)
    }
}

#[pyfunction]
pub(crate) fn searchsorted<'py>(
    bridge: &Bridge,
    sorted_sequence: &Array<'py>,
    input: &Array<'py>,
    out_int32: bool,
    right: bool,
    sorter: Option<&Array<'py>>,
) -> Results {
    let number = Number::of(input)?;
    let arrays = [Some(sorted_sequence), number.is_none().then_some(input), sorter];
    let has_sorter = sorter.is_some();
    run(bridge, &arrays.into_iter().flatten().collect::<Vec<_>>(), |x, out| {
        let options = SearchSorted::new()
            .right(right)
            .out_int32(out_int32)
            .sorter(x.last().filter(|_| has_sorter).cloned());
        let Some(number) = number else { return ops::searchsorted(&x[0], &x[1], options, out) };
        let value = number.to_tensor(out.stream(), x[0].desc().dtype())?;
        ops::searchsorted(&x[0], &value.view(), options, out)
    })
}

#[pyfunction]
pub(crate) fn bincount<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    weights: Option<&Array<'py>>,
    minlength: Int,
) -> Results {
    let minlength = count("minlength", minlength)?;
    let arrays: Vec<_> = std::iter::once(input).chain(weights).collect();
    run(bridge, &arrays, |x, out| ops::bincount(&x[0], x.get(1), minlength, out))
}

#[pyfunction]
pub(crate) fn histc(bridge: &Bridge, input: &Array<'_>, bins: Int, min: f64, max: f64) -> Results {
    let bins = count("bins", bins)?;
    run(bridge, &[input], |x, out| ops::histc(&x[0], bins, min, max, out))
}

#[pyfunction]
pub(crate) fn merge<'py>(bridge: &Bridge, a: &Array<'py>, b: &Array<'py>) -> Results {
    run(bridge, &[a, b], |x, out| ops::merge(&x[0], &x[1], out))
}

#[pyfunction]
pub(crate) fn segmented_sort<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    offsets: &Array<'py>,
    descending: bool,
) -> Results {
    run(bridge, &[input, offsets], |x, out| ops::segmented_sort(&x[0], &x[1], descending, out))
}

#[pyfunction]
pub(crate) fn segment_reduce<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    reduce: &str,
    offsets: &Array<'py>,
    initial: Option<f64>,
) -> Results {
    let reduction: Reduction = reduce.parse().map_err(exception)?;
    run(bridge, &[input, offsets], |x, out| {
        ops::segment_reduce(&x[0], reduction, &x[1], initial, out)
    })
}
