//! Safetensors files, a tensor at a time. Host arrays never travel to a device for this.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use smallvec::smallvec;
use warpwave::DType;
use warpwave::tensor::io::{self, GlobalScale, HostTensor};
use warpwave::tensor::{QuantizedDesc, TensorDesc};

use crate::arguments::{Array, Sizes};
use crate::bridge::Bridge;
use crate::call::{host_array, queue};
use crate::dlpack::{Place, gather};
use crate::errors::{exception, value_error};
use crate::quant::byte_sizes;

fn file_exception(error: io::Error) -> PyErr {
    let message = error.to_string();
    match error {
        // Python picks the subclass, such as FileNotFoundError, by the number.
        io::Error::Io { cause, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, message)),
            None => PyOSError::new_err(message),
        },
        io::Error::Core(error) => exception(error),
        _ => PyValueError::new_err(message),
    }
}

/// One entry of a checkpoint. `kind` is the format of a block-scaled tensor, or else the type.
#[derive(IntoPyObject)]
struct Loaded {
    kind: &'static str,
    shape: Vec<usize>,
    parts: Vec<Py<PyAny>>,
    reciprocal: Option<f32>,
}

#[pyclass(frozen, module = "warpwave._native")]
pub(crate) struct Reader(io::Reader);

#[pymethods]
impl Reader {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Self> {
        py.detach(|| io::Reader::open_shards(paths)).map(Self).map_err(file_exception)
    }

    fn names(&self) -> Vec<&str> {
        self.0.tensors().map(|(name, _)| name).collect()
    }

    /// A tensor as arrays on the host. Packed elements come as bytes.
    fn read(&self, py: Python<'_>, bridge: &Bridge, name: &str) -> PyResult<Loaded> {
        let array = |dtype, sizes: &[usize], bytes: &[u8]| {
            let desc = TensorDesc::row_major(dtype, sizes).map_err(exception)?;
            host_array(py, bridge, &desc, None, |target| {
                target.copy_from_slice(bytes);
                Ok(())
            })
        };
        let tensor = py.detach(|| self.0.read(name)).map_err(file_exception)?;
        let shape = tensor.desc().sizes().to_vec();
        match tensor {
            HostTensor::Plain { desc, data, .. } => {
                let values = match desc.dtype() {
                    dtype if dtype.is_packed() => array(DType::U8, &byte_sizes(&desc), &data),
                    dtype => array(dtype, &shape, &data),
                };
                Ok(Loaded {
                    kind: desc.dtype().name(),
                    shape,
                    parts: vec![values?],
                    reciprocal: None,
                })
            }
            HostTensor::Quantized { desc, data, scales, global_scale, .. } => {
                let mut parts = vec![
                    array(DType::U8, &byte_sizes(desc.data()), &data)?,
                    array(DType::U8, desc.scales().sizes(), &scales)?,
                ];
                if let Some(scale) = global_scale {
                    parts.push(array(DType::F32, &[], &scale.value().to_le_bytes())?);
                }
                let reciprocal = global_scale.map(GlobalScale::reciprocal);
                Ok(Loaded { kind: desc.format().name(), shape, parts, reciprocal })
            }
            other => Err(value_error(format!("{name:?} is a {other:?}, which has no Python form"))),
        }
    }
}

/// An array's bytes on the host, and what they are.
fn fetch(bridge: &Bridge, array: &Array<'_>) -> PyResult<(TensorDesc, Vec<u8>)> {
    // SAFETY: the caller holds the array.
    let (py, input) = (array.py(), unsafe { bridge.import(array) }?);
    if input.place == Place::Host {
        let copy = || input.host_bytes().map(|(desc, bytes)| (desc, bytes.into_owned()));
        return py.detach(copy).map_err(exception);
    }
    let download = queue(bridge, array, &mut smallvec![input], |x, _| {
        Ok((x[0].desc().clone(), x[0].storage().to_bytes()?))
    });
    Ok(download?.1)
}

/// A file that appears only when it is finished.
#[pyclass(module = "warpwave._native")]
pub(crate) struct Writer {
    file: Option<io::Writer>,
    layout: io::Layout,
}

impl Writer {
    fn add(&mut self, py: Python<'_>, name: &str, tensor: &HostTensor) -> PyResult<()> {
        let file = self.file.as_mut().ok_or_else(|| value_error("the file is finished"))?;
        py.detach(|| file.write_as(name, tensor, self.layout)).map_err(file_exception)
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(path: PathBuf, metadata: BTreeMap<String, String>, layout: &str) -> PyResult<Self> {
        let layout = layout.parse().map_err(value_error)?;
        let mut file = io::Writer::create(path).map_err(file_exception)?;
        file.add_metadata(metadata).map_err(file_exception)?;
        Ok(Self { file: Some(file), layout })
    }

    fn write(&mut self, bridge: &Bridge, name: &str, array: &Array<'_>) -> PyResult<()> {
        let (desc, data) = fetch(bridge, array)?;
        self.add(array.py(), name, &HostTensor::plain(desc, data))
    }

    /// `parts` are the data, the scales and any global scale. `reciprocal` is that scale's as a
    /// file had it, since the scale alone does not give its bits.
    fn write_quantized(
        &mut self,
        bridge: &Bound<'_, Bridge>,
        name: &str,
        desc: (String, Sizes),
        parts: Vec<Array<'_>>,
        reciprocal: Option<f32>,
    ) -> PyResult<()> {
        let format = desc.0.parse().map_err(value_error)?;
        let desc = QuantizedDesc::new(format, &desc.1).map_err(exception)?;
        let mut parts = parts.iter().map(|part| {
            let (desc, bytes) = fetch(bridge.get(), part)?;
            if desc.is_row_major() {
                Ok(bytes)
            } else {
                gather(&desc, &[], &bytes).map_err(exception)
            }
        });
        let mut next = || parts.next().transpose();
        let (data, scales) = (next()?.unwrap_or_default(), next()?.unwrap_or_default());
        let global_scale = next()?.and_then(|bytes| bytes.try_into().ok()).map(|bytes| {
            let value = f32::from_le_bytes(bytes);
            let stored = reciprocal.map(GlobalScale::from_reciprocal);
            stored.filter(|stored| stored.value() == value).unwrap_or(GlobalScale::new(value))
        });
        self.add(bridge.py(), name, &HostTensor::quantized(desc, data, scales, global_scale))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.file.take().map_or(Ok(()), io::Writer::finish)).map_err(file_exception)
    }
}
