"""The public API is what `api.txt` records. Run this file to write that anew."""

import inspect
import pkgutil
import re
from pathlib import Path

import warpwave
import warpwave.distributed
import warpwave.nn
from warpwave._torch.operators import OPERATORS

SNAPSHOT = Path(__file__).with_name("api.txt")
MODULES = [warpwave, warpwave.distributed, warpwave.nn]


def is_public(name):
    return not name.startswith("_")


def public_items():
    """Each public name with its object. An attribute has its annotation instead."""
    for module in MODULES:
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, item
            if inspect.isclass(item):
                members = {name: getattr(item, name) for name in vars(item)}
                members |= inspect.get_annotations(item)
                for member in sorted(filter(is_public, members)):
                    yield f"{path}.{member}", members[member]


def describe(path, item):
    if callable(item):
        # Annotations are strings, and print in quotes.
        return path + re.sub("['\"]", "", str(inspect.signature(item)))
    return f"{path}: {item}" if isinstance(item, str) else path


def current_api():
    lines = [describe(path, item) for path, item in public_items()]
    lines += [f"torch.ops.warpwave.{operator.schema}" for operator in OPERATORS]
    return "".join(f"{line}\n" for line in lines)


def test_the_api_is_the_recorded_one():
    assert current_api() == SNAPSHOT.read_text()


def test_nothing_else_is_public():
    submodules = {module.name for module in pkgutil.iter_modules(warpwave.__path__)}
    assert set(filter(is_public, submodules)) == {"distributed", "nn"}
    assert set(filter(is_public, dir(warpwave))) == {*warpwave.__all__, "distributed", "nn"}


def test_everything_public_has_a_docstring():
    assert all(module.__doc__ for module in MODULES)
    assert [path for path, item in public_items() if not item.__doc__] == []


if __name__ == "__main__":
    SNAPSHOT.write_text(current_api())
