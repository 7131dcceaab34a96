//! Where each pass of a sort reads and writes, so that the last one ends in the caller's slice.

use gpu_core::{DType, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut};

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
}

/// A column with its scratch. Passes alternate between `home`, where the last ends, and `away`.
pub(super) struct Route<'a> {
    column: Column<'a>,
    passes: u32,
    /// Stands in for the output of dropped keys.
    spare_home: Buffer,
    away: Buffer,
}

/// What one pass reads and writes. Indices have no source, and dropped keys no last target.
pub(super) type Leg<'a> = (Option<Slice<'a>>, Option<SliceMut<'a>>);

impl<'a> Route<'a> {
    pub(super) fn new(column: Column<'a>, passes: u32) -> Result<Self> {
        let model = column.model();
        let scratch = |is_needed: bool| {
            let len = if is_needed { model.capacity() } else { 0 };
            Buffer::new(model.stream(), model.dtype(), len, MemoryKind::Device)
        };
        let away = scratch(passes > 1 || matches!(column, Column::InPlace(_)))?;
        let spare_home = scratch(passes > 2 && matches!(column, Column::Dropped(_)))?;
        Ok(Self { column, passes, spare_home, away })
    }

    /// Queues what must happen before the first pass: an odd number of passes must start away.
    pub(super) fn prepare(&mut self) -> Result<()> {
        match &self.column {
            Column::InPlace(home) if self.passes % 2 == 1 => {
                self.away.as_slice_mut().copy_from(home)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn leg(&mut self, pass: u32) -> Leg<'_> {
        let passes_left = self.passes - pass;
        let (is_dropped, is_in_place) =
            (matches!(self.column, Column::Dropped(_)), matches!(self.column, Column::InPlace(_)));
        let (input, home) = match &mut self.column {
            Column::InPlace(home) | Column::Indices(home) => (None, home.as_slice_mut()),
            Column::Moved(input, home) => (Some(*input), home.as_slice_mut()),
            Column::Dropped(input) => (Some(*input), self.spare_home.as_slice_mut()),
        };
        let away = self.away.as_slice_mut();
        let (previous, target) = if passes_left % 2 == 1 { (away, home) } else { (home, away) };
        let source = if pass == 0 && !is_in_place { input } else { Some(previous.into()) };
        (source, (passes_left > 1 || !is_dropped).then_some(target))
    }
}
