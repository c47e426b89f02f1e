"""One repr for Modules, Variables and States, which copes with sharing, cycles and any depth."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxweave._core.compat import ARRAY_TYPES, Tracer, is_key

_WIDTH = 100
_DEPTH = 24
_SMALL_ARRAY = 4


class Parts(NamedTuple):
    """How an object is shown: labelled items between two brackets."""

    start: str
    items: list[tuple[str, Any]]
    end: str

    @classmethod
    def call(cls, owner: object, fields: Iterable[tuple[Any, Any]]) -> Self:
        return cls(f"{type(owner).__name__}(", [(f"{name}=", value) for name, value in fields], ")")

    @classmethod
    def mapping(cls, items: Iterable[tuple[Any, Any]]) -> Self:
        return cls("{", [(f"{key!r}: ", value) for key, value in items], "}")

    @classmethod
    def sequence(cls, values: Iterable[Any]) -> Self:
        return cls("[", [("", value) for value in values], "]")

    def inside(self, owner: object) -> Self:
        return self._replace(start=f"{type(owner).__name__}({self.start}", end=f"{self.end})")


class Displayed:
    __slots__ = ()

    def _display(self) -> Parts:
        raise NotImplementedError

    def __repr__(self) -> str:
        return _render(self, self._display(), 0, set())


def _parts(value: Any) -> Parts | None:
    if isinstance(value, Displayed) and type(value).__repr__ is Displayed.__repr__:
        return value._display()
    if type(value) is dict:
        return Parts.mapping(value.items())
    if type(value) is list:
        return Parts.sequence(value)
    if type(value) is tuple:
        return Parts.sequence(value)._replace(start="(", end=",)" if len(value) == 1 else ")")
    return None


def _render(value: Any, parts: Parts | None, depth: int, shown: set[int]) -> str:
    if parts is None:
        return _leaf(value)
    if depth > _DEPTH or id(value) in shown:
        return f"{parts.start}...{parts.end}"
    if type(value) is not tuple:
        shown.add(id(value))
    items = [label + _render(item, _parts(item), depth + 1, shown) for label, item in parts.items]
    line = f"{parts.start}{', '.join(items)}{parts.end}"
    if "\n" not in line and len(line) + 2 * depth <= _WIDTH:
        return line
    body = "".join(f"\n{item}," for item in items).replace("\n", "\n  ")
    return f"{parts.start}{body}\n{parts.end.lstrip(',')}"


def _leaf(value: Any) -> str:
    if isinstance(value, ARRAY_TYPES):
        summary = f"{value.dtype}[{','.join(map(str, value.shape))}]"
        return f"{summary} {_numbers(np.asarray(value).tolist())}" if _is_printable(value) else summary
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return str(value.__name__)
    return repr(value)


def _numbers(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_numbers, values))}]"
    return f"{values:.6g}" if isinstance(values, float) else str(values)


def _is_printable(array: Any) -> bool:
    if isinstance(array, Tracer | jax.ShapeDtypeStruct) or array.size > _SMALL_ARRAY:
        return False
    if isinstance(array, jax.Array):
        return not is_key(array) and not array.is_deleted() and array.is_fully_addressable
    return True


def display(*args: Any) -> None:
    """Prints each object. A model shows its structure, settings and the shapes of its arrays."""
    for each in args:
        print(_render(each, _parts(each), 0, set()))
