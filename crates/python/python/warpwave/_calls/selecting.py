"""The calls whose result's size depends on the data. They wait for the device."""

from __future__ import annotations

from typing import Any, Literal, overload

from .._frameworks import framework_of
from .._types import Array


def unique(
    input: Array,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Like `torch.unique`. The values are always sorted. It waits for the device."""
    calls = framework_of(input).calls(input)
    found = calls.unique(input, sorted, return_inverse, return_counts, dim)
    return _requested(found, return_inverse, return_counts)


def unique_consecutive(
    input: Array, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `torch.unique_consecutive`. It waits for the device."""
    calls = framework_of(input).calls(input)
    found = calls.unique_consecutive(input, return_inverse, return_counts, dim)
    return _requested(found, return_inverse, return_counts)


def _requested(found: tuple[Any, Any, Any], with_inverse: bool, with_counts: bool) -> Any:
    values, inverse, counts = found
    if with_inverse:
        return (values, inverse, counts) if with_counts else (values, inverse)
    return (values, counts) if with_counts else values


def masked_select(input: Array, mask: Array, *, out: Array | None = None) -> Array:
    """Like `torch.masked_select`. It waits for the device."""
    framework = framework_of(input)
    chosen: Array = framework.calls(input, mask).masked_select(input, mask)
    return chosen if out is None else framework.write_out(chosen, out)


@overload
def nonzero(
    input: Array, *, as_tuple: Literal[False] = False, out: Array | None = None
) -> Array: ...
@overload
def nonzero(input: Array, *, as_tuple: Literal[True]) -> tuple[Array, ...]: ...
def nonzero(input: Any, *, as_tuple: bool = False, out: Any = None) -> Any:
    """Like `torch.nonzero`. It waits for the device."""
    framework = framework_of(input)
    if not as_tuple:
        coordinates = framework.calls(input).nonzero(input)
        return coordinates if out is None else framework.write_out(coordinates, out)
    if out is not None:
        raise TypeError("nonzero takes no `out` together with `as_tuple`")
    input = input if input.ndim else input[None]
    coordinates = framework.calls(input).nonzero(input)
    return tuple(coordinates[:, dim] for dim in range(coordinates.shape[1]))
