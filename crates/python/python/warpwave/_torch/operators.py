"""The table of `torch.ops.warpwave`.

To add an operator, give it a function in the extension module with the same name and arguments, a
row here, and a public function that hands those arguments to its framework's `calls`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .. import _native
from .._frameworks.base import NATIVE_CALLS
from . import fakes, gradients
from .gradients import Gradient

_LIBRARY = torch.library.Library("warpwave", "DEF")

_PAIR = "(Tensor values, Tensor indices)"
_UNIQUES = "(Tensor values, Tensor inverse, Tensor counts)"
_SORT = "Tensor input, int dim=-1, bool descending=False, bool? stable=None"
_EXTREME = "(Tensor input, int[1]? dim=None, bool keepdim=False) -> Tensor"
_ARG_EXTREME = "(Tensor input, int? dim=None, bool keepdim=False) -> Tensor"
_RUNS = "bool return_inverse=False, bool return_counts=False, int? dim=None"
_WEIGHT = "str format, int[] shape"
_SEARCH = "bool out_int32=False, bool right=False, Tensor? sorter=None"


@dataclass(frozen=True)
class Operator:
    """A schema, with what PyTorch needs to trace the call and to differentiate it."""

    schema: str
    fake: Callable[..., Any]
    gradient: Gradient = gradients.NONE
    # Whether the size of a result depends on the data.
    waits: bool = False


OPERATORS = (
    Operator(f"sort({_SORT}) -> {_PAIR}", fakes.sort, gradients.SORT),
    Operator(f"argsort({_SORT}) -> Tensor", fakes.argsort),
    Operator(
        f"topk(Tensor input, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> {_PAIR}",
        fakes.topk,
        gradients.TOPK,
    ),
    Operator(
        f"kthvalue(Tensor input, SymInt k, int dim=-1, bool keepdim=False) -> {_PAIR}",
        fakes.kthvalue,
        gradients.KTHVALUE,
    ),
    Operator(
        "cumsum(Tensor input, int dim, ScalarType? dtype=None) -> Tensor",
        fakes.cumsum,
        gradients.CUMSUM,
    ),
    Operator(
        "sum(Tensor input, int[1]? dim=None, bool keepdim=False, ScalarType? dtype=None) -> Tensor",
        fakes.sum,
        gradients.SUM,
    ),
    Operator(f"amin{_EXTREME}", fakes.extreme, gradients.EXTREME),
    Operator(f"amax{_EXTREME}", fakes.extreme, gradients.EXTREME),
    Operator(f"argmin{_ARG_EXTREME}", fakes.arg_extreme),
    Operator(f"argmax{_ARG_EXTREME}", fakes.arg_extreme),
    Operator(
        f"unique(Tensor input, bool sorted=True, {_RUNS}) -> {_UNIQUES}",
        fakes.unique,
        gradients.MISSING,
        waits=True,
    ),
    Operator(
        f"unique_consecutive(Tensor input, {_RUNS}) -> {_UNIQUES}",
        fakes.unique_consecutive,
        gradients.MISSING,
        waits=True,
    ),
    Operator(
        "masked_select(Tensor input, Tensor mask) -> Tensor",
        fakes.masked_select,
        gradients.MASKED_SELECT,
        waits=True,
    ),
    Operator("nonzero(Tensor input) -> Tensor", fakes.nonzero, waits=True),
    Operator(
        f"searchsorted(Tensor sorted_sequence, Tensor input, {_SEARCH}) -> Tensor",
        fakes.searchsorted,
    ),
    Operator(
        f"searchsorted.Scalar(Tensor sorted_sequence, Scalar input, {_SEARCH}) -> Tensor",
        fakes.searchsorted,
    ),
    Operator(
        "bincount(Tensor input, Tensor? weights=None, SymInt minlength=0) -> Tensor",
        fakes.bincount,
        gradients.MISSING,
        waits=True,
    ),
    Operator(
        "histc(Tensor input, SymInt bins=100, Scalar min=0, Scalar max=0) -> Tensor", fakes.histc
    ),
    Operator("merge(Tensor a, Tensor b) -> Tensor", fakes.merge, gradients.MISSING),
    Operator(
        f"segmented_sort(Tensor input, Tensor offsets, bool descending=False) -> {_PAIR}",
        fakes.segmented_sort,
        gradients.SEGMENTED_SORT,
    ),
    Operator(
        "segment_reduce(Tensor data, str reduce, Tensor? lengths=None, Tensor? offsets=None,"
        " int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
        fakes.segment_reduce,
        gradients.MISSING,
    ),
    Operator(
        'quantize(Tensor input, str format, str scale_rule="floor")'
        " -> (Tensor data, Tensor scales, Tensor global_scale)",
        fakes.quantize,
    ),
    Operator(
        "dequantize(Tensor data, Tensor scales, Tensor? global_scale, str format, SymInt[] shape,"
        " ScalarType? dtype=None) -> Tensor",
        fakes.dequantize,
    ),
    Operator(
        f"prepare_weight(Tensor data, Tensor scales, Tensor? global_scale, {_WEIGHT}) -> Tensor",
        fakes.prepare_weight,
    ),
    Operator(
        f"restore_weight(Tensor weight, {_WEIGHT})"
        " -> (Tensor data, Tensor scales, Tensor global_scale)",
        fakes.quantized_parts,
    ),
    Operator(
        f"linear(Tensor input, Tensor weight, Tensor? bias, {_WEIGHT}) -> Tensor",
        fakes.linear,
        gradients.LINEAR,
    ),
)


def register(bridge: _native.Bridge) -> None:
    """Defines every operator."""
    for operator in OPERATORS:
        name = operator.schema.partition("(")[0]
        tags = [torch.Tag.pt2_compliant_tag]
        if operator.waits:
            tags.append(torch.Tag.dynamic_output_shape)
            if hasattr(torch.Tag, "cudagraph_unsafe"):
                tags.append(torch.Tag.cudagraph_unsafe)
        _LIBRARY.define(operator.schema, tags=tags)

        schema = torch._C.parse_schema(operator.schema)
        defaults = tuple(argument.default_value for argument in schema.arguments)
        kernel = _kernel(bridge, NATIVE_CALLS[schema.name])
        for device in ("CPU", "CUDA"):
            _LIBRARY.impl(name, _with_defaults(kernel, defaults), device)
        qualified = f"warpwave::{name}"
        torch.library.register_fake(
            qualified, _with_defaults(operator.fake, defaults), lib=_LIBRARY
        )
        setup, backward = operator.gradient
        torch.library.register_autograd(qualified, backward, setup_context=setup, lib=_LIBRARY)


def _kernel(bridge: _native.Bridge, function: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(*arguments: Any) -> Any:
        results = function(bridge, *arguments)
        if not isinstance(results, tuple):
            return results
        return tuple(fakes.absent(arguments[0]) if result is None else result for result in results)

    return kernel


def _with_defaults(function: Callable[..., Any], defaults: tuple[Any, ...]) -> Callable[..., Any]:
    """The dispatcher leaves out the last arguments where they have their defaults."""
    return lambda *arguments: function(*arguments, *defaults[len(arguments) :])
