//! The backend that runs the same kernel source on the CPU. It is built for correctness, not speed.
//!
//! - [`HostCompiler`] turns a kernel into a shared object, and [`EmuDriver`] runs it with a fiber
//!   for each GPU thread. [`Config`] says which device to imitate. The host must be a Unix.
//! - Queued work runs as late as it may: when something waits for it, or the queue is deep. So a
//!   missing wait, or memory that is reused too early, gives a wrong result every time.
//! - The driver refuses what CUDA or HIP would: zero sizes, sizes past a limit, ranges outside an
//!   allocation, stale handles, and waits during a capture.
//! - With `seed=N`, up to 96 blocks are resident and take turns at atomics, block barriers and
//!   `pause`. They start out of order, and now and then one lags far behind. The same seed and the
//!   same calls on a stream give the same order.
//!
//! # What it finds
//!
//! | Bug | How it shows |
//! |---|---|
//! | A read of fresh global or shared memory | Every byte is [`POISON`] |
//! | A write up to 4 KiB outside an allocation or shared memory | A fault after the launch, or from `free` if no parameter points there |
//! | A breach of `expect`, such as an index outside a slice | A fault, before the access |
//! | A barrier, shuffle or ballot that some thread never reaches | A fault |
//! | Resident blocks that all spin for ever | A fault, after a few seconds |
//! | A graph that uses freed memory | A fault |
//! | A missing barrier, or a missing wait for another block | Wrong results, with a seed |
//!
//! The stream's next wait returns a fault, once. The kernels queued behind it until then are
//! skipped, and the device stays usable.
//!
//! Kernels run inside the process, so a wild pointer or an integer division by zero can crash it.
//! Memory is ordered as strongly as the host's, so a missing fence goes unnoticed.
//!
//! # Sanitizers
//!
//! In a process that has AddressSanitizer's runtime, kernels are compiled with it and with UBSan.
//! Then a read out of bounds, an index past an array in shared memory or in a thread's variables,
//! and undefined arithmetic each end the process with a report. With GCC on Linux:
//!
//! ```sh
//! LD_PRELOAD=$(c++ -print-file-name=libasan.so) WARPWAVE_MEMORY=exact ./program
//! ```
//!
//! The loaded kernels stay in the temporary folder until their device is dropped, so that a report
//! can name their lines.

mod abi;
mod command;
mod compiler;
mod config;
mod driver;
mod event;
mod execute;
mod guarded;
mod handles;
mod heap;
mod kernel;
mod sanitizer;
mod stream;

pub use compiler::HostCompiler;
#[doc(hidden)]
pub use compiler::{SCHEDULER_HEADER, params_bytes};
pub use config::Config;
pub use driver::EmuDriver;
pub use guarded::POISON;
