//! The Rust side of the structs in `prelude/scheduler.cuh`.

use std::ffi::{c_char, c_void};

/// The symbol of an image's [`Export`].
pub(crate) const EXPORT_SYMBOL: &str = "ww_emu_kernel";

/// Its digit is the version of this interface.
const SHAPE_MARK: &[u8; 16] = b"\x7fww-emu-shape-1\0";

pub(crate) const MAX_WAVE_SIZE: usize = 64;

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) thread_index: u32,
    pub(crate) block_index: u32,
    pub(crate) block_count: u32,
    pub(crate) shared_memory: *mut u8,
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meeting {
    BlockBarrier,
    WaveBarrier,
    Shuffle,
    Ballot,
}

impl Meeting {
    pub(crate) const ALL: [Self; 4] =
        [Self::BlockBarrier, Self::WaveBarrier, Self::Shuffle, Self::Ballot];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::BlockBarrier => "block barrier",
            Self::WaveBarrier => "wave barrier",
            Self::Shuffle => "shuffle",
            Self::Ballot => "ballot",
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Exchange {
    pub(crate) nonzero_lanes: u64,
    pub(crate) words: [u32; MAX_WAVE_SIZE],
}

#[repr(u32)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "only C++ makes these")]
pub(crate) enum Effect {
    Wrote,
    Polled,
    LeftAlone,
}

#[repr(C)]
pub(crate) struct Scheduler {
    pub(crate) position: unsafe extern "C" fn() -> *const Position,
    pub(crate) meet: unsafe extern "C" fn(Meeting, u32) -> *const Exchange,
    pub(crate) pause: unsafe extern "C" fn(),
    pub(crate) after_atomic: unsafe extern "C" fn(*const c_void, Effect),
    pub(crate) report: unsafe extern "C" fn(*const c_char),
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    mark: [u8; 16],
    pub(crate) wave_size: u32,
    pub(crate) block_threads: u32,
    pub(crate) params_bytes: u32,
    pub(crate) shared_bytes: u32,
}

impl Shape {
    /// Reads the shape without loading the image, which would run its initializers.
    pub(crate) fn find(image: &[u8]) -> Option<Self> {
        let bytes = image.windows(size_of::<Self>()).find(|bytes| bytes.starts_with(SHAPE_MARK))?;
        // SAFETY: the window has the struct's size, and any bits are valid for its fields.
        Some(unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() })
    }
}

pub(crate) type Entry = unsafe extern "C" fn(params: *const c_void);

#[repr(C)]
pub(crate) struct Export {
    shape: Shape,
    pub(crate) scheduler: *mut *const Scheduler,
    pub(crate) run: Entry,
}
