"""Visits the objects of a graph."""

from collections.abc import Iterator
from typing import Any

from jaxweave._core.compat import graph_mode
from jaxweave._core.levels import Reference
from jaxweave._core.marks import MARKS
from jaxweave._core.paths import Key, Path, sorted_slots
from jaxweave._graph.kinds import Branch, kind_of


def _children(node: Any) -> Iterator[tuple[Key, Any]]:
    if isinstance(kind := kind_of(type(node)), Branch):
        _, keys, values = kind.read(node)
        yield from ((keys[slot], values[slot]) for slot in sorted_slots(keys) if keys[slot] != MARKS)


def post_order(root: Any) -> Iterator[tuple[list[Key], Any]]:
    """As `iter_graph`, but the path is one list that changes as the walk goes on."""
    path: list[Key] = []
    seen = {id(root): root}
    stack = [(root, _children(root))]
    while stack:
        for key, value in stack[-1][1]:
            if value is None or id(value) in seen:
                continue
            if kind_of(type(value)).identity:
                seen[id(value)] = value
            path.append(key)
            stack.append((value, _children(value)))
            break
        else:
            yield path, stack.pop()[0]
            del path[-1:]


@graph_mode
def iter_graph(node: Any, /) -> Iterator[tuple[Path, Any]]:
    """The path and value of every node, leaf and static: children first, the root last, shared ones once."""
    return ((tuple(path), value) for path, value in post_order(node))


@graph_mode
def iter_children(node: Any, /) -> Iterator[tuple[Key, Any]]:
    """The key and value of each Module or Variable that `node` holds directly."""
    return ((key, value) for key, value in _children(node) if isinstance(value, Reference))
