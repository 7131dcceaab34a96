"""Products with block-scaled weights."""

from __future__ import annotations

import copy
import pickle
from typing import Any, Generic, NamedTuple

from ._frameworks import framework_of
from ._quantized import FORMATS, Format, QuantizedTensor
from ._types import Array


class PreparedWeight(Generic[Array]):
    """A weight of shape (out_features, in_features), repacked for `linear` at about the same size.

    It does not refer to the tensor that it was made from. Its layout may change with any release,
    so it is pickled as what `restore` gives.
    """

    format: Format
    shape: tuple[int, ...]
    _bytes: Array

    def __init__(self, weight: QuantizedTensor[Array]) -> None:
        if not isinstance(weight, QuantizedTensor):
            raise TypeError(
                f"the weight must be a QuantizedTensor, not {type(weight).__name__}; "
                "make one with warpwave.quantize"
            )
        self.format, self.shape = weight.format, weight.shape
        parts = (weight.data, weight.scales, weight.global_scale)
        calls = framework_of(weight.data).calls(*parts)
        self._bytes = calls.prepare_weight(*parts, self.format, self.shape)

    def restore(self) -> QuantizedTensor[Array]:
        """The tensor that it was made from, bit for bit."""
        calls = framework_of(self._bytes).calls(self._bytes)
        data, scales, global_scale = calls.restore_weight(self._bytes, self.format, self.shape)
        global_scale = global_scale if FORMATS[self.format][2] else None
        return QuantizedTensor(self.format, self.shape, data, scales, global_scale)

    def __reduce__(self) -> tuple[Any, ...]:
        weight = self.restore()
        return _unpickle, (weight, _checksums(weight))

    def __deepcopy__(self, memo: dict[int, Any]) -> PreparedWeight[Array]:
        return adopt(self.format, self.shape, copy.deepcopy(self._bytes, memo))

    def __repr__(self) -> str:
        return f"PreparedWeight(format={self.format!r}, shape={self.shape})"


def _checksums(weight: QuantizedTensor[Any]) -> list[int | None]:
    parts = (weight.data, weight.scales, weight.global_scale)
    return [framework_of(part).checksum(part) for part in parts if part is not None]


def _unpickle(weight: QuantizedTensor[Array], checksums: list[int | None]) -> PreparedWeight[Array]:
    """Pickles name this function. It repacks at once, so the parts must have their values."""
    for found, saved in zip(_checksums(weight), checksums, strict=True):
        if found is not None and found != saved:
            raise pickle.UnpicklingError(
                f"the values of {weight} are not those that were saved. Either the file is "
                "damaged, or it has torch.save's old format, which fills tensors too late: save "
                "without _use_new_zipfile_serialization=False, or save a state_dict"
            )
    return PreparedWeight(weight)


def adopt(format: Format, shape: tuple[int, ...], prepared: Array) -> PreparedWeight[Array]:
    """The weight whose prepared bytes these are."""
    weight: PreparedWeight[Array] = object.__new__(PreparedWeight)
    weight.format, weight.shape, weight._bytes = format, shape, prepared
    return weight


class _Kept(NamedTuple):
    """A tensor's prepared form, and what that was made from."""

    prepared: PreparedWeight[Any]
    parts: list[Any]
    versions: list[int | None]


def _prepared_once(weight: QuantizedTensor[Array]) -> PreparedWeight[Array]:
    framework = framework_of(weight.data)
    parts = [part for part in (weight.data, weight.scales, weight.global_scale) if part is not None]
    versions = [framework.version(part) for part in parts]
    kept: _Kept | None = weight._kept
    if kept is not None and all(
        part is old_part and version in (None, old_version)
        for part, old_part, version, old_version in zip(
            parts, kept.parts, versions, kept.versions, strict=True
        )
    ):
        return kept.prepared
    prepared = PreparedWeight(weight)
    if not framework.is_recording(weight.data):
        weight._kept = _Kept(prepared, parts, versions)
    return prepared


def linear(
    input: Array, weight: QuantizedTensor[Array] | PreparedWeight[Array], bias: Array | None = None
) -> Array:
    """`input @ weight.T + bias`, summed in float32 and given in the type of `input`.

    `input` is bfloat16 or float16, of shape (..., in_features). `bias` has its type or float32. A
    `QuantizedTensor` is prepared by the first call, and keeps that copy for the later ones.
    """
    framework = framework_of(input)
    if isinstance(weight, QuantizedTensor):
        weight = _prepared_once(weight)
    elif not isinstance(weight, PreparedWeight):
        raise TypeError(
            "the weight must be a QuantizedTensor or a PreparedWeight, not "
            f"{type(weight).__name__}; make one with warpwave.quantize"
        )
    calls = framework.calls(input, weight._bytes, bias)
    output: Array = calls.linear(input, weight._bytes, bias, weight.format, weight.shape)
    return output
