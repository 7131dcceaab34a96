//! Code objects, and launching their one kernel.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::slice;

use bytemuck::{Pod, Zeroable};
use gpu_core::{Binary, Driver, Geometry, RawKernel, RawStream};
use hip_runtime_sys::hipError_t::*;
use parking_lot::Mutex;

use crate::capture;
use crate::device::Device;
use crate::status::{answer, require, undefined};
use crate::stream::device_of;

const MAGIC: [u8; 8] = *b"\x7fdouble\0";

/// A module and its kernel have the same handle, the emulator's.
static MODULES: Mutex<BTreeMap<usize, Module>> = Mutex::new(BTreeMap::new());

/// What comes before the emulator's image in a code object. HIP is not told an object's length.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    magic: [u8; 8],
    arch: [u8; 32],
    entry: [u8; 32],
    image_bytes: usize,
    params_bytes: u32,
    shared_bytes: u32,
}

#[derive(Clone, Copy)]
struct Module {
    device: &'static Device,
    header: Header,
}

/// The code object of what the emulator's compiler made for `arch`.
pub(crate) fn code_object(arch: &str, binary: &Binary) -> Vec<u8> {
    let header = Header {
        magic: MAGIC,
        arch: padded(arch),
        entry: padded(&binary.entry),
        image_bytes: binary.image.len(),
        params_bytes: gpu_emu::params_bytes(binary).unwrap_or_default(),
        shared_bytes: binary.shared_bytes,
    };
    [bytemuck::bytes_of(&header), &binary.image].concat()
}

fn padded(text: &str) -> [u8; 32] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

fn find(module: usize) -> Option<Module> {
    MODULES.lock().get(&module).copied()
}

/// Loads onto the current device.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn hipModuleLoadData(module: &mut usize, object: *const u8) -> c_int {
    answer("hipModuleLoadData", || {
        capture::guard_unsafe_call()?;
        let device = Device::current()?;
        // SAFETY: The caller passes a code object. If it has the magic, `code_object` made it.
        unsafe {
            require(object.cast::<[u8; 8]>().read() == MAGIC, hipErrorInvalidImage)?;
            let header = object.cast::<Header>().read_unaligned();
            require(header.arch == padded(device.arch), hipErrorNoBinaryForGpu)?;
            let image = slice::from_raw_parts(object.add(size_of::<Header>()), header.image_bytes);
            let entry = CStr::from_bytes_until_nul(&header.entry).unwrap_or_default();
            let binary = Binary::new(image.to_vec(), entry.to_string_lossy(), header.shared_bytes);
            *module = device.emu.load(&binary)?.0;
            MODULES.lock().insert(*module, Module { device, header });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleGetFunction(
    function: &mut usize,
    module: usize,
    name: *const c_char,
) -> c_int {
    answer("hipModuleGetFunction", || {
        find(module).ok_or(hipErrorInvalidHandle)?;
        // SAFETY: The caller passes a C string.
        require(unsafe { CStr::from_ptr(name) } == c"ww_entry", hipErrorNotFound)?;
        *function = module;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: usize) -> c_int {
    answer("hipModuleUnload", || {
        require(MODULES.lock().remove(&module).is_some(), hipErrorNotFound)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn hipModuleLaunchKernel(
    function: usize,
    blocks: c_uint,
    blocks_y: c_uint,
    blocks_z: c_uint,
    threads: c_uint,
    threads_y: c_uint,
    threads_z: c_uint,
    shared_bytes: c_uint,
    stream: usize,
    arguments: *const *const u8,
    extra: *const c_void,
) -> c_int {
    answer("hipModuleLaunchKernel", || {
        let Module { device, header } = find(function).ok_or(hipErrorInvalidHandle)?;
        require(device.ordinal == device_of(stream)?.ordinal, hipErrorInvalidDevice)?;
        require(blocks > 0 && threads > 0, hipErrorInvalidValue)?;
        require(blocks.checked_mul(threads).is_some(), hipErrorInvalidConfiguration)?;
        require(shared_bytes <= device.emu.info().target.max_shared_bytes, hipErrorInvalidValue)?;
        require([blocks_y, blocks_z, threads_y, threads_z] == [1; 4], hipErrorNotSupported)?;
        require(!arguments.is_null() && extra.is_null(), hipErrorNotSupported)?;
        if shared_bytes < header.shared_bytes {
            return Err(undefined("a launch has less shared memory than its kernel uses"));
        }
        let (kernel, geometry) = (RawKernel(function), Geometry::new(blocks, threads));
        // SAFETY: The caller passes the kernel's one argument, and vouches for what it points to.
        unsafe {
            let params = slice::from_raw_parts(*arguments, header.params_bytes as usize);
            Ok(device.emu.launch(RawStream(stream), kernel, geometry, params)?)
        }
    })
}
