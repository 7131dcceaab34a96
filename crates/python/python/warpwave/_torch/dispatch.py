"""The way of a call through PyTorch's dispatcher, which costs tens of microseconds."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .._frameworks.base import NATIVE_CALLS


def _as_int_if_integral(argument: Any) -> Any:
    """The dispatcher takes no NumPy integer for a list of dimensions."""
    is_foreign = isinstance(argument, numbers.Integral) and not isinstance(argument, int)
    return int(argument) if is_foreign else argument


def _dispatch(name: str, arguments: tuple[Any, ...]) -> Any:
    operator = getattr(torch.ops.warpwave, name)
    is_number = name == "searchsorted" and not isinstance(arguments[1], Tensor)
    return (operator.Scalar if is_number else operator.default)(*arguments)


def _refuse_tangents(name: str, arguments: tuple[Any, ...]) -> None:
    tensors = (argument for argument in arguments if isinstance(argument, Tensor))
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise NotImplementedError(f"warpwave.{name} has no forward-mode derivative")


def _through_dispatcher(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if is_dynamo_compiling():
            return _dispatch(name, arguments)
        if forward_ad._current_level >= 0:
            _refuse_tangents(name, arguments)
        try:
            return _dispatch(name, tuple(map(_as_int_if_integral, arguments)))
        except RuntimeError as error:
            # The dispatcher's word for what PyTorch's own functions call a TypeError.
            if "Expected a value of type" in str(error):
                raise TypeError(str(error)) from None
            raise

    return call


DISPATCHED = SimpleNamespace(**{name: _through_dispatcher(name) for name in NATIVE_CALLS})
