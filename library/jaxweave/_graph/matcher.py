"""Writes the function that checks live objects against a Layout.

Nothing is taken on trust: every type, key, static and shared reference is compared, so an edit is seen however it was
made. The speed comes from writing the comparisons out with no loop and no dispatch, the way `dataclasses` writes
`__init__`. For a Module with one Param and one static it reads, in short:

    if type(n0) is not c0: return
    d0 = n0.__dict__
    n1 = d0[c1]
    if type(n1) is not c3 or n1._metadata: return
    if [*chain((d0,))] != keys: return
    return (n0, n1), [n1._value], None if d0[c2] is expected[0] else (d0[c2],)

A missing key is a KeyError. Other keys, or another order, show in the one line that covers the keys of all the dicts.

The function knows only types and keys, so it keeps no model alive and serves every equal model. Its source is made of
generated names alone: nothing of the user's is ever part of it.
"""

import collections
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from jaxweave._graph.kinds import ARRAY, DICT, LIST, OBJECT, STATE, TUPLE, VARIABLE, Branch, Kind, kind_of
from jaxweave._graph.layout import Layout, Node

# From a root and the expected statics to the nodes, the values of the leaves, and None if the statics are those very
# objects, or else the statics that were read.
Matcher = Callable[[Any, Sequence[Any]], tuple[tuple[Any, ...], list[Any], tuple[Any, ...] | None] | None]

_ENTRIES: dict[Kind, str] = {OBJECT: ".__dict__", STATE: ".raw_mapping", DICT: ""}
_NUMBERS: frozenset[Any] = frozenset({bool, int, float, complex, *np.sctypeDict.values()} - {np.str_, np.bytes_})
# CPython builds a display of up to this many items in one instruction, and a longer one item by item.
_CHUNK = 30


class _Accepts(dict[type, bool]):
    """Whether a type's instances can be a bare leaf. It is worked out once for each type."""

    def __init__(self, besides_arrays: frozenset[type]) -> None:
        super().__init__(dict.fromkeys(besides_arrays, True))

    def __missing__(self, cls: type) -> bool:
        return kind_of(cls) is ARRAY and self.setdefault(cls, True)


def _listed(names: Iterable[str]) -> str:
    """The items of a tuple, list or set."""
    items = [f"{name}, " for name in names]
    if len(items) <= _CHUNK:
        return "".join(items)
    return "".join(f"*({''.join(items[start : start + _CHUNK])}), " for start in range(0, len(items), _CHUNK))


def _identity(ref: int, node: Node) -> str:
    """What tells a node from all others. Hashing an object is three times faster than hashing its id."""
    if node.kind is OBJECT:
        return f"id(n{ref}.__dict__)"
    return f"n{ref}" if node.cls.__hash__ is object.__hash__ else f"id(n{ref})"


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.lines: list[str] = []
        self.dicts: list[str] = []
        self.keys: list[Any] = []  # Of all the dicts, one after the other.
        self.constants: dict[str, Any] = {"array": _Accepts(frozenset()), "value": _Accepts(_NUMBERS)}
        self.constants |= {"chain": chain.from_iterable, "keys": self.keys}
        self.sources = {layout.root: "n0"}  # For each ref that has been reached, the code that gives it.
        self.pending = [layout.root]
        self._names: dict[Any, str] = {}

    def constant(self, value: Any, key: Any) -> str:
        name = self._names.setdefault(key, f"c{len(self._names)}")
        self.constants.setdefault(name, value)
        return name

    def refuse(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return")

    def bind(self, ref: int, source: str) -> None:
        """Names a child. One that has a name already must turn out to be that same object."""
        if ref in self.sources:
            self.refuse(f"{source} is not {self.sources[ref]}")
        elif ref < 0:
            self.sources[ref] = source  # A static is used once, so a name would only cost time.
        else:
            self.sources[ref] = f"n{ref}"
            self.lines.append(f"n{ref} = {source}")
            self.pending.append(ref)

    def check(self, ref: int, node: Node) -> None:
        name, held = f"n{ref}", f"d{ref}"
        if node.cls is None:
            self.refuse(f"not {'array' if node.kind is ARRAY else 'value'}[type({name})]")
            return
        self.refuse(f"type({name}) is not {self.constant(node.cls, id(node.cls))}")
        if node.kind is VARIABLE:
            self.check_variable(name, node)
        elif node.kind in (LIST, TUPLE):
            self.refuse(f"len({name}) != {len(node.keys)}")
            self.bind_by_position(node.children, name if node.cls in (list, tuple) else self.hold(held, f"[*{name}]"))
        elif node.kind in _ENTRIES and node.aux is None:
            self.dicts.append(self.hold(held, name + _ENTRIES[node.kind]))
            self.keys += node.keys
            for key, child in zip(node.keys, node.children, strict=True):
                self.bind(child, f"{held}[{self.constant(key, ('key', key))}]")
        elif isinstance(node.kind, Branch):
            self.lines.append(f"aux, own_keys, children = {self.constant(node.kind.read, node.kind)}({name})")
            keys = self.constant(node.keys, ("keys", node.keys))
            self.refuse(f"own_keys != {keys} or aux is {'not None' if node.aux is None else 'None'}")
            self.bind_by_position(node.uses(), self.hold(held, "children" if node.aux is None else "aux, *children"))

    def check_variable(self, name: str, node: Node) -> None:
        if node.cls.__dictoffset__:
            self.refuse(f"{name}.__dict__")
        if node.aux is None:
            self.refuse(f"{name}._metadata")
        else:
            self.bind(node.aux, f"{name}._metadata")

    def hold(self, name: str, source: str) -> str:
        self.lines.append(f"{name} = {source}")
        return name

    def bind_by_position(self, refs: Sequence[int], sequence: str) -> None:
        for position, ref in enumerate(refs):
            self.bind(ref, f"{sequence}[{position}]")

    def check_distinct(self) -> None:
        """If two nodes were one object, so would their children be. A child with one parent thus vouches for it."""
        nodes = self.layout.nodes
        uses = collections.Counter(child for node in nodes for child in node.children)
        alone = {ref for ref, count in uses.items() if count == 1 and ref > 0 and nodes[ref].kind.identity}
        distinct = [
            _identity(ref, node)
            for ref, node in enumerate(nodes)
            if node.kind.identity and (node.kind not in (*_ENTRIES, LIST) or alone.isdisjoint(node.children))
        ]
        if len(distinct) > 1:
            self.refuse(f"len({{{_listed(distinct)}}}) != {len(distinct)}")

    def finish(self, positions: list[int]) -> None:
        layout, nodes = self.layout, self.layout.nodes
        self.refuse(f"[*chain(({_listed(self.dicts)}))] != keys")
        self.check_distinct()
        pool = _listed(f"n{ref}" for ref in range(len(nodes)))
        values = _listed(f"n{ref}._value" if nodes[ref].kind is VARIABLE else f"n{ref}" for ref in layout.leaves)
        same = " and ".join(f"{self.sources[~position]} is expected[{position}]" for position in positions)
        statics = _listed(self.sources[~position] for position in positions)
        self.lines.append(f"return ({pool}), [{values}], None if {same or True} else ({statics})")


def write_matcher(layout: Layout) -> tuple[Matcher, list[int]]:
    """The matcher of a Layout, and the positions of the statics that it reads."""
    writer = _Writer(layout)
    while writer.pending:
        ref = writer.pending.pop()
        writer.check(ref, layout.nodes[ref])
    positions = [~ref for ref in writer.sources if ref < 0]
    writer.finish(positions)
    source = "\n ".join(["def match(n0, expected):", *writer.lines])
    exec(compile(source, "<jaxweave matcher>", "exec"), writer.constants)
    return writer.constants.pop("match"), positions
