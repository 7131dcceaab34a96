"""JAX's arrays."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

from .base import Framework


class Jax(Framework):
    """JAX, outside `jit`."""

    def __init__(self) -> None:
        self._jax = importlib.import_module("jax")
        self._advance = self._jax.jit(lambda token: token + 1)
        self._tokens: dict[Any, Any] = {}
        super().__init__(self._jax.Array)

    def export(self, array: Any) -> Any:
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError("warpwave needs an array's values, so JAX cannot trace it")
        return super().export(array)

    def wrap(self, result: Any, like: Any) -> Any:
        # JAX can split the host into several devices, which DLPack does not tell apart.
        return self._jax.numpy.from_dlpack(result, device=like if like is None else like.device)

    def fence(self, like: Any) -> None:
        # Exporting only waits for the work that made the array, so this one is made now.
        (device,) = like.devices()
        if device not in self._tokens:
            self._tokens[device] = self._jax.device_put(0, device)
        self.export(self._advance(self._tokens[device]))

    def as_float4(self, array: Any, shape: Sequence[int]) -> Any:
        # JAX imports no 4-bit type through DLPack.
        values = self._jax.lax.bitcast_convert_type(array, self._jax.numpy.float4_e2m1fn)
        return values.reshape(shape)

    def to_device(self, array: Any, device: Any) -> Any:
        return self._jax.device_put(array, device)
