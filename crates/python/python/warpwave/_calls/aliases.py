"""NumPy's names for arguments, which PyTorch takes too."""

from typing import Any

# The default of an argument for which None is a value, or a mistake.
ABSENT: Any = ...


def axis_as_dim(axis: Any, dim: Any, default: Any) -> Any:
    """The `dim` of a call that was given `axis`."""
    if dim is not default and dim != default:
        raise TypeError("give either dim or axis, not both")
    return axis


def keepdims_as_keepdim(keepdims: bool, keepdim: bool) -> bool:
    """The `keepdim` of a call that was given `keepdims`."""
    if keepdim is not False:
        raise TypeError("give either keepdim or keepdims, not both")
    return keepdims
