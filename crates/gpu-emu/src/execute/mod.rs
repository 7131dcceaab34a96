//! Runs a launch: a fiber for each thread, in waves, in blocks.
//!
//! A block stays on one OS thread, so nothing within it needs a lock. A fault is a `String` that
//! names the block, the thread and the cause.

mod block;
mod interleaved;
mod parallel;
mod stacks;
mod thread;
mod watchdog;
mod wave;

use std::sync::Arc;

pub(crate) use stacks::MAX_FRAME_BYTES;
pub(crate) use thread::SCHEDULER;

use crate::kernel::Kernel;

/// A piece of a parameter struct, aligned for any field.
#[repr(C, align(64))]
struct ParamsChunk([u8; 64]);

pub(crate) struct Launch {
    kernel: Arc<Kernel>,
    blocks: u32,
    params: Vec<ParamsChunk>,
}

impl Launch {
    /// # Safety
    ///
    /// It must be sound to run the kernel with `params` whenever [`run`](Self::run) is called.
    pub(crate) unsafe fn new(kernel: Arc<Kernel>, blocks: u32, params: &[u8]) -> Self {
        let chunks = params.chunks(size_of::<ParamsChunk>()).map(|bytes| {
            let mut chunk = ParamsChunk([0; size_of::<ParamsChunk>()]);
            chunk.0[..bytes.len()].copy_from_slice(bytes);
            chunk
        });
        Self { kernel, blocks, params: chunks.collect() }
    }

    /// Runs the blocks on all cores or, with a `seed`, interleaved on this thread.
    pub(crate) fn run(self: &Arc<Self>, seed: Option<u64>) -> Result<(), String> {
        match seed {
            Some(seed) => interleaved::run(self, seed),
            None => parallel::run(self),
        }
    }
}
