"""PyTorch's streams and memory, and the choice between a direct call and its dispatcher."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils.dlpack import to_dlpack

from .._frameworks.base import Framework, Lender, Out
from .dispatch import DISPATCHED

_C = torch._C
_DTYPES = {name: dtype for name, dtype in vars(torch).items() if isinstance(dtype, torch.dtype)}
_DTYPES |= {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
_DTYPES_OF_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}
# Unlike a method, this is not first looked for in the tensor's own attributes.
_is_neg = Tensor.is_neg
_PLAIN_TYPES = frozenset([Tensor, torch.nn.Parameter])


def _lender() -> Lender | None:
    """The functions behind `torch.cuda`, which Inductor's own code calls too."""
    if not torch.backends.cuda.is_built():
        return None
    return Lender(
        gpu_count=_C._cuda_getDeviceCount,
        enter=_C._cuda_exchangeDevice,
        leave=_C._cuda_maybeExchangeDevice,
        current_stream=_C._cuda_getCurrentRawStream,
        dtype=_DTYPES.__getitem__,
        empty=_C._dynamo.guards._empty_strided_cuda,
        address=Tensor.data_ptr,
        allocate=_C._cuda_cudaCachingAllocator_raw_alloc,
        free=_C._cuda_cudaCachingAllocator_raw_delete,
    )


def _needs_dispatcher(argument: Any) -> bool:
    """Whether PyTorch has more to do for a call with this argument than to run it."""
    if type(argument) not in _PLAIN_TYPES:
        # PyTorch would crash on a mock, which `isinstance` takes for a tensor.
        return issubclass(type(argument), Tensor)
    is_special: bool = argument.is_meta or _is_neg(argument)
    return is_special or (argument.requires_grad and is_grad_enabled())


def _check_out(result: Tensor, out: Any) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"`out` must hold tensors, not {type(out).__name__}")
    if (out.dtype, out.device) != (result.dtype, result.device):
        raise RuntimeError(
            f"expected `out` to be {result.dtype} on {result.device}, "
            f"but it is {out.dtype} on {out.device}"
        )
    if is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise RuntimeError("a call with `out` has no gradient, but an argument requires one")


class PyTorch(Framework):
    """PyTorch, on its current stream and with its caching allocator."""

    out_of_memory = torch.OutOfMemoryError
    exchange_api = getattr(Tensor, "__dlpack_c_exchange_api__", None)

    def __init__(self) -> None:
        super().__init__(Tensor, _lender())
        self.pair_types = {name: getattr(torch.return_types, name) for name in self.pair_types}

    def export(self, array: Tensor) -> Any:
        if not issubclass(type(array), Tensor):
            raise TypeError(f"expected a torch.Tensor, but got {type(array).__name__}")
        if array.layout != torch.strided or array.is_nested or array.is_quantized:
            raise NotImplementedError(
                "warpwave takes only strided tensors, not sparse, nested, quantized or MKL-DNN ones"
            )
        # Unlike `__dlpack__`, this takes a tensor with gradients, and does not look at streams.
        return to_dlpack(array)

    def empty_on_host(self, shape: tuple[int, ...], dtype: str) -> tuple[Tensor, int]:
        tensor = torch.empty(shape, dtype=_DTYPES[dtype], device="cpu")
        return tensor, tensor.data_ptr()

    def calls(self, first: Any, second: Any = None, third: Any = None) -> Any:
        if (
            is_dynamo_compiling()
            or _len_torch_dispatch_stack()
            or _are_functorch_transforms_active()
            or _is_tracing()
            or forward_ad._current_level >= 0
            or _needs_dispatcher(first)
            or (second is not None and _needs_dispatcher(second))
            or (third is not None and _needs_dispatcher(third))
        ):
            return DISPATCHED
        return self.direct

    def write_out(self, results: Any, out: Out) -> Out:
        pairs: list[tuple[Tensor, Any]]
        if isinstance(results, Tensor):
            pairs = [(results, out)]
        elif isinstance(out, tuple | list) and len(out) == len(results):
            pairs = list(zip(results, out, strict=True))
        else:
            raise TypeError(f"`out` must be a tuple of {len(results)} tensors")
        for result, target in pairs:
            _check_out(result, target)
        for result, target in pairs:
            (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
        return out

    def dtype(self, dtype: Any) -> Any:
        if isinstance(dtype, str):
            dtype = _DTYPES.get(dtype, dtype)
        elif isinstance(dtype, type):
            dtype = _DTYPES_OF_NUMBERS.get(dtype, dtype)
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"dtype must be a torch.dtype, not {dtype!r}")
        return dtype

    def resolved(self, array: Tensor) -> Tensor:
        return array.resolve_neg()

    def version(self, array: Tensor) -> int | None:
        return None if is_dynamo_compiling() or array.is_inference() else int(array._version)

    def checksum(self, array: Tensor) -> int | None:
        if array.is_meta or type(array) is not Tensor:
            return None
        host = array.cpu().contiguous()
        return zlib.crc32((ctypes.c_char * host.nbytes).from_address(host.data_ptr()))

    def is_recording(self, like: Tensor) -> bool:
        if is_dynamo_compiling() or self.calls(like) is DISPATCHED:
            return True
        return bool(like.is_cuda and torch.cuda.is_current_stream_capturing())

    def as_bytes(self, array: Tensor) -> Tensor:
        return array if array.dtype == torch.uint8 else array.view(torch.uint8)

    def as_float4(self, array: Tensor, shape: Sequence[int]) -> Tensor:
        return array.view(_DTYPES.get("float4_e2m1fn_x2", torch.uint8))

    def to_device(self, array: Tensor, device: Any) -> Tensor:
        return array if device is None else array.to(device)

    def wait(self, gpu: int) -> None:
        torch.cuda.synchronize(gpu)
