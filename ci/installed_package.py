"""Checks the installed Python package in an environment that has nothing else but NumPy."""

import importlib.metadata
import sys
from pathlib import Path

import numpy

import warpwave

package = Path(warpwave.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists(), package
distribution = importlib.metadata.distribution("warpwave")
assert not distribution.requires
for field in ("Summary", "Description", "Keywords", "Classifier", "Requires-Python"):
    assert distribution.metadata.get_all(field), field
assert distribution.metadata["License-Expression"] == "MIT"
assert (distribution.read_text("licenses/LICENSE") or "").startswith("MIT License")
for file in distribution.files or []:
    is_code = file.parts[0] == "warpwave" and file.suffix in {
        ".py",
        ".pyc",
        ".pyi",
        ".so",
        ".typed",
    }
    assert is_code or file.parts[0].endswith(".dist-info"), f"{file} is a stray file"
assert warpwave.TensorDesc("float4", (64, 128)).nbytes == 4096
assert warpwave.argsort(numpy.float32([30, 10, 20])).tolist() == [1, 2, 0]
