"""Bound methods, partials and closures that point back into the graph they are stored in.

`self.step = self.layer.__call__` looks static, but holds the layer. A copy of the graph must hold the copied layer, or
a transform would read frozen weights and find no gradient for them.
"""

import functools
import types
from collections.abc import Container, Sequence
from typing import Any

from jaxweave._core.levels import Reference
from jaxweave._core.paths import Key
from jaxweave._core.statics import Same
from jaxweave._graph.kinds import Branch, Contents

CALLABLE_TYPES = frozenset({types.FunctionType, types.MethodType, functools.partial})


class _Callable(Branch):
    """Its children are what it captures. They are never the place where State keeps a leaf."""

    def read(self, node: Any) -> Contents:
        aux: Any
        if type(node) is types.MethodType:
            aux, captured = None, [node.__func__, node.__self__]
        elif type(node) is functools.partial:
            aux, captured = tuple(node.keywords), [node.func, *node.args, *node.keywords.values()]
        else:
            cells, defaults, keywords = node.__closure__ or (), node.__defaults__ or (), node.__kwdefaults__ or {}
            aux = node.__code__, Same(node.__globals__), len(cells), tuple(keywords)
            captured = [*map(_cell_contents, cells), *defaults, *keywords.values()]
        return aux, range(len(captured)), captured

    def make(self, cls: Any, aux: Any, keys: Sequence[Key], values: list[Any], level: object) -> Any:
        values = [value.value if type(value) is Same else value for value in values]
        if cls is types.MethodType:
            return types.MethodType(values[0], values[1])
        names = aux if cls is functools.partial else aux[3]
        end = len(values) - len(names)
        keywords = dict(zip(names, values[end:], strict=True))
        if cls is functools.partial:
            return functools.partial(values[0], *values[1:end], **keywords)
        code, namespace, cell_count, _ = aux
        cells = tuple(map(types.CellType, values[:cell_count]))
        function = types.FunctionType(code, namespace.value, None, tuple(values[cell_count:end]), cells)
        function.__kwdefaults__ = keywords
        return function


CALLABLE = _Callable("CALLABLE")


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned yet.
        return None


def captures(function: Any) -> list[Any]:
    """Everything that a callable holds, directly or through other callables and tuples."""
    found, pending = {}, [function]
    while pending:
        value = pending.pop()
        if id(value) not in found:
            found[id(value)] = value
            if type(value) in CALLABLE_TYPES:
                pending += CALLABLE.read(value)[2]
            elif type(value) is tuple:
                pending += value
    return list(found.values())


def reaches(function: Any, nodes: Container[int]) -> bool:
    """Whether a callable holds one of the objects with these ids."""
    return any(id(value) in nodes for value in captures(function))


def holds_references(function: Any) -> bool:
    return any(isinstance(value, Reference) for value in captures(function))
