//! From the runtime's status codes to errors.

use std::ffi::{CStr, c_char, c_int};

use gpu_core::{Error, Result};
use hip_runtime_sys::hipError_t;

use crate::library::RuntimeLibrary;

/// Calls a function of the runtime and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::library::RuntimeLibrary::get().and_then(|library| {
            $crate::status::Status((library.$function)($($argument),*))
                .check(library, stringify!($function))
        })
    };
}
pub(crate) use call;

/// What a running kernel can cause, where ROCm does not end the process for it.
const FAULTS: [hipError_t; 4] = [
    hipError_t::hipErrorIllegalAddress,
    hipError_t::hipErrorLaunchTimeOut,
    hipError_t::hipErrorAssert,
    hipError_t::hipErrorLaunchFailure,
];

/// A `hipError_t` as a number, because the runtime is newer than the bindings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status(pub(crate) c_int);

impl Status {
    const SUCCESS: Self = Self::of(hipError_t::hipSuccess);
    pub(crate) const OUT_OF_MEMORY: Self = Self::of(hipError_t::hipErrorOutOfMemory);
    pub(crate) const DEINITIALIZED: Self = Self::of(hipError_t::hipErrorDeinitialized);
    pub(crate) const NO_DEVICE: Self = Self::of(hipError_t::hipErrorNoDevice);
    pub(crate) const INVALID_DEVICE: Self = Self::of(hipError_t::hipErrorInvalidDevice);
    pub(crate) const NOT_READY: Self = Self::of(hipError_t::hipErrorNotReady);

    const fn of(known: hipError_t) -> Self {
        Self(known as c_int)
    }

    pub(crate) fn check(self, library: &RuntimeLibrary, call: &'static str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.error(library, call)) }
    }

    /// Whether `error` is a failed call's report of this status.
    pub(crate) fn caused(self, error: &Error) -> bool {
        matches!(error, Error::Driver { code, .. } if *code == self.0)
    }

    #[cold]
    fn error(self, library: &RuntimeLibrary, call: &'static str) -> Error {
        // SAFETY: Neither has a precondition, and the second returns a static string or null.
        let message = unsafe {
            // HIP keeps the failure for the thread, where a framework would take it for its own.
            (library.hipGetLastError)();
            description((library.hipGetErrorString)(self.0))
        };
        if FAULTS.map(Self::of).contains(&self) {
            let remedy = "the device cannot be used again until the process restarts";
            return Error::Fault(format!("{message} (HIP error {}); {remedy}", self.0));
        }
        Error::driver(call, self.0, message)
    }
}

/// Copies ROCm's description of a code. `text` must be null or a C string.
pub(crate) unsafe fn description(text: *const c_char) -> String {
    if text.is_null() {
        return "ROCm has no description of it".to_owned();
    }
    // SAFETY: The caller passes a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
