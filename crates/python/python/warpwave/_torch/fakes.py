"""The shapes and types of the operators' results, for tracing. All results are contiguous."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._quantized import FORMATS, part_shapes

Pair = tuple[Tensor, Tensor]
Triple = tuple[Tensor, Tensor, Tensor]


def absent(like: Tensor) -> Tensor:
    """Stands for a result that was not asked for, as an operator cannot give None."""
    return like.new_empty(0, dtype=torch.int64)


def _indices(like: Tensor, shape: Sequence[int]) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


def _pair(like: Tensor, shape: Sequence[int]) -> Pair:
    return like.new_empty(shape), _indices(like, shape)


def _contiguous(result: Tensor) -> Tensor:
    return result.new_empty(result.shape)


def _unknown_size() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


def _resized(shape: Sequence[int], dim: int, size: int) -> list[int]:
    sizes = list(shape) or [1]
    sizes[dim] = size
    return sizes[: len(shape)]


def _check_k(input: Tensor, k: int, dim: int, least: int) -> None:
    size = (input.shape or [1])[dim]
    for fits in (k >= least, k <= size):
        torch._check(fits, lambda: f"k = {k} is out of range; use one from {least} to {size}")


def sort(input: Tensor, *_: Any) -> Pair:
    return _pair(input, input.shape)


def argsort(input: Tensor, *_: Any) -> Tensor:
    return _indices(input, input.shape)


def topk(input: Tensor, k: int, dim: int, *_: Any) -> Pair:
    _check_k(input, k, dim, 0)
    return _pair(input, _resized(input.shape, dim, k))


def kthvalue(input: Tensor, k: int, dim: int, keepdim: bool) -> Pair:
    _check_k(input, k, dim, 1)
    return _pair(input, torch.sum(input, dim, keepdim).shape)


def cumsum(input: Tensor, dim: int, dtype: torch.dtype | None) -> Tensor:
    return _contiguous(torch.cumsum(input, dim, dtype=dtype))


def sum(input: Tensor, dim: list[int] | None, keepdim: bool, dtype: torch.dtype | None) -> Tensor:
    return _contiguous(torch.sum(input, dim, keepdim, dtype=dtype))


def extreme(input: Tensor, dim: list[int] | None, keepdim: bool) -> Tensor:
    return _contiguous(torch.amax(input, dim or (), keepdim))


def arg_extreme(input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    return _indices(input, torch.sum(input, dim, keepdim).shape)


def unique(input: Tensor, sorted: bool, *options: Any) -> Triple:
    return unique_consecutive(input, *options)


def unique_consecutive(input: Tensor, inverse: bool, counts: bool, dim: int | None) -> Triple:
    found = _unknown_size()
    shape = [found] if dim is None else _resized(input.shape, dim, found)
    inverse_shape = input.shape if dim is None else [input.shape[dim]]
    return (
        input.new_empty(shape),
        _indices(input, inverse_shape) if inverse else absent(input),
        _indices(input, [found]) if counts else absent(input),
    )


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    return input.new_empty(_unknown_size())


def nonzero(input: Tensor) -> Tensor:
    return _indices(input, [_unknown_size(), input.dim()])


def searchsorted(sequence: Tensor, input: Tensor | float, out_int32: bool, *_: Any) -> Tensor:
    shape = input.shape if isinstance(input, Tensor) else ()
    return sequence.new_empty(shape, dtype=torch.int32 if out_int32 else torch.int64)


def bincount(input: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    if weights is None:
        return _indices(input, [_unknown_size()])
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    return input.new_empty(_unknown_size(), dtype=dtype)


def histc(input: Tensor, bins: int, *_: Any) -> Tensor:
    return input.new_empty(bins)


def merge(a: Tensor, b: Tensor) -> Tensor:
    return a.new_empty(a.numel() + b.numel(), dtype=torch.promote_types(a.dtype, b.dtype))


def segmented_sort(input: Tensor, *_: Any) -> Pair:
    return _pair(input, input.shape)


def segment_reduce(
    data: Tensor, reduce: str, lengths: Tensor | None, offsets: Tensor | None, axis: int, *_: Any
) -> Tensor:
    if offsets is not None:
        return data.new_empty(_resized(data.shape, axis, offsets.shape[-1] - 1))
    if lengths is None:
        raise RuntimeError("segment_reduce needs either lengths or offsets")
    return data.new_empty(_resized(data.shape, axis, lengths.shape[-1]))


def quantize(input: Tensor, format: str, scale_rule: str) -> Triple:
    return quantized_parts(input, format, input.shape)


def quantized_parts(input: Tensor, format: str, shape: Sequence[int]) -> Triple:
    data, scales = (
        input.new_empty(sizes, dtype=torch.uint8) for sizes in part_shapes(format, shape)
    )
    has_global_scale = FORMATS[format][2]
    return (
        data,
        scales,
        input.new_empty((), dtype=torch.float32) if has_global_scale else absent(input),
    )


def dequantize(
    data: Tensor,
    scales: Tensor,
    global_scale: Tensor | None,
    format: str,
    shape: list[int],
    dtype: torch.dtype | None,
) -> Tensor:
    return data.new_empty(shape, dtype=dtype or torch.float32)


def prepare_weight(
    data: Tensor, scales: Tensor, global_scale: Tensor | None, format: str, shape: list[int]
) -> Tensor:
    return data.new_empty(_native.prepared_bytes(format, shape), dtype=torch.uint8)


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None, format: str, shape: list[int]
) -> Tensor:
    # One meta tensor brings a call here, and a layer that was never loaded must not give numbers.
    devices = {str(tensor.device) for tensor in (input, weight, bias) if tensor is not None}
    if len(devices) > 1:
        raise RuntimeError(f"expected all arrays on the same device, but found {sorted(devices)}")
    if input.dim() == 0 or input.shape[-1] != shape[1]:
        raise RuntimeError(
            f"the last size of the input must be the weight's in_features, {shape[1]}"
        )
    return input.new_empty([*input.shape[:-1], shape[0]])
