"""The types in the package's signatures."""

from __future__ import annotations

from collections import namedtuple
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar


class SupportsDLPack(Protocol):
    """An array of any framework."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound=SupportsDLPack)

if TYPE_CHECKING:

    class ValuesIndices(NamedTuple, Generic[Array]):
        """Values, and where in the input each came from."""

        values: Array
        indices: Array

else:
    # A generic named tuple needs Python 3.11.
    ValuesIndices = namedtuple("ValuesIndices", ["values", "indices"])
    ValuesIndices.__doc__ = "Values, and where in the input each came from."
    ValuesIndices.__class_getitem__ = classmethod(GenericAlias)
