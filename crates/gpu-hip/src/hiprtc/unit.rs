//! One compilation.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use gpu_core::{Error, Program, Result};

use super::{Functions, HipRtcLibrary, ProgramHandle};
use crate::status::description;

const SUCCESS: c_int = 0;
/// `HIPRTC_ERROR_COMPILATION`.
const MISTAKE: c_int = 6;

/// A program inside hipRTC.
pub(crate) struct Unit<'a> {
    hiprtc: &'a Functions,
    name: &'a str,
    handle: ProgramHandle,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(library: &'a HipRtcLibrary, program: &'a Program) -> Result<Self> {
        let mut unit = Self { hiprtc: &library.functions, name: &program.name, handle: null_mut() };
        let (source, file) = (unit.c_string(&program.text)?, c"program.hip");
        let create = unit.hiprtc.hiprtcCreateProgram;
        // SAFETY: hipRTC copies both strings, reads no header and writes one handle.
        let code =
            unsafe { create(&mut unit.handle, source.as_ptr(), file.as_ptr(), 0, null(), null()) };
        unit.check("hiprtcCreateProgram", code).map(|()| unit)
    }

    /// Compiles the program to a code object.
    pub(crate) fn compile(self, options: &[String]) -> Result<Vec<u8>> {
        let options = options.iter().map(|option| self.c_string(option));
        let options = options.collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let count = pointers.len().try_into().unwrap_or(c_int::MAX);
        // SAFETY: The handle is live, and the strings outlive the call.
        let code =
            unsafe { (self.hiprtc.hiprtcCompileProgram)(self.handle, count, pointers.as_ptr()) };
        self.check("hiprtcCompileProgram", code)?;
        let (code, image) = self.output(self.hiprtc.hiprtcGetCodeSize, self.hiprtc.hiprtcGetCode);
        self.check("hiprtcGetCode", code).map(|()| image)
    }

    /// The status of reading one of the program's outputs, and its bytes.
    fn output(
        &self,
        get_size: unsafe extern "C" fn(ProgramHandle, *mut usize) -> c_int,
        get: unsafe extern "C" fn(ProgramHandle, *mut c_char) -> c_int,
    ) -> (c_int, Vec<u8>) {
        let mut size = 0;
        // SAFETY: The handle is live, and the call writes one size.
        let code = unsafe { get_size(self.handle, &mut size) };
        if code != SUCCESS || size == 0 {
            return (code, Vec::new());
        }
        // The size of a log leaves out the NUL, so there is room for one.
        let mut bytes = vec![0u8; size + 1];
        // SAFETY: The handle is live, and the buffer has the size that hipRTC asked for.
        let code = unsafe { get(self.handle, bytes.as_mut_ptr().cast()) };
        bytes.truncate(size);
        (code, bytes)
    }

    fn c_string(&self, text: &str) -> Result<CString> {
        CString::new(text).map_err(|_| self.mistake("the source holds a NUL byte; remove it"))
    }

    fn check(&self, call: &'static str, code: c_int) -> Result<()> {
        let hiprtc = self.hiprtc;
        match code {
            SUCCESS => Ok(()),
            MISTAKE if !self.handle.is_null() => {
                let (_, log) =
                    self.output(hiprtc.hiprtcGetProgramLogSize, hiprtc.hiprtcGetProgramLog);
                Err(self.mistake(String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])))
            }
            _ => {
                // SAFETY: It returns a static string or null, for any code.
                let message = unsafe { description((hiprtc.hiprtcGetErrorString)(code)) };
                Err(Error::driver(call, code, message))
            }
        }
    }

    fn mistake(&self, log: &str) -> Error {
        Error::compile(self.name, log)
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: The handle is live, and is not used again.
            unsafe { (self.hiprtc.hiprtcDestroyProgram)(&mut self.handle) };
        }
    }
}
