"""The calls that put items in order, or rely on their order."""

from __future__ import annotations

import numbers
from typing import Any, Literal

from .._frameworks import framework_of
from .._types import Array, ValuesIndices
from .aliases import ABSENT, axis_as_dim, keepdims_as_keepdim


def sort(
    input: Array,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = None,
    out: tuple[Array, Array] | None = None,
    axis: int = ABSENT,
) -> ValuesIndices[Array]:
    """Like `torch.sort`. It is always stable, and NaNs are the greatest values."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, -1)
    framework = framework_of(input)
    results = framework.calls(input).sort(input, dim, descending, stable)
    if out is not None:
        results = framework.write_out(results, out)
    return framework.pair_types["sort"](results)


def argsort(
    input: Array,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = None,
    out: Array | None = None,
    axis: int = ABSENT,
) -> Array:
    """Like `torch.argsort`. It is always stable."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, -1)
    framework = framework_of(input)
    indices: Array = framework.calls(input).argsort(input, dim, descending, stable)
    return indices if out is None else framework.write_out(indices, out)


def topk(
    input: Array,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[Array, Array] | None = None,
    axis: int = ABSENT,
) -> ValuesIndices[Array]:
    """Like `torch.topk`. The result is always sorted, and ties go to the lowest index."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, -1)
    framework = framework_of(input)
    results = framework.calls(input).topk(input, k, dim, largest, sorted)
    if out is not None:
        results = framework.write_out(results, out)
    return framework.pair_types["topk"](results)


def kthvalue(
    input: Array,
    k: int,
    dim: int = -1,
    keepdim: bool = False,
    *,
    out: tuple[Array, Array] | None = None,
    axis: int = ABSENT,
    keepdims: bool = ABSENT,
) -> ValuesIndices[Array]:
    """Like `torch.kthvalue`: the `k`-th smallest value, counted from 1, and its index."""
    if axis is not ABSENT:
        dim = axis_as_dim(axis, dim, -1)
    if keepdims is not ABSENT:
        keepdim = keepdims_as_keepdim(keepdims, keepdim)
    framework = framework_of(input)
    results = framework.calls(input).kthvalue(input, k, dim, keepdim)
    if out is not None:
        results = framework.write_out(results, out)
    return framework.pair_types["kthvalue"](results)


def segmented_sort(input: Array, offsets: Array, descending: bool = False) -> ValuesIndices[Array]:
    """Sorts each `input[offsets[i]:offsets[i + 1]]` of a vector, stably.

    The indices count from the start of `input`. Items that are in no segment stay where they are.
    """
    framework = framework_of(input)
    results = framework.calls(input, offsets).segmented_sort(input, offsets, descending)
    return framework.pair_types["sort"](results)


def merge(a: Array, b: Array) -> Array:
    """The items of two ascending vectors, in ascending order. Of equal items, `a`'s come first."""
    merged: Array = framework_of(a).calls(a, b).merge(a, b)
    return merged


def searchsorted(
    sorted_sequence: Array,
    input: Array | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    sorter: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Like `torch.searchsorted`. NaNs in the sequence order last."""
    framework = framework_of(sorted_sequence)
    if side is not None:
        if side not in ("left", "right"):
            raise RuntimeError(f"side can only be 'left' or 'right', but is {side!r}")
        if side == "left" and right:
            raise RuntimeError("side='left' contradicts right=True")
        right = side == "right"
    values: Any = input
    is_known = isinstance(input, (float, int, framework.array_type))
    if not is_known and isinstance(input, numbers.Real):
        values = int(input) if isinstance(input, numbers.Integral) else float(input)
    calls = framework.calls(sorted_sequence, values, sorter)
    places: Array = calls.searchsorted(sorted_sequence, values, out_int32, right, sorter)
    return places if out is None else framework.write_out(places, out)
