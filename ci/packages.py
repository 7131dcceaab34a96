"""What install.sh needs to know of the workspace, and its check of the unpacked packages.

Usage: packages.py target | published | check FOLDER...
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

METADATA = ("description", "license", "readme", "keywords", "categories", "rust_version")
TOP_FILES = {
    ".cargo_vcs_info.json",
    "Cargo.lock",
    "Cargo.toml",
    "Cargo.toml.orig",
    "LICENSE",
    "README.md",
}
SOURCE_FOLDERS = {"src", "examples"}
SOURCE_SUFFIXES = {".rs", ".cu", ".cuh"}


def describe(folder: Path) -> Any:
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def faults(folder: Path) -> list[str]:
    (package,) = describe(folder)["packages"]
    found = [f"it has no {key}" for key in METADATA if not package[key]]
    if "docs" not in (package["metadata"] or {}):
        found.append("it has no settings for docs.rs")
    for dependency in package["dependencies"]:
        name, wanted = dependency["name"], dependency["req"]
        if name.startswith("warpwave") and wanted != f"={package['version']}":
            found.append(f"it takes {name} {wanted}, not its own exact version")

    licence = folder / "LICENSE"
    if not licence.is_file() or licence.read_text() != Path("LICENSE").read_text():
        found.append("it lacks the licence's text")
    for path in (path.relative_to(folder) for path in folder.rglob("*") if path.is_file()):
        is_source = path.parts[0] in SOURCE_FOLDERS and path.suffix in SOURCE_SUFFIXES
        if not is_source and str(path) not in TOP_FILES:
            found.append(f"it holds the stray file {path}")
    return [f"{package['name']}: {fault}" for fault in found]


match sys.argv[1:]:
    case ["target"]:
        print(describe(Path())["target_directory"])
    case ["published"]:
        print(*(crate["name"] for crate in describe(Path())["packages"] if crate["publish"] != []))
    case ["check", *folders] if folders:
        sys.exit("\n".join(fault for name in folders for fault in faults(Path(name))) or None)
    case _:
        sys.exit(__doc__)
