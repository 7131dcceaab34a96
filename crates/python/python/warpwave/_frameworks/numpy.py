"""NumPy's arrays."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any

from .. import _native
from .base import Framework, capsule_of


class NumPy(Framework):
    """NumPy, with the small floats of the package `ml_dtypes`."""

    def __init__(self) -> None:
        self._numpy = importlib.import_module("numpy")
        super().__init__(self._numpy.ndarray)

    def export(self, array: Any) -> Any:
        name = array.dtype.name
        if name == "bfloat16" or name.startswith("float8_"):
            return _native.retype(self.export(array.view(f"u{array.itemsize}")), name, 1)
        try:
            return capsule_of(array, None)
        except BufferError:
            if array.dtype.kind not in "biufc":
                raise TypeError(f"arrays of {array.dtype} are not supported") from None
            # DLPack has no other byte order, and counts strides in whole elements.
            return capsule_of(array.astype(array.dtype.newbyteorder("=")), None)

    def empty_on_host(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = self._numpy.empty(shape, numpy_dtype(dtype))
        return array, array.ctypes.data

    def as_bytes(self, array: Any) -> Any:
        return array.view("uint8")


@functools.cache
def numpy_dtype(name: str) -> Any:
    """The type with a name such as "float32" or "bfloat16"."""
    numpy = importlib.import_module("numpy")
    with contextlib.suppress(TypeError):
        return numpy.dtype(name)
    try:
        return numpy.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        raise TypeError(f"NumPy has no {name}; install the package ml_dtypes") from None
