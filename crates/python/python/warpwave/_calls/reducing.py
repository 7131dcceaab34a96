"""The calls that combine or count items."""

from __future__ import annotations

from typing import Any, Literal

from .._frameworks import framework_of
from .._frameworks.base import Framework
from .._types import Array
from .aliases import ABSENT, axis_as_dim, keepdims_as_keepdim

Dims = int | tuple[int, ...] | list[int] | None


def cumsum(
    input: Array,
    dim: int = ABSENT,
    *,
    dtype: Any = None,
    out: Array | None = None,
    axis: int = ABSENT,
) -> Array:
    """Like `torch.cumsum`, which needs `dim` or `axis`. The same input gives the same bits."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, ABSENT)
    if dim is ABSENT:
        raise TypeError("cumsum needs a dim")
    framework = framework_of(input)
    if dtype is not None or out is not None:
        dtype = _sum_dtype(framework, dtype, out)
    sums: Array = framework.calls(input).cumsum(input, dim, dtype)
    return sums if out is None else framework.write_out(sums, out)


def sum(
    input: Array,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Array | None = None,
    axis: Dims = ABSENT,
    keepdims: bool = ABSENT,
) -> Array:
    """Like `torch.sum`. The same input gives the same bits."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, None)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    if dtype is not None or out is not None:
        dtype = _sum_dtype(framework, dtype, out)
    sums: Array = framework.calls(input).sum(input, dim, keepdim, dtype)
    return sums if out is None else framework.write_out(sums, out)


def _sum_dtype(framework: Framework, dtype: Any, out: Any) -> Any:
    if dtype is None:
        dtype = getattr(out, "dtype", None)
    return None if dtype is None else framework.dtype(dtype)


def amin(
    input: Array,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Array | None = None,
    axis: Dims = ABSENT,
    keepdims: bool = ABSENT,
) -> Array:
    """Like `torch.amin`. A NaN among the values is the result."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, None)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    least: Array = framework.calls(input).amin(input, dim, keepdim)
    return least if out is None else framework.write_out(least, out)


def amax(
    input: Array,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Array | None = None,
    axis: Dims = ABSENT,
    keepdims: bool = ABSENT,
) -> Array:
    """Like `torch.amax`. A NaN among the values is the result."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, None)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    greatest: Array = framework.calls(input).amax(input, dim, keepdim)
    return greatest if out is None else framework.write_out(greatest, out)


def argmin(
    input: Array,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Array | None = None,
    axis: int | None = ABSENT,
    keepdims: bool = ABSENT,
) -> Array:
    """Like `torch.argmin`. Ties go to the lowest index."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, None)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    indices: Array = framework.calls(input).argmin(input, dim, keepdim)
    return indices if out is None else framework.write_out(indices, out)


def argmax(
    input: Array,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Array | None = None,
    axis: int | None = ABSENT,
    keepdims: bool = ABSENT,
) -> Array:
    """Like `torch.argmax`. Ties go to the lowest index."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, None)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    indices: Array = framework.calls(input).argmax(input, dim, keepdim)
    return indices if out is None else framework.write_out(indices, out)


def segment_reduce(
    data: Array,
    reduce: Literal["sum", "mean", "min", "max", "prod"],
    *,
    lengths: Array | None = None,
    offsets: Array | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Array:
    """Like `torch.segment_reduce`: reduces each `data[offsets[i]:offsets[i + 1]]`.

    It does not wait, so bad `offsets` or `lengths` raise their RuntimeError later. With `unsafe`,
    the lengths may add up to less than the size of `axis`.
    """
    calls = framework_of(data).calls(data, lengths, offsets)
    reduced: Array = calls.segment_reduce(data, reduce, lengths, offsets, axis, unsafe, initial)
    return reduced


def bincount(input: Array, weights: Array | None = None, minlength: int = 0) -> Array:
    """Like `torch.bincount`. The same input gives the same bits. It waits for the device."""
    counts: Array = framework_of(input).calls(input, weights).bincount(input, weights, minlength)
    return counts


def histc(
    input: Array, bins: int = 100, min: float = 0, max: float = 0, *, out: Array | None = None
) -> Array:
    """Like `torch.histc`. If `min` equals `max`, the data's range is found without a wait."""
    framework = framework_of(input)
    counts: Array = framework.calls(input).histc(input, bins, min, max)
    return counts if out is None else framework.write_out(counts, out)
