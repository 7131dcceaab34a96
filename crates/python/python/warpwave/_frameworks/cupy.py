"""CuPy's arrays."""

from __future__ import annotations

import importlib
from typing import Any

from .base import Framework, Lender, capsule_of
from .numpy import numpy_dtype

_NO_SYNCHRONIZATION = -1


class CuPy(Framework):
    """CuPy, on its current stream and with its memory pool."""

    def __init__(self) -> None:
        self._cupy = cupy = importlib.import_module("cupy")
        lent: dict[int, Any] = {}

        def enter(gpu: int) -> int:
            previous: int = cupy.cuda.runtime.getDevice()
            cupy.cuda.runtime.setDevice(gpu)
            return previous

        def allocate(size: int, stream: int) -> int:
            memory = cupy.cuda.alloc(size)
            lent[memory.ptr] = memory
            return int(memory.ptr)

        lender = Lender(
            gpu_count=cupy.cuda.runtime.getDeviceCount,
            enter=enter,
            leave=cupy.cuda.runtime.setDevice,
            current_stream=lambda gpu: cupy.cuda.get_current_stream(gpu).ptr,
            dtype=numpy_dtype,
            empty=lambda shape, strides, dtype: cupy.empty(shape, dtype),
            address=lambda array: array.data.ptr,
            allocate=allocate,
            free=lent.pop,
        )
        super().__init__(cupy.ndarray, lender)

    def export(self, array: Any) -> Any:
        return capsule_of(array, _NO_SYNCHRONIZATION)

    def as_bytes(self, array: Any) -> Any:
        return array.view("uint8")

    def is_recording(self, like: Any) -> bool:
        return bool(self._cupy.cuda.get_current_stream(like.device.id).is_capturing())

    def to_device(self, array: Any, device: Any) -> Any:
        with self._cupy.cuda.Device(getattr(device, "id", device)):
            return self._cupy.asarray(array)

    def wait(self, gpu: int) -> None:
        self._cupy.cuda.Device(gpu).synchronize()
