//! Loaded kernels. Every function needs the device to be current.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use gpu_core::{Binary, Error, Geometry, Result};
use hip_runtime_sys::{hipFunction_t, hipModule_t, hipStream_t};

use crate::status::call;

#[derive(Debug)]
pub(crate) struct Kernel {
    module: hipModule_t,
    function: hipFunction_t,
    shared_bytes: u32,
    /// HIP does not promise to copy the image.
    _image: Vec<u8>,
}

// SAFETY: The handles belong to a device, not to a thread, and never change after loading.
unsafe impl Send for Kernel {}
// SAFETY: As above.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// The image must be machine code for the current device.
    pub(crate) unsafe fn load(binary: &Binary) -> Result<Self> {
        let Ok(entry) = CString::new(binary.entry.as_str()) else {
            return Err(Error::Invalid("a kernel's symbol holds a NUL byte".to_owned()));
        };
        let (image, mut module, mut function) = (binary.image.clone(), null_mut(), null_mut());
        // SAFETY: The caller vouches for the image, and the module is used only once it is loaded.
        unsafe {
            call!(hipModuleLoadData(&mut module, image.as_ptr().cast()))?;
            call!(hipModuleGetFunction(&mut function, module, entry.as_ptr()))
                .inspect_err(|_| _ = call!(hipModuleUnload(module)))?;
        }
        Ok(Self { module, function, shared_bytes: binary.shared_bytes, _image: image })
    }

    /// The stream must be live, and `params` must be parameters on which the kernel is sound.
    pub(crate) unsafe fn launch(
        &self,
        stream: hipStream_t,
        Geometry { blocks, threads, .. }: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // An empty C++ struct has one byte, which the runtime reads.
        let params = if params.is_empty() { &[0] } else { params };
        let mut arguments: [*mut c_void; 1] = [params.as_ptr().cast_mut().cast()];
        // SAFETY: The entry takes one argument, which the runtime copies and does not write.
        unsafe {
            call!(hipModuleLaunchKernel(
                self.function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                self.shared_bytes,
                stream,
                arguments.as_mut_ptr(),
                null_mut()
            ))
        }
    }

    /// No queued work may use the kernel, and it must not be used again.
    pub(crate) unsafe fn unload(&self) -> Result<()> {
        // SAFETY: The module is loaded, and the caller is done with it.
        unsafe { call!(hipModuleUnload(self.module)) }
    }
}
