//! The work that a stream or a graph holds.

use std::sync::Arc;

use crate::execute::Launch;
use crate::heap::{Allocation, Region};

pub(crate) enum Command {
    Upload { target: Region, bytes: Vec<u8> },
    Copy { target: Region, source: Region },
    Fill { target: Region, value: u8 },
    Launch { launch: Arc<Launch>, operands: Vec<Arc<Allocation>> },
}

impl Command {
    /// The host memory that the command holds while it waits.
    pub(crate) fn staged_bytes(&self) -> usize {
        if let Self::Upload { bytes, .. } = self { bytes.len() } else { 0 }
    }

    /// Does the work, or says what went wrong. With a `seed`, a launch is interleaved.
    pub(crate) fn run(&self, seed: Option<u64>) -> Result<(), String> {
        match self {
            Self::Upload { target, bytes } => {
                target.allocation.check_is_live()?;
                // SAFETY: the region keeps its memory, and has the length of `bytes`.
                unsafe { target.start().copy_from(bytes.as_ptr(), target.len) };
            }
            Self::Copy { target, source } => {
                target.allocation.check_is_live()?;
                source.allocation.check_is_live()?;
                // SAFETY: the regions keep their memory, and have the same length.
                unsafe { target.start().copy_from(source.start(), target.len) };
            }
            Self::Fill { target, value } => {
                target.allocation.check_is_live()?;
                // SAFETY: the region keeps its memory.
                unsafe { target.start().write_bytes(*value, target.len) };
            }
            Self::Launch { launch, operands } => {
                operands.iter().try_for_each(|operand| operand.check_is_live())?;
                let outcome = launch.run(seed);
                // Checking repairs, so check them all: the next launch must not take the blame.
                let checks = operands.iter().map(|operand| operand.check_red_zones());
                checks.fold(outcome, Result::and)?;
            }
        }
        Ok(())
    }
}
