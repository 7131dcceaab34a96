//! What calls return, and the failures that a test can plant.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;

use gpu_core::Error;
use hip_runtime_sys::hipError_t::{self, *};

thread_local! {
    static LAST_ERROR: Cell<c_int> = const { Cell::new(0) };
    static PLANTED: RefCell<Option<(String, c_int)>> = const { RefCell::new(None) };
}

pub(crate) struct Refusal(hipError_t);

pub(crate) type Outcome<T = ()> = Result<T, Refusal>;

impl From<hipError_t> for Refusal {
    fn from(code: hipError_t) -> Self {
        Self(code)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } => hipErrorOutOfMemory.into(),
            Error::Capturing { .. } => hipErrorStreamCaptureUnsupported.into(),
            Error::Fault(_) => explained(hipErrorLaunchFailure, error),
            _ => explained(hipErrorInvalidValue, error),
        }
    }
}

/// Refuses what would be undefined behaviour in HIP.
pub(crate) fn undefined(what: &str) -> Refusal {
    explained(hipErrorUnknown, what)
}

fn explained(code: hipError_t, cause: impl Display) -> Refusal {
    eprintln!("hip-double: {cause}");
    Refusal(code)
}

pub(crate) fn require(condition: bool, otherwise: hipError_t) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}

/// Runs the body of the function `name`, and keeps a failure as the thread's last error.
pub(crate) fn answer(name: &str, body: impl FnOnce() -> Outcome) -> c_int {
    let code = match PLANTED.with_borrow_mut(|planted| planted.take_if(|(call, _)| call == name)) {
        Some((_, code)) => code,
        None => body().map_or_else(|Refusal(code)| code as c_int, |()| 0),
    };
    if code != 0 && code != hipErrorNotReady as c_int {
        LAST_ERROR.set(code);
    }
    code
}

/// Makes this thread's next call of the runtime's function `name` return any `code`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hip_double_fail_next(name: *const c_char, code: c_int) {
    // SAFETY: The caller passes a C string.
    PLANTED.set(Some((unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned(), code)));
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipGetLastError() -> c_int {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(code: c_int) -> *const c_char {
    let is_known = (0..=hipErrorTbd as c_int).contains(&code);
    if is_known { c"refused by hip-double" } else { c"unknown error" }.as_ptr()
}
