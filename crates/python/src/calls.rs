//! The calls. Each takes the arguments of its operator in `torch.ops.warpwave`, in that order.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use smallvec::SmallVec;
use warpwave::tensor::ops::{self, Reduction, SearchSorted, Unique};
use warpwave::tensor::{TensorDesc, TensorView};
use warpwave::{DType, Error, Result};

use crate::arguments::{Array, Dims, Int, Number, Results, count};
use crate::bridge::Bridge;
use crate::call::run;
use crate::dtypes::DTypeArgument;
use crate::errors::exception;

/// The input of a call that PyTorch refuses bools for.
fn numbers<'a, 'b>(input: &'a TensorView<'b>) -> Result<&'a TensorView<'b>> {
    match input.desc().dtype() {
        found @ DType::Bool => Err(Error::wrong_type("the input", found, "a number")),
        _ => Ok(input),
    }
}

#[pyfunction]
pub(crate) fn sort(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    descending: bool,
    _stable: Option<bool>,
) -> Results {
    run(bridge, &[input], |x, out| ops::sort(&x[0], dim.0, descending, out))
}

#[pyfunction]
pub(crate) fn argsort(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    descending: bool,
    _stable: Option<bool>,
) -> Results {
    run(bridge, &[input], |x, out| ops::argsort(&x[0], dim.0, descending, out))
}

#[pyfunction]
pub(crate) fn topk(
    bridge: &Bridge,
    input: &Array<'_>,
    k: Int,
    dim: Int,
    largest: bool,
    _sorted: bool,
) -> Results {
    let k = count("k", k)?;
    run(bridge, &[input], |x, out| ops::topk(numbers(&x[0])?, k, dim.0, largest, out))
}

#[pyfunction]
pub(crate) fn kthvalue(
    bridge: &Bridge,
    input: &Array<'_>,
    k: Int,
    dim: Int,
    keepdim: bool,
) -> Results {
    let k = count("k", k)?;
    run(bridge, &[input], |x, out| ops::kthvalue(numbers(&x[0])?, k, dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn cumsum(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Int,
    dtype: Option<DTypeArgument>,
) -> Results {
    run(bridge, &[input], |x, out| ops::cumsum(&x[0], dim.0, dtype.map(|dtype| dtype.0), out))
}

#[pyfunction]
pub(crate) fn sum(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Dims,
    keepdim: bool,
    dtype: Option<DTypeArgument>,
) -> Results {
    run(bridge, &[input], |x, out| {
        ops::sum(&x[0], &dim.0, keepdim, dtype.map(|dtype| dtype.0), out)
    })
}

#[pyfunction]
pub(crate) fn amin(bridge: &Bridge, input: &Array<'_>, dim: Dims, keepdim: bool) -> Results {
    run(bridge, &[input], |x, out| ops::amin(&x[0], &dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn amax(bridge: &Bridge, input: &Array<'_>, dim: Dims, keepdim: bool) -> Results {
    run(bridge, &[input], |x, out| ops::amax(&x[0], &dim.0, keepdim, out))
}

#[pyfunction]
pub(crate) fn argmin(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Option<Int>,
    keepdim: bool,
) -> Results {
    run(bridge, &[input], |x, out| ops::argmin(numbers(&x[0])?, dim.map(|dim| dim.0), keepdim, out))
}

#[pyfunction]
pub(crate) fn argmax(
    bridge: &Bridge,
    input: &Array<'_>,
    dim: Option<Int>,
    keepdim: bool,
) -> Results {
    run(bridge, &[input], |x, out| ops::argmax(numbers(&x[0])?, dim.map(|dim| dim.0), keepdim, out))
}

#[pyfunction]
pub(crate) fn unique(
    bridge: &Bridge,
    input: &Array<'_>,
    _sorted: bool,
    return_inverse: bool,
    return_counts: bool,
    dim: Option<Int>,
) -> Results {
    let options =
        Unique::new().inverse(return_inverse).counts(return_counts).dim(dim.map(|dim| dim.0));
    run(bridge, &[input], |x, out| ops::unique(&x[0], options, out))
}

#[pyfunction]
pub(crate) fn unique_consecutive(
    bridge: &Bridge,
    input: &Array<'_>,
    return_inverse: bool,
    return_counts: bool,
    dim: Option<Int>,
) -> Results {
    let options =
        Unique::new().inverse(return_inverse).counts(return_counts).dim(dim.map(|dim| dim.0));
    run(bridge, &[input], |x, out| ops::unique_consecutive(&x[0], options, out))
}

#[pyfunction]
pub(crate) fn masked_select<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    mask: &Array<'py>,
) -> Results {
    run(bridge, &[input, mask], |x, out| ops::masked_select(&x[0], &x[1], out))
}

#[pyfunction]
pub(crate) fn nonzero(bridge: &Bridge, input: &Array<'_>) -> Results {
    run(bridge, &[input], |x, out| ops::nonzero(&x[0], out))
}

#[pyfunction]
pub(crate) fn searchsorted<'py>(
    bridge: &Bridge,
    sorted_sequence: &Array<'py>,
    input: &Array<'py>,
    out_int32: bool,
    right: bool,
    sorter: Option<&Array<'py>>,
) -> Results {
    let number = Number::of(input)?;
    let arrays = [Some(sorted_sequence), number.is_none().then_some(input), sorter];
    let has_sorter = sorter.is_some();
    run(bridge, &arrays.into_iter().flatten().collect::<SmallVec<[_; 3]>>(), |x, out| {
        let options = SearchSorted::new()
            .right(right)
            .out_int32(out_int32)
            .sorter(x.last().filter(|_| has_sorter).cloned());
        let Some(number) = number else { return ops::searchsorted(&x[0], &x[1], options, out) };
        ops::searchsorted_value(&x[0], number.beside(x[0].desc().dtype()), options, out)
    })
}

#[pyfunction]
pub(crate) fn bincount<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    weights: Option<&Array<'py>>,
    minlength: Int,
) -> Results {
    let minlength = count("minlength", minlength)?;
    let arrays: Vec<_> = std::iter::once(input).chain(weights).collect();
    run(bridge, &arrays, |x, out| ops::bincount(&x[0], x.get(1), minlength, out))
}

#[pyfunction]
pub(crate) fn histc(bridge: &Bridge, input: &Array<'_>, bins: Int, min: f64, max: f64) -> Results {
    let bins = count("bins", bins)?;
    run(bridge, &[input], |x, out| ops::histc(&x[0], bins, min, max, out))
}

#[pyfunction]
pub(crate) fn merge<'py>(bridge: &Bridge, a: &Array<'py>, b: &Array<'py>) -> Results {
    run(bridge, &[a, b], |x, out| ops::merge(&x[0], &x[1], out))
}

#[pyfunction]
pub(crate) fn segmented_sort<'py>(
    bridge: &Bridge,
    input: &Array<'py>,
    offsets: &Array<'py>,
    descending: bool,
) -> Results {
    run(bridge, &[input, offsets], |x, out| ops::segmented_sort(&x[0], &x[1], descending, out))
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are PyTorch's")]
pub(crate) fn segment_reduce<'py>(
    bridge: &Bridge,
    data: &Array<'py>,
    reduce: &str,
    lengths: Option<&Array<'py>>,
    offsets: Option<&Array<'py>>,
    axis: Int,
    trusts_lengths: bool,
    initial: Option<f64>,
) -> Results {
    let reduction: Reduction = reduce.parse().map_err(exception)?;
    // As in PyTorch, offsets win if both are given.
    let missing = || PyRuntimeError::new_err("segment_reduce needs either lengths or offsets");
    let (segments, are_offsets) = (offsets.or(lengths).ok_or_else(missing)?, offsets.is_some());
    run(bridge, &[data, segments], |x, out| {
        let len = segmented_len(x[0].desc(), axis.0, x[1].desc())?;
        if are_offsets {
            return ops::segment_reduce(&x[0], reduction, &x[1], initial, out);
        }
        let total = (!trusts_lengths).then_some(len);
        let offsets = ops::offsets_from_lengths(&x[1], total, out.stream())?;
        ops::segment_reduce(&x[0], reduction, &offsets.view(), initial, out)
    })
}

/// The size of `data` along `axis`, which must be the last dimension of `segments`.
fn segmented_len(data: &TensorDesc, axis: isize, segments: &TensorDesc) -> Result<usize> {
    let dim =
        if axis < 0 { data.rank().checked_add_signed(axis) } else { Some(axis.unsigned_abs()) };
    match dim.filter(|&dim| dim < data.rank()) {
        None => Err(Error::Dim(format!("{data} has no axis {axis}"))),
        Some(dim) if dim + 1 == segments.rank() => Ok(data.sizes()[dim]),
        Some(_) => Err(Error::Invalid(format!(
            "axis {axis} must be the last dimension of the lengths or offsets, which are {segments}"
        ))),
    }
}
