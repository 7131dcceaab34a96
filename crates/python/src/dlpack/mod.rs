//! Arrays in and out through DLPack.

mod exchange;
mod export;
mod import;

use std::fmt;

use dlpark::ffi::{DLDevice, DLDeviceType};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pub(crate) use self::exchange::Exchange;
pub(crate) use self::export::{Exported, retype};
pub(crate) use self::import::{Imported, gather, host_vec, shape};

/// The most dimensions of an array, as in NumPy and in PyTorch's sorts and reductions.
pub(crate) const MOST_DIMS: usize = 64;

/// A value for each dimension, without an allocation for the usual few.
pub(crate) type PerDim<T = usize> = smallvec::SmallVec<[T; 4]>;

/// Where an array lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Host,
    Cuda(i32),
    Rocm(i32),
}

impl Place {
    pub(crate) fn of(DLDevice { device_type, device_id }: DLDevice) -> PyResult<Self> {
        match device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => Ok(Self::Host),
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Ok(Self::Cuda(device_id)),
            DLDeviceType::ROCM => Ok(Self::Rocm(device_id)),
            DLDeviceType(other) => Err(PyRuntimeError::new_err(format!(
                "the array is on a device of DLPack type {other}; move it to the host or to a GPU \
                 of CUDA or ROCm"
            ))),
        }
    }

    /// The GPU's number.
    pub(crate) fn ordinal(self) -> Option<i32> {
        match self {
            Self::Host => None,
            Self::Cuda(ordinal) | Self::Rocm(ordinal) => Some(ordinal),
        }
    }

    fn to_dlpack(self) -> DLDevice {
        let device_type = match self {
            Self::Host => DLDeviceType::CPU,
            Self::Cuda(_) => DLDeviceType::CUDA,
            Self::Rocm(_) => DLDeviceType::ROCM,
        };
        DLDevice { device_type, device_id: self.ordinal().unwrap_or(0) }
    }
}

/// For a GPU, this is the name that opens it.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => write!(formatter, "cpu"),
            Self::Cuda(ordinal) => write!(formatter, "cuda:{ordinal}"),
            Self::Rocm(ordinal) => write!(formatter, "hip:{ordinal}"),
        }
    }
}
