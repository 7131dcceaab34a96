//! hipRTC, and the part of its Code Object Manager that knows the architectures.

use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::LazyLock;

use gpu_core::Result;
use gpu_emu::{HostCompiler, SCHEDULER_HEADER};

use crate::module::code_object;

const SUCCESS: c_int = 0;
const INVALID_OPTION: c_int = 5;
const COMPILATION: c_int = 6;
const COMGR_INVALID_ARGUMENT: c_int = 2;

/// The architectures that it knows, with their wave sizes.
const ARCHITECTURES: [(&str, u32); 3] =
    [("gfx90a", 64), ("gfx90a:sramecc+:xnack+", 64), ("gfx1036", 32)];

/// The host's compiler always has these, and AMD's only when it is given them.
const ASSUMED_OPTIONS: [&str; 3] = ["-std=c++17", "-ffp-contract=off", "-fno-strict-aliasing"];

pub(crate) struct Program {
    source: String,
    log: Vec<u8>,
    code: Vec<u8>,
}

fn architecture(name: &str) -> Option<(&'static str, u32)> {
    ARCHITECTURES.into_iter().find(|&(arch, _)| arch == name)
}

/// The code object of a program that defines `WwKernel` and the prelude's `ww_entry`.
pub(crate) fn compile(source: &str, arch: &str, wave_size: u32) -> Result<Vec<u8>> {
    static COMPILER: LazyLock<Result<HostCompiler>> = LazyLock::new(HostCompiler::find);
    let (scheduler, builtins) = (SCHEDULER_HEADER.text, include_str!("builtins.cuh"));
    let text = format!(
        "#define HIP_DOUBLE_WAVE_SIZE {wave_size}\n{scheduler}{builtins}{source}\nHIP_DOUBLE_EXPORT"
    );
    let binary = COMPILER.as_ref().map_err(Clone::clone)?.compile_text("ww_entry", &text)?;
    Ok(code_object(arch, &binary))
}

/// Copies a C string.
unsafe fn text(text: *const c_char) -> String {
    // SAFETY: The caller passes a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Copies an output to a buffer that has room for it.
unsafe fn deliver(output: &[u8], buffer: *mut u8) -> c_int {
    // SAFETY: The caller has asked for the size.
    unsafe { buffer.copy_from(output.as_ptr(), output.len()) };
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCreateProgram(
    program: *mut Box<Program>,
    source: *const c_char,
    _name: *const c_char,
    _header_count: c_int,
    _headers: *const *const c_char,
    _header_names: *const *const c_char,
) -> c_int {
    // SAFETY: The caller passes a C string, and room for a handle.
    unsafe { program.write(Box::new(Program { source: text(source), log: vec![], code: vec![] })) };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcDestroyProgram(program: &mut Option<Box<Program>>) -> c_int {
    *program = None;
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCompileProgram(
    program: &mut Program,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: The caller passes that many C strings.
    let options: Vec<_> = unsafe {
        let options = slice::from_raw_parts(options, count.unsigned_abs() as usize);
        options.iter().map(|&option| text(option)).collect()
    };
    let arch = options.iter().find_map(|option| option.strip_prefix("--offload-arch="));
    let Some((arch, wave_size)) = arch.and_then(architecture) else {
        eprintln!("hip-double: hipRTC crashes on an architecture that it does not know");
        return INVALID_OPTION;
    };
    if !ASSUMED_OPTIONS.iter().all(|assumed| options.iter().any(|option| option == assumed)) {
        eprintln!("hip-double: it can only compile as with {ASSUMED_OPTIONS:?}");
        return INVALID_OPTION;
    }
    match compile(&program.source, arch, wave_size) {
        Ok(code) => program.code = code,
        Err(error) => program.log = error.to_string().into(),
    }
    if program.log.is_empty() { SUCCESS } else { COMPILATION }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetProgramLogSize(program: &Program, bytes: &mut usize) -> c_int {
    *bytes = program.log.len();
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcGetProgramLog(program: &Program, log: *mut u8) -> c_int {
    // SAFETY: The caller has asked for the size.
    unsafe { deliver(&program.log, log) }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetCodeSize(program: &Program, bytes: &mut usize) -> c_int {
    *bytes = program.code.len();
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcGetCode(program: &Program, code: *mut u8) -> c_int {
    // SAFETY: The caller has asked for the size.
    unsafe { deliver(&program.code, code) }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(_code: c_int) -> *const c_char {
    c"refused by hip-double".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amd_comgr_create_action_info(_action: &mut u64) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amd_comgr_action_info_set_isa_name(
    _action: u64,
    name: *const c_char,
) -> c_int {
    // SAFETY: The caller passes a C string.
    let known = unsafe { text(name) }.strip_prefix("amdgcn-amd-amdhsa--").and_then(architecture);
    known.map_or(COMGR_INVALID_ARGUMENT, |_| SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn amd_comgr_destroy_action_info(_action: u64) -> c_int {
    SUCCESS
}
