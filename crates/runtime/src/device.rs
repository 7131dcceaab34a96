//! An open device: its driver, compiler, allocator and loaded kernels.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use allocator::{AllocatorConfig, CachingAllocator};
use gpu_core::{Compiler, DeviceInfo, Driver, MemoryInfo, Result, Target};

use crate::kernel::KernelTable;
use crate::kernel_cache::KernelCache;

/// How a [`Device`] keeps memory and compiled kernels.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceConfig {
    /// The settings of its allocator.
    pub allocator: AllocatorConfig,
    /// The folder for compiled kernels. Without one, each process compiles its own.
    pub cache_dir: Option<PathBuf>,
}

impl DeviceConfig {
    /// The settings that `WARPWAVE_MEMORY` and `WARPWAVE_CACHE_DIR` give. The cache defaults to the
    /// folder `warpwave` in the user's cache directory.
    pub fn from_env() -> Result<Self> {
        let chosen = std::env::var_os("WARPWAVE_CACHE_DIR").filter(|dir| !dir.is_empty());
        let cache_dir =
            chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("warpwave")));
        Ok(Self { allocator: AllocatorConfig::from_env()?, cache_dir })
    }
}

/// A GPU, or the emulator. Clones are cheap and share one allocator and one set of kernels.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<DeviceState>);

pub(crate) struct DeviceState {
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) compiler: Arc<dyn Compiler>,
    pub(crate) allocator: Arc<CachingAllocator>,
    pub(crate) cache: KernelCache,
    pub(crate) kernels: KernelTable,
}

impl Device {
    /// Makes a device from a backend's parts. Most programs call `warpwave::open` instead.
    ///
    /// # Safety
    ///
    /// `compiler` must translate kernels faithfully into code that `driver` loads.
    pub unsafe fn new(
        driver: Arc<dyn Driver>,
        compiler: Arc<dyn Compiler>,
        config: DeviceConfig,
    ) -> Self {
        Self(Arc::new(DeviceState {
            allocator: Arc::new(CachingAllocator::new(driver.clone(), config.allocator)),
            driver,
            compiler,
            cache: KernelCache::new(config.cache_dir),
            kernels: KernelTable::default(),
        }))
    }

    /// Describes the device.
    pub fn info(&self) -> &DeviceInfo {
        self.0.driver.info()
    }

    /// What its kernels are compiled and tuned for.
    pub fn target(&self) -> &Target {
        &self.info().target
    }

    /// The free and total memory, as the driver sees it. Cached blocks count as used.
    pub fn memory_info(&self) -> Result<MemoryInfo> {
        self.0.driver.memory_info()
    }

    /// The allocator of its streams, for statistics, a cap, or to give cached memory back.
    pub fn allocator(&self) -> &CachingAllocator {
        &self.0.allocator
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.info().id, self.info().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Device").field(&self.info().id).finish()
    }
}
