//! Loaded kernels. Every function needs a current context.

use std::ffi::CString;
use std::{mem, ptr};

use cudarc::driver::sys::{
    CUfunction, CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig,
    CUmodule, CUstream,
};
use gpu_core::{Binary, Error, Geometry, Result};

use crate::compiler;
use crate::status::call;
use crate::version::Version;

/// The first driver that can capture a programmatic dependent launch.
const EARLY_STARTS_IN_GRAPHS: Version = Version::new(12, 3);

/// The shared memory that a block can have without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

#[derive(Debug)]
pub(crate) struct Kernel {
    module: CUmodule,
    function: CUfunction,
    shared_bytes: u32,
    starts_early: bool,
}

// SAFETY: The handles belong to a context, not to a thread, and never change after loading.
unsafe impl Send for Kernel {}
// SAFETY: As above.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// The image must be machine code for the current device.
    pub(crate) unsafe fn load(binary: &Binary, driver: Version) -> Result<Self> {
        let starts_early =
            compiler::starts_early(&binary.entry) && driver >= EARLY_STARTS_IN_GRAPHS;
        let entry = CString::new(binary.entry.as_str())
            .map_err(|_| Error::Invalid("a kernel's symbol holds a NUL byte".to_owned()))?;
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        let shared_bytes = binary.shared_bytes;
        // SAFETY: The caller vouches for the image, which the driver copies. Each handle is used
        // only after the call that writes it has succeeded.
        unsafe {
            call!(cuModuleLoadData(&mut module, binary.image.as_ptr().cast()))?;
            let found = call!(cuModuleGetFunction(&mut function, module, entry.as_ptr()));
            let kernel = Self { module, function, shared_bytes, starts_early };
            if let Err(error) = found.and_then(|()| kernel.allow_shared_memory()) {
                let _first_error_counts = kernel.unload();
                return Err(error);
            }
            Ok(kernel)
        }
    }

    /// The stream must be live, and `params` must be parameters on which the kernel is sound.
    pub(crate) unsafe fn launch(
        &self,
        stream: CUstream,
        Geometry { blocks, threads, .. }: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // An empty C++ struct has one byte, which the driver reads.
        let params = if params.is_empty() { &[0] } else { params };
        let mut argument = params.as_ptr().cast_mut().cast();
        if self.starts_early {
            // SAFETY: Zero bits are a valid attribute, the one that is ignored.
            let mut early: CUlaunchAttribute = unsafe { mem::zeroed() };
            early.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            early.value.programmaticStreamSerializationAllowed = 1;
            let config = CUlaunchConfig {
                gridDimX: blocks,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: self.shared_bytes,
                hStream: stream,
                attrs: &mut early,
                numAttrs: 1,
            };
            // SAFETY: As below, and the kernel itself waits for the stream's earlier work.
            return unsafe {
                call!(cuLaunchKernelEx(&config, self.function, &mut argument, ptr::null_mut()))
            };
        }
        // SAFETY: The entry takes one argument, which the driver copies and does not write.
        unsafe {
            call!(cuLaunchKernel(
                self.function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                self.shared_bytes,
                stream,
                &mut argument,
                ptr::null_mut()
            ))
        }
    }

    /// No queued work may use the kernel, and it must not be used again.
    pub(crate) unsafe fn unload(&self) -> Result<()> {
        // SAFETY: The module is loaded, and the caller is done with it.
        unsafe { call!(cuModuleUnload(self.module)) }
    }

    unsafe fn allow_shared_memory(&self) -> Result<()> {
        if self.shared_bytes <= DEFAULT_SHARED_BYTES {
            return Ok(());
        }
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: The function is loaded.
        unsafe { call!(cuFuncSetAttribute(self.function, limit, self.shared_bytes.cast_signed())) }
    }
}
