"""Writes the input of the npy example, or checks its output, without NumPy."""

import struct
import sys
from pathlib import Path

KEYS = [index * 7919 % 10007 - 5000 for index in range(10000)]
LAYOUT = f"<{len(KEYS)}i"

action, path = sys.argv[1], Path(sys.argv[2])
if action == "write":
    fields = str({"descr": "<i4", "fortran_order": False, "shape": (len(KEYS),)})
    header = fields.ljust(117).encode() + b"\n"  # The data starts at a multiple of 64.
    start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header))
    path.write_bytes(start + header + struct.pack(LAYOUT, *KEYS))
elif not path.read_bytes().endswith(b"\n" + struct.pack(LAYOUT, *sorted(KEYS))):
    sys.exit(f"{path} does not hold the sorted keys")
