//! The sort of one short row of numbers. `counting.cu` has the method.

use gpu_core::{Result, Work};
use runtime::{Buffer, Slice, SliceMut, kernel_params};

use super::route::Column;
use crate::kernels::{self, Template, moved_as};
use crate::order::KeyOrder;
use crate::tuning::merge_sort::{COPY_ROW, counting};

const FILE: &str = "sort/counting.cu";

kernel_params! {
    #[derive(Default)]
    struct ColumnParam<'a> {
        from: Option<Slice<'a>>,
        to: Option<SliceMut<'a>>,
    }
}

kernel_params! {
    struct CountParams<'a> {
        items: Slice<'a>,
        flip: u64,
        infinity: u64,
        keys: ColumnParam<'a>,
        values: ColumnParam<'a>,
    }
}

kernel_params! {
    struct CopyParams<'a> {
        items: Slice<'a>,
        keys: ColumnParam<'a>,
        values: ColumnParam<'a>,
    }
}

/// A column, with room for a copy if it is sorted in place.
struct Counted<'a> {
    column: Column<'a>,
    copy: Option<Buffer>,
}

impl<'a> Counted<'a> {
    fn new(column: Column<'a>) -> Result<Self> {
        let copy = matches!(column, Column::InPlace(_)).then(|| column.scratch()).transpose()?;
        Ok(Self { column, copy })
    }

    fn for_copy(&mut self) -> ColumnParam<'_> {
        let to = self.copy.as_mut().map(Buffer::as_slice_mut);
        ColumnParam { from: Some(self.column.model()), to }
    }

    fn for_count(&mut self) -> ColumnParam<'_> {
        let (from, to) = match &mut self.column {
            Column::InPlace(home) => (self.copy.as_ref().map(Buffer::as_slice), Some(home)),
            Column::Moved(input, output) => (Some(*input), Some(output)),
            Column::Dropped(input) => (Some(*input), None),
            Column::Indices(output) => (None, Some(output)),
        };
        ColumnParam { from, to: to.map(runtime::AsSliceMut::as_slice_mut) }
    }
}

/// # Safety
///
/// `keys` must start from `unsorted`, which has the type of `order` and is no longer than a tile of
/// [`counting`]. Both columns must have its stream and capacity, and be in place if either is.
pub(super) unsafe fn run(
    unsorted: Slice<'_>,
    order: KeyOrder,
    keys: Column<'_>,
    values: Option<Column<'_>>,
) -> Result<()> {
    let (stream, len) = (unsorted.stream(), unsorted.capacity());
    let target = stream.device().target();
    let (shape, value) = (counting(target), moved_as(values.as_ref().map(Column::dtype)));
    let makes_indices = matches!(values, Some(Column::Indices(_)));
    // SAFETY: the caller vouches for the columns, and both launches see one length.
    let (copy, count) = unsafe {
        let copy = matches!(keys, Column::InPlace(_)).then(|| {
            let name = Template::new("ww::CopyRow").arg(moved_as(Some(order.dtype))).arg(&*value);
            kernels::load_early(stream, FILE, name, COPY_ROW)
        });
        let name = Template::new("ww::SortByCounting").arg(order.cpp_name()).arg(&*value);
        let name = name.arg(shape.items).arg(makes_indices);
        (copy.transpose()?, kernels::load_early(stream, FILE, name, shape)?)
    };

    let (mut keys, mut values) = (Counted::new(keys)?, values.map(Counted::new).transpose()?);
    stream.uninterrupted(|| {
        if let Some(copy) = copy {
            let values = values.as_mut().map(Counted::for_copy).unwrap_or_default();
            let params = CopyParams { items: unsorted, keys: keys.for_copy(), values };
            copy.launch(stream, COPY_ROW.work(len), params)?;
        }
        let params = CountParams {
            items: unsorted,
            flip: order.flip,
            infinity: order.infinity,
            keys: keys.for_count(),
            values: values.as_mut().map(Counted::for_count).unwrap_or_default(),
        };
        count.launch(stream, Work::items(len as u64, target.wave_size), params)
    })
}
