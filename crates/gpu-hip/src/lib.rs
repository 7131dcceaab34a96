//! The HIP backend of warpwave, for AMD GPUs with ROCm 6 or 7 on Linux.
//!
//! - Nothing links to ROCm. Its runtime and hipRTC are found at run time, and whatever is absent or
//!   too old is an [`Error::Missing`](gpu_core::Error) that says what to install.
//! - A library that the process has already loaded is taken first, so streams are shared with a
//!   framework. Next comes `ROCM_PATH`; only if that is unset, the loader's path, `/opt/rocm` and
//!   `CONDA_PREFIX`.
//! - Every call of [`HipDriver`] leaves the thread's current device as it was.
//! - [`HipRtc`] compiles for one architecture. With [`target`] it does so for a GPU that is not
//!   there.
//!
//! # Building without ROCm
//!
//! The build script of `hip-runtime-sys` fails without ROCm's headers, and links to ROCm with them.
//! An empty table in your project's `.cargo/config.toml` skips it:
//!
//! ```toml
//! [target.x86_64-unknown-linux-gnu.amdhip64]
//! ```

mod compiler;
mod context;
mod device;
mod driver;
mod epoch;
mod hiprtc;
mod kernel;
mod library;
mod memory;
mod search;
mod status;
mod target;

pub use compiler::HipRtc;
pub use device::device_count;
pub use driver::HipDriver;
pub use target::target;
