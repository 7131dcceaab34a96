"""Which framework an array belongs to. None of them is imported before use."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .base import Framework
from .cupy import CuPy
from .jax import Jax
from .numpy import NumPy

_BUILT_IN = {"numpy": (NumPy, "ndarray"), "cupy": (CuPy, "ndarray"), "jax": (Jax, "Array")}

# `warpwave._torch` sets it as soon as PyTorch has been imported.
pytorch: Framework | None = None
_by_name: dict[str, Framework] = {}
_by_type: dict[type, Framework] = {}


def framework_of(array: Any) -> Framework:
    """The framework that a call with `array` as its first argument works for."""
    # This is all that `torch.compile` sees, so it does not depend on the tables.
    if pytorch is not None and isinstance(array, pytorch.array_type):
        return pytorch
    return _by_type.get(type(array)) or _identify(array)


def _identify(array: Any) -> Framework:
    for name, (_, array_type) in _BUILT_IN.items():
        if isinstance(array, getattr(sys.modules.get(name), array_type, ())):
            return _by_type.setdefault(type(array), framework_named(name))
    if not (hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__")):
        raise TypeError(f"expected an array with DLPack, but got {type(array).__name__}")
    return _by_type.setdefault(type(array), Framework(type(array)))


def framework_named(name: str) -> Framework:
    """Imports a framework."""
    if name == "torch":
        found: Framework = importlib.import_module("warpwave._torch").FRAMEWORK
        return found
    if name not in _BUILT_IN:
        raise ValueError(f"unknown framework {name!r}; use one of torch, {', '.join(_BUILT_IN)}")
    return _by_name.get(name) or _by_name.setdefault(name, _BUILT_IN[name][0]())


def frameworks_in_use() -> list[Framework]:
    """Those that may have lent a stream."""
    return [*_by_name.values(), *([pytorch] if pytorch else [])]
