//! The first item that passes a test.

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut, kernel_params};

use crate::compact::{Criterion, Judge};
use crate::kernels::{self, Template, moved_as};
use crate::pred::{Predicate, Test};
use crate::{index, tuning};

/// The index of the first item that passes `predicate`. If none does, it has all bits set.
///
/// The search stops soon after that item, and needs no scratch.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5i32, -1, 7, -3])?;
/// assert_eq!(prims::find(&items, pred::lt(0))?.read()?, 1);
/// assert_eq!(prims::find(&items, pred::eq(6))?.read()?, u64::MAX);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn find<'a, T: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
) -> Result<Scalar<u64>> {
    let mut index = Scalar::new(input.as_slice().stream(), DType::U64)?;
    find_into(input, predicate, &mut index)?;
    Ok(index)
}

/// Like [`find`], into a slice of one `u32`, `i32`, `u64` or `i64`.
pub fn find_into<'a, T: Item, Index: Item>(
    input: impl AsSlice<T>,
    predicate: impl Into<Predicate<'a, T>>,
    mut index: impl AsSliceMut<Index>,
) -> Result<()> {
    run(input.as_slice().erase(), &predicate.into().0, index.as_slice_mut().erase())
}

kernel_params! {
    struct FindParams<'a> {
        input: Slice<'a>,
        criterion: Criterion<'a>,
        index: SliceMut<'a>,
    }
}

fn run(input: Slice<'_>, test: &Test<'_>, mut index: SliceMut<'_>) -> Result<()> {
    let (stream, len) = (input.stream(), input.capacity());
    let judge = Judge::passing(test, input, input.dtype())?;
    index.as_slice().require("the index", stream, 1)?;
    // One value more stands for no item.
    index::require_fit("the index", index.dtype(), len.saturating_add(1))?;
    if len == 0 {
        return index.fill_bytes(0xFF);
    }

    // Items that the judge does not read are not loaded, so one kernel serves all their types.
    let item = judge.item.unwrap_or(DType::U8);
    let tested = judge.criterion.stencil.map_or(item, |stencil| stencil.dtype());
    let rows = tuning::lookup::find(tested.container_bytes());
    let name = Template::new("ww::Find").arg(item).arg(judge.name);
    let name = name.arg(moved_as(Some(index.dtype()))).arg(rows.row_len).arg(rows.rows());
    // SAFETY: the judge has checked what it reads, and the index has the kernel's size.
    let kernel = unsafe { kernels::load(stream, "search/find.cu", name, rows.shape) }?;
    index.fill_bytes(0xFF)?;
    let work = rows.shape.work(len).per_multiprocessor(rows.shape.resident_blocks);
    kernel.launch(stream, work, FindParams { input, criterion: judge.criterion, index })
}
