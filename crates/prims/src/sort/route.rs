//! What a sort reads and writes.

use gpu_core::{DType, MemoryKind, Result};
use runtime::{AsSlice, Buffer, Slice, SliceMut};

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
