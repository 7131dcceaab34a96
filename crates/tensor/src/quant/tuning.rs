//! The shapes of the kernels' blocks and tiles, as a pure function of the types.

use gpu_core::{DType, Work};

/// The kernels.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pass {
    FiniteAmax,
    Encode,
    Decode,
}

/// How a kernel's blocks are built.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) threads: u32,
    /// The neighbouring elements that a thread handles together.
    pub(super) group_len: u32,
    /// The groups that a thread loads before it uses the first.
    pub(super) rows: u32,
    /// The blocks that should fit on a multiprocessor.
    pub(super) resident_blocks: u32,
}

impl Shape {
    pub(super) fn of(pass: Pass, value: DType, element: DType) -> Self {
        let in_widest_access = 16 / value.container_bytes();
        let (threads, group_len, rows, resident_blocks) = match (pass, element.bits()) {
            (Pass::FiniteAmax, _) => (256, in_widest_access, 4, 5),
            // No fewer 6-bit codes fill whole words.
            (Pass::Encode, 6) => (256, 16, in_widest_access / 4, 4),
            (Pass::Encode, _) => (256, 2 * in_widest_access, 2, 5),
            (Pass::Decode, _) => (256, in_widest_access, 4, 6),
        };
        Self { threads, group_len, rows, resident_blocks }
    }

    /// The tiles that cover `len` positions.
    pub(super) fn work(self, len: usize) -> Work {
        Work::items(len as u64, self.threads * self.group_len * self.rows)
    }
}
