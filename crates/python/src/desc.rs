//! What `TensorDesc` knows of a tensor.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpwave::tensor::TensorDesc;

use crate::arguments::Sizes;
use crate::dtypes;
use crate::errors::value_error;

/// The attributes of the Python class, as a dict.
#[derive(IntoPyObject)]
pub(crate) struct Described<'py> {
    dtype: &'static str,
    shape: Bound<'py, PyTuple>,
    strides: Bound<'py, PyTuple>,
    nbytes: usize,
    element_bytes: f64,
}

#[pyfunction]
pub(crate) fn describe<'py>(
    py: Python<'py>,
    dtype: &str,
    shape: Sizes,
    strides: Option<Sizes>,
) -> PyResult<Described<'py>> {
    let dtype = dtypes::parse(dtype).map_err(value_error)?;
    let desc = match strides {
        None => TensorDesc::row_major(dtype, &shape),
        Some(strides) => TensorDesc::strided(dtype, &shape, &strides, 0),
    };
    let desc = desc.map_err(value_error)?;
    Ok(Described {
        dtype: dtype.name(),
        shape: PyTuple::new(py, desc.sizes())?,
        strides: PyTuple::new(py, desc.strides())?,
        nbytes: desc.allocated_bytes(),
        element_bytes: dtype.element_bytes(),
    })
}
