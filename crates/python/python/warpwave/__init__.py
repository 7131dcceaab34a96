"""GPU sort, top-k, scan, select and quantization for PyTorch, CuPy, JAX and NumPy.

The calls have PyTorch's names and arguments. They take any array with DLPack, and give the same
kind of array on the same device. Arrays on the host travel to the default device and back.
"""

import importlib as _importlib
import os as _os
import typing as _typing

from . import _native
from ._calls.ordering import argsort, kthvalue, merge, searchsorted, segmented_sort, sort, topk
from ._calls.reducing import (
    amax,
    amin,
    argmax,
    argmin,
    bincount,
    cumsum,
    histc,
    segment_reduce,
    sum,
)
from ._calls.selecting import masked_select, nonzero, unique, unique_consecutive
from ._desc import TensorDesc
from ._devices import empty_cache, synchronize
from ._files import load, save
from ._imports import when_imported as _when_imported
from ._linear import PreparedWeight, linear
from ._quantized import QuantizedTensor, quantize
from ._types import ValuesIndices

__version__: str = _native.VERSION

__all__ = [
    "PreparedWeight",
    "QuantizedTensor",
    "TensorDesc",
    "ValuesIndices",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "cumsum",
    "empty_cache",
    "histc",
    "kthvalue",
    "linear",
    "load",
    "masked_select",
    "merge",
    "nonzero",
    "quantize",
    "save",
    "searchsorted",
    "segment_reduce",
    "segmented_sort",
    "sort",
    "sum",
    "synchronize",
    "topk",
    "unique",
    "unique_consecutive",
]

_os.register_at_fork(after_in_child=_native.forget_devices)
_when_imported("torch", then_import="warpwave._torch")

if _typing.TYPE_CHECKING:
    from . import distributed as distributed
    from . import nn as nn
else:

    def __getattr__(name: str) -> object:
        # They need PyTorch, so they are only imported on request.
        if name in ("distributed", "nn"):
            return _importlib.import_module(f"warpwave.{name}")
        raise AttributeError(f"module 'warpwave' has no attribute {name!r}")
