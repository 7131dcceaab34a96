"""What the calls need from a framework, and how any library with DLPack gives it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import MethodType, ModuleType
from typing import Any, NamedTuple, TypeVar

from .. import _native
from .._types import ValuesIndices

Out = TypeVar("Out")

# The extension module's function for each operator.
NATIVE_CALLS = {name: getattr(_native.calls, name) for name in _native.calls.__all__}
_DLPACK_VERSION = (1, 3)


class Retyped:
    """An array's memory with other elements, for a framework's `from_dlpack`."""

    def __init__(self, array: Any, dtype: str, lanes: int = 1) -> None:
        self._array, self._dtype, self._lanes = array, dtype, lanes

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        return _native.retype(self._array.__dlpack__(**options), self._dtype, self._lanes)


def capsule_of(array: Any, stream: int | None) -> Any:
    """The array's DLPack capsule, in the latest version that it has."""
    try:
        return array.__dlpack__(stream=stream, max_version=_DLPACK_VERSION)
    except TypeError:  # It is older than DLPack 1.0.
        return array.__dlpack__(stream=stream)


class Lender(NamedTuple):
    """How a framework lends its GPU streams and its stream-ordered allocator.

    The extension module calls these directly, as a Python frame is a real part of a small call.
    """

    gpu_count: Callable[[], int]
    # Makes a GPU the current one, and gives the one that was. The last four work on that GPU.
    enter: Callable[[int], int]
    leave: Callable[[int], Any]
    current_stream: Callable[[int], int]
    # The type with a name such as "float32".
    dtype: Callable[[str], Any]
    # A new array with a shape, its row-major strides and a type.
    empty: Callable[[tuple[int, ...], tuple[int, ...], Any], Any]
    address: Callable[[Any], int]
    # The address of a number of bytes, for a stream.
    allocate: Callable[[int, int], int]
    free: Callable[[int], Any]


class Framework:
    """Any library whose arrays have DLPack.

    Without a `Lender`, work on its GPU arrays runs on a stream of ours and results go to `wrap`.
    So do those on the host, unless a subclass adds `empty_on_host(shape, dtype_name)`, which gives
    a new, row-major array and its address.
    """

    out_of_memory: type[Exception] = MemoryError
    # DLPack's table of C functions. It orders no streams and holds no array, so it is only for a
    # framework whose GPU arrays come with a `Lender`.
    exchange_api: Any = None

    def __init__(self, array_type: type, lender: Lender | None = None) -> None:
        self.array_type, self.lender = array_type, lender
        self.bridge = _native.Bridge(self)
        # Python finds nothing more quickly than an attribute of a module.
        self.direct: Any = ModuleType("direct")
        for name, call in NATIVE_CALLS.items():
            setattr(self.direct, name, MethodType(call, self.bridge))
        # What makes each call's result of its values and indices.
        self.pair_types: dict[str, Callable[[Any], ValuesIndices[Any]]] = dict.fromkeys(
            ("sort", "topk", "kthvalue"), ValuesIndices._make
        )

    def export(self, array: Any) -> Any:
        """A capsule of the array, ready for the stream that the call runs on."""
        return capsule_of(array, _native.own_stream(*array.__dlpack_device__()))

    def wrap(self, result: Any, like: Any) -> Any:
        """The framework's array for `result`, which has DLPack. `like` is an input, or None."""
        if hasattr(like, "__array_namespace__"):
            package = like.__array_namespace__()
        else:
            package = sys.modules.get(self.array_type.__module__.partition(".")[0])
        return package.from_dlpack(result) if hasattr(package, "from_dlpack") else result

    def fence(self, like: Any) -> None:
        """Puts our stream behind all that the framework has queued on the GPU of `like`."""
        self.export(like)

    def calls(self, first: Any, second: Any = None, third: Any = None) -> Any:
        """The functions for a call on these arrays, with the operators' names and arguments."""
        return self.direct

    def write_out(self, results: Any, out: Out) -> Out:
        """Moves the results into the caller's `out`, and returns that."""
        raise TypeError("`out` is only supported with PyTorch's tensors")

    def dtype(self, dtype: Any) -> Any:
        """A `dtype` argument, in the form that `calls` take."""
        return dtype_name(dtype)

    def resolved(self, array: Any) -> Any:
        """The array with its values in memory, where the framework can leave work undone."""
        return array

    def version(self, array: Any) -> int | None:
        """A number that changes when the array is written to, if there is one."""
        return None

    def checksum(self, array: Any) -> int | None:
        """A checksum of the array's bytes, if unpickling can hand it over before it is filled."""
        return None

    def is_recording(self, like: Any) -> bool:
        """Whether a call on `like` would be traced or captured, so that its result may not last."""
        return False

    def shape(self, array: Any) -> tuple[int, ...]:
        """The sizes of an array. DLPack asks for no attribute that has them."""
        sizes = getattr(array, "shape", None)
        return tuple(_native.shape(self.export(array)) if sizes is None else sizes)

    def as_bytes(self, array: Any) -> Any:
        """The same memory as uint8."""
        if str(getattr(array, "dtype", None)) == "uint8":
            return array
        return self.wrap(Retyped(array, "uint8"), array)

    def as_float4(self, array: Any, shape: Sequence[int]) -> Any:
        """The bytes of a float4 tensor of `shape`, in the framework's own type if it has one."""
        return array

    def to_device(self, array: Any, device: Any) -> Any:
        """A host array on `device`, which the framework names in its own way."""
        if device not in (None, "cpu"):
            raise ValueError(f"a {self.array_type.__name__} cannot be on the device {device!r}")
        return array

    def wait(self, gpu: int) -> None:
        """Waits for the streams that the framework has lent on a GPU."""


def dtype_name(dtype: Any) -> str:
    """The name of a type that is given by name, or as any framework's object."""
    if isinstance(dtype, type) and "numpy" in sys.modules:
        dtype = sys.modules["numpy"].dtype(dtype)
    return str(dtype)
