//! One compilation.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use cudarc::nvrtc::sys::{nvrtcProgram, nvrtcResult};
use gpu_core::{Error, Program, Result};

use super::signals::spend_first_compilation;
use super::{NvrtcLibrary, how_to_install, missing_nvrtc};

const SUCCESS: c_int = nvrtcResult::NVRTC_SUCCESS as c_int;
const MISTAKE: c_int = nvrtcResult::NVRTC_ERROR_COMPILATION as c_int;
const NO_BUILTINS: c_int = nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE as c_int;

/// A program inside NVRTC.
pub(crate) struct Unit<'a> {
    library: &'a NvrtcLibrary,
    name: &'a str,
    handle: nvrtcProgram,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(library: &'a NvrtcLibrary, program: &'a Program) -> Result<Self> {
        let mut unit = Self { library, name: &program.name, handle: ptr::null_mut() };
        let source = unit.c_string(&program.text)?;
        let (file, none) = (c"program.cu".as_ptr(), ptr::null());
        // SAFETY: NVRTC copies both strings, reads no header and writes one handle.
        let status = unsafe {
            (library.functions.create)(&mut unit.handle, source.as_ptr(), file, 0, none, none)
        };
        unit.check("nvrtcCreateProgram", status)?;
        Ok(unit)
    }

    /// Compiles the program with the template instance `entry`, and returns that one's symbol.
    pub(crate) fn compile(&mut self, entry: &CStr, options: &[String]) -> Result<String> {
        let options: Vec<_> =
            options.iter().map(|option| self.c_string(option)).collect::<Result<_>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let count = options.len().try_into().unwrap_or(c_int::MAX);
        let (nvrtc, entry, mut symbol) = (&self.library.functions, entry.as_ptr(), ptr::null());
        // SAFETY: The options are strings that outlive the call.
        self.library
            .first_compilation
            .call_once(|| unsafe { spend_first_compilation(nvrtc, &options) });
        // SAFETY: The strings outlive the calls, and the symbol lives as long as the handle.
        unsafe {
            self.check("nvrtcAddNameExpression", (nvrtc.add_name)(self.handle, entry))?;
            let status = (nvrtc.compile)(self.handle, count, options.as_ptr());
            self.check("nvrtcCompileProgram", status)?;
            let status = (nvrtc.lowered_name)(self.handle, entry, &mut symbol);
            self.check("nvrtcGetLoweredName", status)?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }

    /// The machine code of a compiled program.
    pub(crate) fn cubin(&self) -> Result<Vec<u8>> {
        let nvrtc = &self.library.functions;
        self.output(nvrtc.cubin_size, nvrtc.cubin).map_err(|code| self.error("nvrtcGetCUBIN", code))
    }

    fn log(&self) -> String {
        let nvrtc = &self.library.functions;
        let log = self.output(nvrtc.log_size, nvrtc.log).unwrap_or_default();
        String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned()
    }

    fn output(
        &self,
        get_size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> c_int,
        get: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>, c_int> {
        let succeeded = |status| if status == SUCCESS { Ok(()) } else { Err(status) };
        let mut size = 0;
        // SAFETY: `get` writes as many bytes as `get_size` says. Both refuse a null handle.
        unsafe {
            succeeded(get_size(self.handle, &mut size))?;
            let mut bytes = vec![0u8; size];
            succeeded(get(self.handle, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }

    fn c_string(&self, text: &str) -> Result<CString> {
        CString::new(text)
            .map_err(|_| self.mistake("the source holds a NUL byte; remove it".to_owned()))
    }

    fn check(&self, call: &'static str, code: c_int) -> Result<()> {
        if code == SUCCESS { Ok(()) } else { Err(self.error(call, code)) }
    }

    fn error(&self, call: &'static str, code: c_int) -> Error {
        match code {
            MISTAKE => self.mistake(self.log()),
            NO_BUILTINS => missing_nvrtc(self.log(), how_to_install(self.library.version.major)),
            _ => {
                // SAFETY: It returns a static string for any code.
                let name = unsafe { CStr::from_ptr((self.library.functions.error_string)(code)) };
                let message = format!("{} {}", name.to_string_lossy(), self.log());
                Error::driver(call, code, message.trim_end())
            }
        }
    }

    fn mistake(&self, log: String) -> Error {
        Error::compile(self.name, log)
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: The handle is live, and nothing that points into it is left.
            unsafe { (self.library.functions.destroy)(&mut self.handle) };
        }
    }
}
