//! What a sort reads and writes.

use gpu_core::{DType, MemoryKind, Result};
use runtime::{AsSlice, Buffer, Slice, SliceMut};

use crate::tuning::most_spare_bytes;

/// Whether an argsort's scratch has room for a second copy of `keys`.
pub(super) fn has_room_for_spare(keys: Slice<'_>) -> bool {
    let bytes = keys.capacity() * keys.dtype().container_bytes() as usize;
    bytes <= most_spare_bytes(keys.stream().device().info())
}

/// The keys or the values of a sort.
pub(super) enum Column<'a> {
    InPlace(SliceMut<'a>),
    /// From an input to an output.
    Moved(Slice<'a>, SliceMut<'a>),
    /// Keys that only decide the order of the values.
    Dropped(Slice<'a>),
    /// Values that the first pass makes up.
    Indices(SliceMut<'a>),
}

impl Column<'_> {
    pub(super) fn model(&self) -> Slice<'_> {
        match self {
            Self::InPlace(slice) | Self::Moved(_, slice) | Self::Indices(slice) => slice.as_slice(),
            Self::Dropped(slice) => *slice,
        }
    }

    pub(super) fn dtype(&self) -> DType {
        self.model().dtype()
    }

    /// Room for a copy of its items.
    pub(super) fn scratch(&self) -> Result<Buffer> {
        let model = self.model();
        Buffer::new(model.stream(), model.dtype(), model.capacity(), MemoryKind::Device)
    }
}
