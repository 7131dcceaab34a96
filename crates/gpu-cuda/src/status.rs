//! From the driver's status codes to errors.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::CUresult;
use gpu_core::{Error, Result};

use crate::library;

/// Calls a driver function and turns its status into a `Result`. The driver library must be loaded.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::status::Status::from($crate::library::$function($($argument),*))
            .check(stringify!($function))
    };
}
pub(crate) use call;

/// A `CUresult` as a number, because a driver can be newer than the bindings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status(pub(crate) i32);

impl From<CUresult> for Status {
    fn from(result: CUresult) -> Self {
        Self(result as i32)
    }
}

impl Status {
    const SUCCESS: Self = Self(CUresult::CUDA_SUCCESS as i32);
    pub(crate) const OUT_OF_MEMORY: Self = Self(CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32);
    pub(crate) const DEINITIALIZED: Self = Self(CUresult::CUDA_ERROR_DEINITIALIZED as i32);
    pub(crate) const STUB_LIBRARY: Self = Self(CUresult::CUDA_ERROR_STUB_LIBRARY as i32);
    pub(crate) const NO_DEVICE: Self = Self(CUresult::CUDA_ERROR_NO_DEVICE as i32);
    pub(crate) const NOT_READY: Self = Self(CUresult::CUDA_ERROR_NOT_READY as i32);

    pub(crate) fn check(self, call: &'static str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.error(call, self.description())) }
    }

    /// Whether `error` is a failed call's report of this status.
    pub(crate) fn caused(self, error: &Error) -> bool {
        matches!(error, Error::Driver { code, .. } if *code == self.0)
    }

    fn error(self, call: &'static str, message: String) -> Error {
        if FAULTS.iter().any(|&fault| self == fault.into()) {
            let remedy = "the device cannot be used again until the process restarts";
            return Error::Fault(format!("{message} (CUDA error {}); {remedy}", self.0));
        }
        Error::driver(call, self.0, message)
    }

    #[cold]
    fn description(self) -> String {
        let mut text = ptr::null();
        if let Ok(library) = library::DriverLibrary::get() {
            // SAFETY: It takes any code, and writes a pointer to a static string or null.
            unsafe { (library.error_string)(self.0, &mut text) };
        }
        if text.is_null() {
            return "the driver has no description of it".to_owned();
        }
        // SAFETY: The driver's strings are static and end with a NUL.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
    }
}

/// What a running kernel can cause. Each ruins the context, and every later call reports it too.
const FAULTS: &[CUresult] = &[
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUresult::CUDA_ERROR_INVALID_PC,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
];

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_kernel_that_crashed_is_a_fault(#[values(700, 716, 719)] code: i32) {
        let error = Status(code).error("cuStreamSynchronize", "it crashed".to_owned());
        assert!(matches!(&error, Error::Fault(text) if text.contains("it crashed")), "{error:?}");
    }

    #[rstest]
    fn any_other_failure_keeps_its_call_and_code(#[values(1, 701, 12345)] code: i32) {
        let error = Status(code).error("cuLaunchKernel", "no".to_owned());
        assert_eq!(error, Error::driver("cuLaunchKernel", code, "no"));
        assert!(Status(code).caused(&error));
        assert!(!Status::NOT_READY.caused(&error));
    }
}
