//! The calls that put elements in order.

use gpu_core::{DType, Error, Result};
use prims::{Merge, Segments, Sort, TopK};
use runtime::AsSliceMut;

use super::allocate::{Allocate, result, values_and_indices};
use super::dims::{require_elements, vector_len};
use super::layout::{Dense, Rows};
use super::small::{Ranks, Small};
use super::types::{input_type, promote_types};
use crate::TensorView;

/// `x` sorted along `dim`, and the index along `dim` that each element had.
///
/// It is stable, also when `descending`. NaNs are the greatest floats, and the zeros tie.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// let (values, indices) = ops::sort(&x, -1, false, &stream)?;
/// assert_eq!(values.to_vec::<i32>()?, [1, 2, 3, 0, 4, 5]);
/// assert_eq!(indices.to_vec::<i64>()?, [1, 2, 0, 0, 2, 1]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn sort<A: Allocate>(
    x: &TensorView<'_>,
    dim: isize,
    descending: bool,
    out: &A,
) -> Result<(A::Tensor, A::Tensor)> {
    let (rows, dtype) = (Rows::along(x, dim)?, input_type(x)?);
    let (mut values, mut indices) = values_and_indices(out, x, x.desc().sizes())?;
    if let Some(small) = Small::unless_dense(&rows) {
        small.sort(
            Ranks::Among(0..rows.len),
            descending,
            Some(values.as_slice_mut()),
            indices.as_slice_mut(),
        )?;
        return Ok((values, indices));
    }
    let (mut sorted, mut order) =
        (rows.stage(&mut values, rows.len)?, rows.stage(&mut indices, rows.len)?);
    let sort = row_sort(rows.count(), rows.len, descending);
    sort.run_with_indices_into(rows.read(dtype)?, sorted.place(), order.place())?;
    sorted.finish()?;
    order.finish()?;
    Ok((values, indices))
}

/// The indices that [`sort`] gives.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::argsort(&x, -1, true, &stream)?.to_vec::<i64>()?, [0, 2, 1, 1, 2, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn argsort<A: Allocate>(
    x: &TensorView<'_>,
    dim: isize,
    descending: bool,
    out: &A,
) -> Result<A::Tensor> {
    let (rows, dtype) = (Rows::along(x, dim)?, input_type(x)?);
    let mut indices = result(out, x.stream(), DType::I64, x.desc().sizes())?;
    if let Some(small) = Small::unless_dense(&rows) {
        small.sort(Ranks::Among(0..rows.len), descending, None, indices.as_slice_mut())?;
        return Ok(indices);
    }
    let mut order = rows.stage(&mut indices, rows.len)?;
    row_sort(rows.count(), rows.len, descending).argsort_into(rows.read(dtype)?, order.place())?;
    order.finish()?;
    Ok(indices)
}

/// The sort of each of `count` rows of `len` elements.
fn row_sort(count: usize, len: usize, descending: bool) -> Sort<'static> {
    let sort = if descending { Sort::new().descending() } else { Sort::new() };
    if count == 1 { sort } else { sort.segments(Segments::Rows(len)) }
}

/// The first `k` results of [`sort`], which is descending if `largest`.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// let (values, indices) = ops::topk(&x, 2, -1, true, &stream)?;
/// assert_eq!(values.to_vec::<i32>()?, [3, 2, 5, 4]);
/// assert_eq!(indices.to_vec::<i64>()?, [0, 2, 1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn topk<A: Allocate>(
    x: &TensorView<'_>,
    k: usize,
    dim: isize,
    largest: bool,
    out: &A,
) -> Result<(A::Tensor, A::Tensor)> {
    let (rows, dtype) = (Rows::along(x, dim)?, input_type(x)?);
    require_k(x, &rows, k, 0)?;
    // The results of a tensor without dimensions have none either, and so one element.
    let k = if x.desc().rank() == 0 { 1 } else { k };
    let (mut values, mut indices) = values_and_indices(out, x, &rows.sizes_with(k))?;
    if let Some(small) = Small::unless_dense(&rows) {
        small.sort(
            Ranks::Among(0..k),
            largest,
            Some(values.as_slice_mut()),
            indices.as_slice_mut(),
        )?;
        return Ok((values, indices));
    }
    if k > 0 && !x.desc().is_empty() {
        let (mut best, mut places) = (rows.stage(&mut values, k)?, rows.stage(&mut indices, k)?);
        let top = if largest { TopK::largest(k) } else { TopK::smallest(k) };
        for_each_row(top, &rows).run_into(rows.read(dtype)?, best.place(), places.place())?;
        best.finish()?;
        places.finish()?;
    }
    Ok((values, indices))
}

/// The `k`-th results of an ascending [`sort`], counted from 1.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// let (values, indices) = ops::kthvalue(&x, 2, -1, false, &stream)?;
/// assert_eq!(values.to_vec::<i32>()?, [2, 4]);
/// assert_eq!(indices.to_vec::<i64>()?, [2, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn kthvalue<A: Allocate>(
    x: &TensorView<'_>,
    k: usize,
    dim: isize,
    keepdim: bool,
    out: &A,
) -> Result<(A::Tensor, A::Tensor)> {
    let (rows, dtype) = (Rows::along(x, dim)?, input_type(x)?);
    require_elements(x.desc(), rows.dim)?;
    require_k(x, &rows, k, 1)?;
    let mut sizes = rows.sizes_with(1);
    if !keepdim && !sizes.is_empty() {
        sizes.remove(rows.dim);
    }
    let (mut values, mut indices) = values_and_indices(out, x, &sizes)?;
    if let Some(small) = Small::unless_dense(&rows) {
        small.sort(
            Ranks::Among(k - 1..k),
            false,
            Some(values.as_slice_mut()),
            indices.as_slice_mut(),
        )?;
        return Ok((values, indices));
    }
    if !x.desc().is_empty() {
        let search = for_each_row(TopK::smallest(k), &rows);
        search.kth_into(rows.read(dtype)?, &mut values, &mut indices)?;
    }
    Ok((values, indices))
}

fn for_each_row(top: TopK<'static>, rows: &Rows<'_>) -> TopK<'static> {
    if rows.count() == 1 { top } else { top.segments(Segments::Rows(rows.len)) }
}

fn require_k(x: &TensorView<'_>, rows: &Rows<'_>, k: usize, least: usize) -> Result<()> {
    if (least..=rows.len).contains(&k) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "k = {k} is out of range for dimension {} of {}; use one from {least} to {}",
        rows.dim,
        x.desc(),
        rows.len
    )))
}

/// The elements of `a` and `b`, which have one dimension and are ascending, in ascending order. Of
/// equal elements, those of `a` come first. Both are [promoted](promote_types) to one type.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (a, b) = (stream.upload(&[1i32, 4])?, stream.upload(&[2i32, 9])?);
/// let (a, b) = (TensorView::row_major(&a, &[2])?, TensorView::row_major(&b, &[2])?);
/// assert_eq!(ops::merge(&a, &b, &stream)?.to_vec::<i32>()?, [1, 2, 4, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn merge<A: Allocate>(a: &TensorView<'_>, b: &TensorView<'_>, out: &A) -> Result<A::Tensor> {
    let len = vector_len("a", a)?.saturating_add(vector_len("b", b)?);
    let dtype = promote_types(a.desc().dtype(), b.desc().dtype())?;
    a.stream().require_same(b.stream(), "b")?;
    let mut merged = result(out, a.stream(), dtype, &[len])?;
    Merge::new().run_into(Dense::cast(a, dtype)?, Dense::cast(b, dtype)?, &mut merged)?;
    Ok(merged)
}
