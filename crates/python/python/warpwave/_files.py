"""Safetensors files."""

from __future__ import annotations

import importlib.util
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from . import _native
from ._frameworks import framework_named, framework_of
from ._quantized import FORMATS, QuantizedTensor
from ._types import SupportsDLPack

FilePath = str | os.PathLike[str]
Layout = Literal["native", "gpt-oss", "gpt-oss-original", "modelopt", "compressed-tensors"]


def load(
    path: FilePath | Sequence[FilePath],
    framework: Literal["torch", "numpy", "cupy", "jax"] | None = None,
    device: Any = None,
) -> dict[str, Any]:
    """The tensors of a safetensors file, or of several that are the shards of one checkpoint.

    The parts of a block-scaled tensor, in any layout that `save` knows, become one
    `QuantizedTensor`. `framework` defaults to PyTorch if that is installed, and else to NumPy.
    `device` is a device as that framework names it.
    """
    name = framework or ("torch" if importlib.util.find_spec("torch") else "numpy")
    target = framework_named(name)
    on_host = target if name == "torch" else framework_named("numpy")
    paths = [path] if isinstance(path, str | os.PathLike) else path
    reader = _native.Reader([os.fspath(shard) for shard in paths])

    def read(name: str) -> Any:
        entry = reader.read(on_host.bridge, name)
        kind, shape = entry["kind"], entry["shape"]
        parts = [target.to_device(part, device) for part in entry["parts"]]
        if kind in FORMATS:
            quantized = QuantizedTensor(kind, shape, *parts)
            quantized._reciprocal = entry["reciprocal"]
            return quantized
        has_whole_rows = math.prod(shape[-1:]) % 2 == 0
        return (
            target.as_float4(parts[0], shape) if kind == "float4" and has_whole_rows else parts[0]
        )

    return {name: read(name) for name in reader.names()}


def save(
    tensors: Mapping[str, SupportsDLPack | QuantizedTensor[Any]],
    path: FilePath,
    metadata: Mapping[str, str] | None = None,
    *,
    layout: Layout = "native",
) -> None:
    """Writes arrays and quantized tensors, from any device, to a safetensors file.

    `layout` says how the parts of a quantized tensor are named. If saving fails, a file that was
    at `path` stays as it was.
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a mapping from names to tensors, not {type(tensors).__name__}")
    writer = _native.Writer(path, dict(metadata or {}), layout)
    try:
        for name, tensor in tensors.items():
            if isinstance(tensor, QuantizedTensor):
                parts = [tensor.data, tensor.scales, tensor.global_scale]
                writer.write_quantized(
                    framework_of(tensor.data).bridge,
                    name,
                    (tensor.format, tensor.shape),
                    [part for part in parts if part is not None],
                    tensor._reciprocal,
                )
            else:
                framework = framework_of(tensor)
                writer.write(framework.bridge, name, framework.resolved(tensor))
        writer.finish()
    finally:
        # A traceback would keep the temporary file.
        del writer
