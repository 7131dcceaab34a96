"""Descriptors of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._frameworks.base import dtype_name


@dataclass(frozen=True, init=False)
class TensorDesc:
    """The type, sizes and strides of a tensor, and the memory that it takes. It needs no device.

    `dtype` is a name, such as "float4", "float6", "bfloat6" or "f32", or a framework's type.
    Strides count elements, and are row-major unless given.
    """

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    nbytes: int
    """The bytes from its first element to its last, rounded up."""
    element_bytes: float
    """The bytes of one element, such as 0.5 or 0.75."""

    def __init__(
        self, dtype: Any, shape: Sequence[int], strides: Sequence[int] | None = None
    ) -> None:
        vars(self).update(_native.describe(dtype_name(dtype), shape, strides))
