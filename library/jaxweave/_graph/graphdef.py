"""GraphDef: everything about a graph except its arrays, as a flat table.

Nodes are numbered in the order of a walk by sorted keys. A *ref* is the number of a node or, if negative, `~k` for the
k-th static value. So with a *pool*, the list of a graph's nodes followed by its statics in reverse, `pool[ref]` is the
object in either case.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import jax

from jaxweave._core.paths import Key, Path, sorted_slots, spell
from jaxweave._graph.callables import CALLABLE
from jaxweave._graph.kinds import VARIABLE, Branch, Kind

A = TypeVar("A")


class Node(NamedTuple):
    kind: Kind
    cls: Any
    aux: int | None  # The ref of the node's own static data, such as a Variable's metadata.
    keys: Sequence[Key]
    children: Sequence[int]


class Layout:
    """The structure of a graph and the fingerprints of its statics. Equal graphs share one Layout object."""

    def __init__(self, nodes: tuple[Node, ...], fingerprints: tuple[Hashable, ...]) -> None:
        self.nodes = nodes
        self.fingerprints = fingerprints
        self.root = 0 if nodes else ~0
        self.leaves = tuple(ref for ref, node in enumerate(nodes) if not isinstance(node.kind, Branch))
        self.variables = tuple(ref for ref in self.leaves if nodes[ref].kind is VARIABLE)
        self.cache: dict[object, Any] = {}  # For what other modules derive from a Layout.

    def edges(self, ref: int) -> list[tuple[Key, int]]:
        """The keys and children of a node, in sorted order."""
        if ref < 0 or self.nodes[ref].kind is CALLABLE:
            return []
        node = self.nodes[ref]
        return [(node.keys[slot], node.children[slot]) for slot in sorted_slots(node.keys)]

    def walk(self, start: int) -> Iterator[tuple[list[Key], int]]:
        """Every ref below `start`, once, parents first. The path is one list that changes as the walk goes on."""
        path: list[Key] = []
        seen = {start}
        yield path, start
        stack = [iter(self.edges(start))]
        while stack:
            for key, ref in stack[-1]:
                if ref not in seen:
                    seen.add(ref)
                    path.append(key)
                    yield path, ref
                    stack.append(iter(self.edges(ref)))
                    break
            else:
                stack.pop()
                del path[-1:]

    def is_leaf(self, ref: int) -> bool:
        return ref >= 0 and not isinstance(self.nodes[ref].kind, Branch)

    def leaves_below(self, start: int) -> list[tuple[Path, int]]:
        return [(tuple(path), ref) for path, ref in self.walk(start) if self.is_leaf(ref)]

    @functools.cached_property
    def paths(self) -> dict[int, Path]:
        """The first path to each leaf, in the order of `leaves`."""
        return {ref: path for path, ref in self.leaves_below(self.root)}

    @functools.cached_property
    def children(self) -> list[dict[Key, int]]:
        """For each node, its children by key."""
        return [dict(self.edges(ref)) for ref in range(len(self.nodes))]

    def find(self, path: Sequence[Key]) -> int | None:
        ref: int | None = self.root
        for key in path:
            ref = None if ref is None or ref < 0 else self.children[ref].get(key)
        return ref

    def describe(self, ref: int) -> str:
        """Where a ref is, for a message."""
        if ref in self.paths:
            return spell(self.paths[ref])
        for path, found in self.walk(self.root):
            if found == ref or (found >= 0 and ref in (self.nodes[found].aux, *self._captured(found))):
                return spell(path)
        return "a captured value"

    def _captured(self, ref: int) -> Sequence[int]:
        return self.nodes[ref].children if self.nodes[ref].kind is CALLABLE else ()

    @functools.cached_property
    def order(self) -> tuple[int, ...]:
        """The nodes that have children, each after its children unless a cycle prevents that."""
        order, seen = [], set(self.leaves)
        stack: list[tuple[int, Iterator[int]]] = [(-1, iter([self.root]))]
        while stack:
            for ref in stack[-1][1]:
                if ref >= 0 and ref not in seen:
                    seen.add(ref)
                    # A callable is made from objects that may still be empty, so it does not wait for them.
                    node = self.nodes[ref]
                    waits = node.children if node.kind is not CALLABLE else self._values_among(node.children)
                    stack.append((ref, iter(waits)))
                    break
            else:
                order.append(stack.pop()[0])
        return tuple(order[:-1])

    def holders(self, arrays: Collection[int]) -> list[int]:
        """The nodes to remake or refill when these bare arrays change: their parents, up to the first mutable one."""
        replaced, holders = set(arrays), []
        for ref in self.order if arrays else ():
            if not replaced.isdisjoint(self.nodes[ref].children):
                holders.append(ref)
                if not self.nodes[ref].kind.mutable:
                    replaced.add(ref)
        return holders

    def _values_among(self, refs: Sequence[int]) -> list[int]:
        return [ref for ref in refs if ref >= 0 and not self.nodes[ref].kind.identity]


_layouts: weakref.WeakValueDictionary[Hashable, Layout] = weakref.WeakValueDictionary()
_lock = threading.RLock()


def intern(nodes: tuple[Node, ...], fingerprints: tuple[Hashable, ...]) -> Layout:
    with _lock:
        layout = _layouts.get((nodes, fingerprints))
        if layout is None:
            layout = _layouts[nodes, fingerprints] = Layout(nodes, fingerprints)
        return layout


@jax.tree_util.register_static
class GraphDef(Generic[A]):
    """The static half of a graph, as `split` returns it. It is hashable, and compared in constant time."""

    __slots__ = ("layout", "statics", "volatile")

    def __init__(self, layout: Layout, statics: Sequence[Any], volatile: tuple[int, ...]) -> None:
        self.layout = layout
        self.statics = statics
        self.volatile = volatile  # The positions of the statics that can be edited in place.

    @property
    def num_leaves(self) -> int:
        return len(self.layout.leaves)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GraphDef) and other.layout is self.layout

    def __hash__(self) -> int:
        return hash(self.layout)

    def __deepcopy__(self, memo: Any) -> GraphDef[A]:
        return self

    def __repr__(self) -> str:
        nodes = self.layout.nodes
        root = nodes[0].cls if nodes and nodes[0].cls else object
        return f"GraphDef({root.__name__}, nodes={len(nodes)}, leaves={self.num_leaves})"
