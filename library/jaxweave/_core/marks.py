"""`data` and `static`, which overrule the guess of what an attribute is."""

import dataclasses
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, overload

from jaxweave._core.variable import MISSING

A = TypeVar("A")

# In the body of a class, `step: Data[int]` marks every value that the attribute is given.
Data = Annotated[A, "__data__"]
Static = Annotated[A, "__static__"]

# The attribute that lists which others are data though they hold no array. Being an ordinary attribute, it is copied,
# pickled and compared along with the rest.
MARKS = "_data_attributes"


@dataclasses.dataclass(frozen=True, eq=False)
class Marked:
    """A value on its way to an attribute."""

    value: Any
    is_data: bool


def annotated_marks(cls: type) -> dict[str, bool]:
    """For each attribute of a class that is annotated with `Data` or `Static`, whether it is data."""
    return {
        name: "__data__" in notes
        for base in reversed(cls.__mro__)
        for name, annotation in vars(base).get("__annotations__", {}).items()
        if "__data__" in (notes := getattr(annotation, "__metadata__", ())) or "__static__" in notes
    }


def _mark(value: Any, is_data: bool, options: dict[str, Any]) -> Any:
    if value is MISSING:
        metadata = {**options.pop("metadata", {}), "static": not is_data}
        return dataclasses.field(metadata=metadata, **options)
    if options:
        raise TypeError("Give a value to mark, or the options of a dataclass field, but not both.")
    return Marked(value, is_data)


@overload
def data(value: A, /) -> A: ...
@overload
def data(**options: Any) -> Any: ...
def data(value: Any = MISSING, /, **options: Any) -> Any:
    """Marks an attribute as data, so that even a Python number is traced: `self.step = data(0)`.

    Arrays, Variables, Modules and containers of them need no mark. Without a value, this declares a dataclass field.
    """
    return _mark(value, True, options)


@overload
def static(value: A, /) -> A: ...
@overload
def static(**options: Any) -> Any: ...
def static(value: Any = MISSING, /, **options: Any) -> Any:
    """Marks an attribute as static, and refuses a value that holds data. Without a value, this declares a field."""
    return _mark(value, False, options)


@overload
def dataclass(cls: type[A], /) -> type[A]: ...
@overload
def dataclass(**options: Any) -> Callable[[type[A]], type[A]]: ...
@typing.dataclass_transform(field_specifiers=(data, static))
def dataclass(cls: Any = None, /, **options: Any) -> Any:
    """`dataclasses.dataclass` for a Module, whose fields may be declared with `data()` and `static()`."""
    return dataclasses.dataclass(cls, **options)
