"""Tensors in the block-scaled formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, Literal

from . import _native
from ._frameworks import framework_of
from ._frameworks.base import Retyped
from ._types import Array, SupportsDLPack

Format = Literal["mxfp4", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp8_e4m3", "mxfp8_e5m2", "nvfp4"]
ScaleRule = Literal["floor", "rceil", "ceil", "even"]

# For each: the bits of an element, the length of a block, and whether it has a global scale.
FORMATS = _native.block_formats()
_FLOAT4_LANES = {"torch": 2, "jax": 1}


def _facts(format: str) -> tuple[int, int, bool]:
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}; use one of {', '.join(FORMATS)}")
    return FORMATS[format]


def part_shapes(format: str, shape: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shapes of the data and of the scales, in bytes. The sizes may be symbolic."""
    bits, block_len, _ = _facts(format)
    blocks = ((shape[-1] if len(shape) > 0 else 1) + block_len - 1) // block_len
    return (*shape[:-1], blocks * (block_len * bits // 8)), (*shape[:-1], blocks)


class QuantizedTensor(Generic[Array]):
    """A block-scaled tensor. Blocks run along the last dimension, and rows are padded to them.

    `quantize` and `load` make one. The constructor joins parts from elsewhere without copying them:
    `data` and `scales` are uint8, or of a small float type, which includes packed float4 in the
    forms of both PyTorch and JAX.
    """

    format: Format
    shape: tuple[int, ...]
    """The shape of the values, without the padding."""
    data: Array
    """The packed elements, as uint8. The first of a row is in the lowest bits of its first byte."""
    scales: Array
    """A uint8 for each block: an E8M0, or an E4M3 in NVFP4."""
    global_scale: Array | None
    """NVFP4's float32 that multiplies every value."""
    # The global scale's reciprocal as a file had it, so that saving gives the same bits.
    _reciprocal: float | None = None
    # What `linear` has prepared from it.
    _kept: Any = None

    def __init__(
        self,
        format: Format,
        shape: Sequence[int],
        data: Array,
        scales: Array,
        global_scale: Array | None = None,
    ) -> None:
        if _facts(format)[2] != (global_scale is not None):
            problem = "needs a" if global_scale is None else "has no"
            raise ValueError(f"{format} {problem} global scale")
        self.format, self.shape, self.global_scale = format, tuple(shape), global_scale
        data_shape, scales_shape = part_shapes(format, self.shape)
        self.data = self._as_part("data", data, data_shape)
        self.scales = self._as_part("scales", scales, scales_shape)

    def _as_part(self, name: str, array: Array, shape: tuple[int, ...]) -> Array:
        part: Array = framework_of(array).as_bytes(array)
        found = tuple(getattr(part, "shape", shape))
        if found != shape:
            raise ValueError(
                f"the {name} of {self.format} {self.shape} must be bytes of shape {shape}, "
                f"but are {found}"
            )
        return part

    def dequantize(self, dtype: Any = None) -> Array:
        """The values, as float32 unless `dtype` is float16 or bfloat16."""
        framework = framework_of(self.data)
        dtype = None if dtype is None else framework.dtype(dtype)
        data, scales, scale = self.data, self.scales, self.global_scale
        calls = framework.calls(data, scales, scale)
        values: Array = calls.dequantize(data, scales, scale, self.format, self.shape, dtype)
        return values

    def float4(self, form: Literal["torch", "jax"]) -> SupportsDLPack:
        """The data of a 4-bit format as float4, without a copy, for a framework's `from_dlpack`.

        In PyTorch's form an element is a pair in a byte. In JAX's it is a single value, so the last
        size is twice as large.
        """
        if form not in _FLOAT4_LANES:
            raise ValueError(f"unknown form {form!r}; use one of {', '.join(_FLOAT4_LANES)}")
        if FORMATS[self.format][0] != 4:
            raise ValueError(f"the elements of {self.format} are not float4")
        return Retyped(self.data, "float4", _FLOAT4_LANES[form])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}

    def __repr__(self) -> str:
        return f"QuantizedTensor(format={self.format!r}, shape={self.shape})"


def quantize(
    input: Array, format: Format, scale_rule: ScaleRule = "floor"
) -> QuantizedTensor[Array]:
    """Quantizes float32, float16 or bfloat16, in blocks along the last dimension.

    `scale_rule` chooses the power of two of an MX block, and makes no difference to NVFP4.
    """
    framework = framework_of(input)
    data, scales, scale = framework.calls(input).quantize(input, format, scale_rule)
    # The constructor's checks would be a quarter of a small call.
    quantized: QuantizedTensor[Array] = object.__new__(QuantizedTensor)
    quantized.format, quantized.shape = format, framework.shape(input)
    quantized.data, quantized.scales = data, scales
    quantized.global_scale = scale if FORMATS[format][2] else None
    return quantized
