//! Loaded kernels. Every function needs a current context.

use std::ffi::CString;
use std::ptr;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUmodule, CUstream};
use gpu_core::{Binary, Error, Geometry, Result};

use crate::status::call;

/// The shared memory that a block can have without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

#[derive(Debug)]
pub(crate) struct Kernel {
    module: CUmodule,
    function: CUfunction,
    shared_bytes: u32,
}

// SAFETY: The handles belong to a context, not to a thread, and never change after loading.
unsafe impl Send for Kernel {}
// SAFETY: As above.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub(crate) unsafe fn load(binary: &Binary) -> Result<Self> {
        let entry = CString::new(binary.entry.as_str())
            .map_err(|_| Error::Invalid("a kernel's symbol holds a NUL byte".to_owned()))?;
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        let shared_bytes = binary.shared_bytes;
        // SAFETY: The caller vouches for the image, which the driver copies. Each handle is used
        // only after the call that writes it has succeeded.
        unsafe {
            call!(cuModuleLoadData(&mut module, binary.image.as_ptr().cast()))?;
            let found = call!(cuModuleGetFunction(&mut function, module, entry.as_ptr()));
            let kernel = Self { module, function, shared_bytes };
            if let Err(error) = found.and_then(|()| kernel.allow_shared_memory()) {
                let _first_error_counts = kernel.unload();
                return Err(error);
            }
            Ok(kernel)
        }
    }

    pub(crate) unsafe fn launch(
        &self,
        stream: CUstream,
        Geometry { blocks, threads }: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // An empty C++ struct has one byte, which the driver reads.
        let params = if params.is_empty() { &[0] } else { params };
        let mut argument = params.as_ptr().cast_mut().cast();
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
