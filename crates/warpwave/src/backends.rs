//! The one place that names the backends.

use std::sync::Arc;

use gpu_core::{Compiler, Driver, Error, Result};

use crate::hardware::Vendor;

/// A driver, and the compiler that goes with it.
pub(crate) type Parts = (Arc<dyn Driver>, Arc<dyn Compiler>);

/// A backend for GPUs, whether or not its feature is on.
pub(crate) struct GpuBackend {
    /// Its feature, and the first part of its devices' names.
    pub(crate) name: &'static str,
    pub(crate) vendor: Vendor,
    pub(crate) device_count: fn() -> Result<u32>,
    pub(crate) open: fn(u32) -> Result<Parts>,
}

/// In the order in which `auto` tries them.
pub(crate) const GPU_BACKENDS: &[GpuBackend] = &[CUDA, HIP];

#[cfg(feature = "cuda")]
const CUDA: GpuBackend = GpuBackend {
    name: "cuda",
    vendor: Vendor::Nvidia,
    device_count: gpu_cuda::device_count,
    open: |ordinal| {
        let driver = gpu_cuda::CudaDriver::open(ordinal)?;
        let compiler = gpu_cuda::Nvrtc::load()?;
        compiler.check(&driver.info().target)?;
        Ok((Arc::new(driver), Arc::new(compiler)))
    },
};

#[cfg(not(feature = "cuda"))]
const CUDA: GpuBackend = GpuBackend {
    name: "cuda",
    vendor: Vendor::Nvidia,
    device_count: || Err(not_built("cuda")),
    open: |_| Err(not_built("cuda")),
};

#[cfg(feature = "hip")]
const HIP: GpuBackend = GpuBackend {
    name: "hip",
    vendor: Vendor::Amd,
    device_count: gpu_hip::device_count,
    open: |ordinal| {
        let driver = gpu_hip::HipDriver::open(ordinal)?;
        let compiler = gpu_hip::HipRtc::load()?;
        compiler.check(&driver.info().target)?;
        Ok((Arc::new(driver), Arc::new(compiler)))
    },
};

#[cfg(not(feature = "hip"))]
const HIP: GpuBackend = GpuBackend {
    name: "hip",
    vendor: Vendor::Amd,
    device_count: || Err(not_built("hip")),
    open: |_| Err(not_built("hip")),
};

#[cfg(feature = "emu")]
pub(crate) fn open_emulator(settings: &str) -> Result<Parts> {
    let driver = gpu_emu::EmuDriver::new(settings.parse()?)?;
    Ok((Arc::new(driver), Arc::new(gpu_emu::HostCompiler::find()?)))
}

#[cfg(not(feature = "emu"))]
pub(crate) fn open_emulator(_settings: &str) -> Result<Parts> {
    Err(not_built("emu"))
}

#[allow(dead_code, reason = "it is unused when every feature is on")]
fn not_built(feature: &str) -> Error {
    Error::missing(
        format!("the {feature} backend"),
        "this program was built without it",
        format!("turn on warpwave's feature `{feature}`"),
    )
}
