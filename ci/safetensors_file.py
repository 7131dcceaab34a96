"""Writes the input of the quantize example, or checks its MXFP4 output, without any package."""

import json
import math
import struct
import sys
from pathlib import Path

# The type, the shape and the bytes.
Tensor = tuple[str, list[int], bytes]


def floats(shape: list[int], values: list[float]) -> Tensor:
    return "F32", shape, struct.pack(f"<{len(values)}f", *values)


def write(path: Path, tensors: dict[str, Tensor]) -> None:
    header, data = {}, b""
    for name, (dtype, shape, content) in tensors.items():
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += content
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read(path: Path) -> dict[str, Tensor]:
    content = path.read_bytes()
    data_start = 8 + struct.unpack_from("<Q", content)[0]
    header, data = json.loads(content[8:data_start]), content[data_start:]
    header.pop("__metadata__", None)
    return {
        name: (entry["dtype"], entry["shape"], data[slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


WEIGHT = {"weight": floats([2, 32], [0.5, 6.0] * 16 + [-4.0, 8.0] * 16)}
QUANTIZED = {
    "weight.data": ("U8", [2, 16], b"\x71" * 16 + b"\x6c" * 16),
    "weight.scales": ("U8", [2, 1], bytes([127, 128])),
}
SPARED = {
    "bias": floats([32], [0.1] * 32),
    "column": floats([3, 1], [0.1] * 3),
    "mask": floats([1, 32], [0.0] * 31 + [-math.inf]),
    "fp8.weight": ("F8_E4M3", [1, 32], bytes(range(32))),
    "fp8.weight_scale_inv": floats([1, 32], [0.1] * 32),
}

action, path = sys.argv[1], Path(sys.argv[2])
if action == "write":
    write(path, WEIGHT | SPARED)
elif (found := read(path)) != QUANTIZED | SPARED:
    sys.exit(f"{path} should have only its weight quantized, but holds {found}")
