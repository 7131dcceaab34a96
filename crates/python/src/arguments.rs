//! The arguments that are not arrays, read as PyTorch reads them.

use std::ops::Deref;

use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyTuple};
use smallvec::smallvec;
use warpwave::{DType, Dyn, Kind, bf16, f16};

use crate::dlpack::{MOST_DIMS, PerDim};

pub(crate) type Array<'py> = Bound<'py, PyAny>;
pub(crate) type Results = PyResult<Py<PyAny>>;

/// An integer argument. As in PyTorch, a bool is none.
#[derive(Clone, Copy)]
pub(crate) struct Int(pub(crate) isize);

impl FromPyObject<'_, '_> for Int {
    type Error = PyErr;

    fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if number.is_instance_of::<PyBool>() {
            return Err(PyTypeError::new_err("expected an int, but got a bool"));
        }
        number.extract().map(Self).map_err(|error: PyErr| {
            if error.is_instance_of::<PyOverflowError>(number.py()) {
                return PyValueError::new_err("the int does not fit 64 bits");
            }
            error
        })
    }
}

pub(crate) fn count(name: &str, Int(value): Int) -> PyResult<usize> {
    let refuse = |_| PyRuntimeError::new_err(format!("{name} is {value}, but cannot be negative"));
    value.try_into().map_err(refuse)
}

/// An int for each dimension. A longer sequence is refused, whatever length it claims.
fn per_dim(sequence: Borrowed<'_, '_, PyAny>) -> PyResult<PerDim<isize>> {
    let mut numbers = PerDim::new();
    for number in sequence.try_iter()? {
        if numbers.len() == MOST_DIMS {
            let message = format!("at most {MOST_DIMS} dimensions are supported");
            return Err(PyRuntimeError::new_err(message));
        }
        numbers.push(number?.extract::<Int>()?.0);
    }
    Ok(numbers)
}

/// The dimensions of a reduction: one, several, or `None` for all.
pub(crate) struct Dims(pub(crate) PerDim<isize>);

impl FromPyObject<'_, '_> for Dims {
    type Error = PyErr;

    fn extract(dims: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if dims.is_none() {
            PerDim::new()
        } else if dims.is_instance_of::<PyTuple>() || dims.is_instance_of::<PyList>() {
            per_dim(dims)?
        } else {
            smallvec![dims.extract::<Int>()?.0]
        }))
    }
}

/// A tensor's sizes or strides.
pub(crate) struct Sizes(PerDim);

impl FromPyObject<'_, '_> for Sizes {
    type Error = PyErr;

    fn extract(sequence: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let numbers = per_dim(sequence)?;
        if numbers.iter().any(|&number| number < 0) {
            let message = format!("sizes and strides cannot be negative, but are {numbers:?}");
            return Err(PyValueError::new_err(message));
        }
        Ok(Self(numbers.iter().map(|number| number.unsigned_abs()).collect()))
    }
}

impl Deref for Sizes {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

/// A Python number that is searched for.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(if object.is_instance_of::<PyInt>() {
            Some(Self::Int(object.extract()?))
        } else {
            object.cast::<PyFloat>().ok().map(|float| Self::Float(float.value()))
        })
    }

    /// The number in the type in which PyTorch compares it with a sequence of `dtype`.
    #[expect(clippy::cast_possible_truncation, reason = "it rounds and wraps as PyTorch does")]
    pub(crate) fn beside(self, dtype: DType) -> Dyn {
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
}
