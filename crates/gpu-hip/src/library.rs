//! The functions of HIP's runtime.
//!
//! Calling those of `hip-runtime-sys` would link to ROCm, so they are looked up here and only
//! checked against it. Statuses are numbers, because its enum lacks the codes of later releases.

use std::env;
use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};
use std::sync::LazyLock;

use gpu_core::{Error, Result};
use hip_runtime_sys::{
    self as sys, hipDeviceAttribute_t, hipEvent_t, hipFunction_t, hipGraph_t, hipGraphExec_t,
    hipMemcpyKind, hipModule_t, hipStream_t, hipStreamCaptureMode,
};

use crate::device::Properties;
use crate::search::{Search, functions, not_installed};

/// The name of the runtime in errors.
pub(crate) const RUNTIME: &str = "ROCm's HIP runtime";

/// Declares the table. The build fails if a `bound` function's parameters are not the bindings'.
macro_rules! runtime_functions {
    (bound { $($name:ident($($parameter:ty),*);)+ } unbound { $($unbound:tt)+ }) => {
        $(const _: unsafe extern "C" fn($($parameter),*) -> sys::hipError_t = sys::$name;)+
        functions!(RuntimeLibrary { $($unbound)+ $($name($($parameter),*) -> c_int;)+ });
    };
}

runtime_functions! {
    bound {
        hipInit(c_uint);
        hipGetLastError();
        hipGetDeviceCount(*mut c_int);
        hipGetDevice(*mut c_int);
        hipSetDevice(c_int);
        hipDeviceGetAttribute(*mut c_int, hipDeviceAttribute_t, c_int);
        hipDeviceTotalMem(*mut usize, c_int);
        hipDeviceSynchronize();
        hipMemGetInfo(*mut usize, *mut usize);
        hipMalloc(*mut *mut c_void, usize);
        hipMallocManaged(*mut *mut c_void, usize, c_uint);
        hipHostMalloc(*mut *mut c_void, usize, c_uint);
        hipFree(*mut c_void);
        hipHostFree(*mut c_void);
        hipMemcpyAsync(*mut c_void, *const c_void, usize, hipMemcpyKind, hipStream_t);
        hipMemsetAsync(*mut c_void, c_int, usize, hipStream_t);
        hipStreamCreateWithFlags(*mut hipStream_t, c_uint);
        hipStreamDestroy(hipStream_t);
        hipStreamSynchronize(hipStream_t);
        hipStreamWaitEvent(hipStream_t, hipEvent_t, c_uint);
        hipEventCreateWithFlags(*mut hipEvent_t, c_uint);
        hipEventDestroy(hipEvent_t);
        hipEventRecord(hipEvent_t, hipStream_t);
        hipEventQuery(hipEvent_t);
        hipEventSynchronize(hipEvent_t);
        hipEventElapsedTime(*mut f32, hipEvent_t, hipEvent_t);
        hipModuleLoadData(*mut hipModule_t, *const c_void);
        hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char);
        hipModuleUnload(hipModule_t);
        hipModuleLaunchKernel(
            hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t,
            *mut *mut c_void, *mut *mut c_void
        );
        hipThreadExchangeStreamCaptureMode(*mut hipStreamCaptureMode);
        hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode);
        hipStreamEndCapture(hipStream_t, *mut hipGraph_t);
        hipGraphInstantiateWithFlags(*mut hipGraphExec_t, hipGraph_t, c_ulonglong);
        hipGraphDestroy(hipGraph_t);
        hipGraphLaunch(hipGraphExec_t, hipStream_t);
        hipGraphExecDestroy(hipGraphExec_t);
    }
    unbound {
        // New in ROCm 6, so an older runtime is refused for lacking it.
        hipGetDevicePropertiesR0600(*mut Properties, c_int) -> c_int;
        hipGetErrorString(c_int) -> *const c_char;
    }
}

impl RuntimeLibrary {
    /// Loads it once, with every function that this crate calls.
    pub(crate) fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<RuntimeLibrary>> = LazyLock::new(|| {
            let search = Search::new(|name| env::var_os(name));
            let found = search.run("libamdhip64", RuntimeLibrary::resolve);
            found.map_err(|cause| not_installed(RUNTIME, cause))
        });
        LIBRARY.as_ref().map_err(Error::clone)
    }
}
