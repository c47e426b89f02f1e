"""Checks live objects against a known GraphDef, ten times faster than flattening them.

Nothing is taken on trust: every type, key, static and shared reference is compared, so an edit is seen however it was
made. The speed comes from writing the comparisons out as one function with no loop and no dispatch, the way
`dataclasses` writes `__init__`. For a Module with one Param and one static it reads:

    if type(n0) is not c0: return
    d = n0.__dict__
    if [*d] != c1: return
    n1, s1, = d.values()
    if type(n1) is not c2 or n1._metadata: return

The function knows only types and keys, so it keeps no model alive and serves every equal model. Its source is made of
generated names alone: nothing of the user's is ever part of it.
"""

import collections
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from operator import is_not
from typing import Any

import numpy as np

from jaxweave._core.holdings import INERT, Holdings, is_reference
from jaxweave._core.statics import NotStaticError, Same, Static, fingerprint
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import ARRAY, DICT, LIST, OBJECT, STATE, TUPLE, VARIABLE, Branch, Kind, kind_of
from jaxweave._graph.layout import Layout, Node

# From a root and the expected statics to the pool, the values of the leaves, and whether the statics are those objects.
Matcher = Callable[[Any, Sequence[Any]], tuple[tuple[Any, ...], list[Any], bool] | None]

_ENTRIES: dict[Kind, str] = {OBJECT: ".__dict__", STATE: ".raw_mapping", DICT: ""}
_NUMBERS: frozenset[Any] = frozenset({bool, int, float, complex, *np.sctypeDict.values()} - {np.str_, np.bytes_})


class _Accepts(dict[type, bool]):
    """Whether a type's instances can be a bare leaf. It is worked out once for each type."""

    def __init__(self, besides_arrays: frozenset[type]) -> None:
        super().__init__(dict.fromkeys(besides_arrays, True))

    def __missing__(self, cls: type) -> bool:
        return kind_of(cls) is ARRAY and self.setdefault(cls, True)


def _name(ref: int) -> str:
    return f"n{ref}" if ref >= 0 else f"s{~ref}"


def _listed(names: Iterable[str]) -> str:
    return "".join(f"{name}, " for name in names)


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {"array": _Accepts(frozenset()), "value": _Accepts(_NUMBERS)}
        self.bound = {layout.root}
        self.pending = [layout.root]
        self._names: dict[Any, str] = {}

    def constant(self, value: Any, key: Any) -> str:
        name = self._names.setdefault(key, f"c{len(self._names)}")
        self.constants.setdefault(name, value)
        return name

    def refuse(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return")

    def unpack(self, refs: Sequence[int], source: str) -> None:
        """Names the children. One that has a name already must turn out to be that same object."""
        targets, repeats = [], []
        for slot, ref in enumerate(refs):
            if ref in self.bound:
                repeats.append(f"again{slot} is not {_name(ref)}")
            elif ref >= 0:
                self.pending.append(ref)
            targets.append(f"again{slot}" if ref in self.bound else _name(ref))
            self.bound.add(ref)
        if targets:
            self.lines.append(f"{_listed(targets)}= {source}")
        if repeats:
            self.refuse(" or ".join(repeats))

    def check(self, name: str, node: Node) -> None:
        if node.cls is None:
            self.refuse(f"not {'array' if node.kind is ARRAY else 'value'}[type({name})]")
            return
        self.refuse(f"type({name}) is not {self.constant(node.cls, id(node.cls))}")
        if node.kind is VARIABLE and node.cls.__dictoffset__:
            self.refuse(f"{name}.__dict__")
        if node.kind is VARIABLE and node.aux is None:
            self.refuse(f"{name}._metadata")
        elif node.kind is VARIABLE:
            self.unpack(node.uses(), f"{name}._metadata,")
        elif node.kind in (LIST, TUPLE):
            self.refuse(f"len({name}) != {len(node.keys)}")
            self.unpack(node.children, name)
        elif node.kind in _ENTRIES and node.aux is None:
            self.lines.append(f"d = {name}{_ENTRIES[node.kind]}")
            self.refuse(f"[*d] != {self.constant(list(node.keys), node.keys)}")
            self.unpack(node.children, "d.values()")
        elif isinstance(node.kind, Branch):
            self.lines.append(f"aux, keys, children = {self.constant(node.kind.read, node.kind)}({name})")
            keys = self.constant(node.keys, ("keys", node.keys))
            self.refuse(f"keys != {keys} or aux is {'not None' if node.aux is None else 'None'}")
            self.unpack(node.uses(), "children" if node.aux is None else "aux, *children")

    def finish(self) -> None:
        layout, nodes = self.layout, self.layout.nodes
        # Hashing the objects themselves is three times faster than hashing their ids, for those that allow it.
        distinct = [
            _name(ref) if node.cls.__hash__ is object.__hash__ else f"id({_name(ref)})"
            for ref, node in enumerate(nodes)
            if node.kind.identity
        ]
        # Two Modules with one `__dict__` have the same children, so a child with one parent rules that out.
        uses = collections.Counter(child for node in nodes for child in node.children)
        alone = {ref for ref, count in uses.items() if count == 1 and ref >= 0 and nodes[ref].kind.identity}
        distinct += [
            f"id(n{ref}.__dict__)"
            for ref, node in enumerate(nodes)
            if node.kind is OBJECT and alone.isdisjoint(node.children)
        ]
        self.refuse(f"len(set(({_listed(distinct)}))) != {len(distinct)}")
        statics = range(min(self.bound), 0)
        pool = _listed(_name(ref) if ref in self.bound else "None" for ref in (*range(len(nodes)), *statics))
        values = _listed(f"n{ref}._value" if nodes[ref].kind is VARIABLE else f"n{ref}" for ref in layout.leaves)
        same = " and ".join(f"{_name(ref)} is expected[{~ref}]" for ref in statics if ref in self.bound)
        self.lines.append(f"return ({pool}), [{values}], {same or True}")


def _compile(layout: Layout) -> tuple[Matcher, list[int]]:
    """The matcher of a Layout, and the positions of the statics that it reads."""
    writer = _Writer(layout)
    while writer.pending:
        ref = writer.pending.pop()
        writer.check(_name(ref), layout.nodes[ref])
    writer.finish()
    source = "\n ".join(["def match(n0, expected):", *writer.lines])
    exec(compile(source, "<jaxweave matcher>", "exec"), writer.constants)
    return writer.constants.pop("match"), [~ref for ref in writer.bound if ref < 0]


class Pattern:
    """A GraphDef, made ready to be matched."""

    def __init__(self, graphdef: GraphDef[Any]) -> None:
        self.graphdef = graphdef
        # Statics are first compared by identity. That proves nothing for a volatile one, so it is made to fail.
        self._expected = [static.value if type(static) is Same else static for static in graphdef.statics]
        for position in graphdef.volatile:
            self._expected[position] = object()
        # A function that holds a Module is a static only for as long as that Module is not in the graph.
        statics = [static for static in graphdef.statics if type(static) not in INERT and type(static) is not Static]
        self._strangers = frozenset(id(held) for held in Holdings(statics) if is_reference(held))

    def match(self, root: Any) -> tuple[Graph, list[Any]] | None:
        """The graph of `root` and the values of its leaves, if flattening it would give an equal GraphDef."""
        layout = self.graphdef.layout
        matcher, positions = layout.cache.get(Pattern) or layout.cache.setdefault(Pattern, _compile(layout))
        if (found := matcher(root, self._expected)) is None:
            return None
        pool, values, same = found
        if self._strangers and not self._strangers.isdisjoint(map(id, pool[: len(layout.nodes)])):
            return None
        graphdef = self.graphdef if same else self._with_statics(pool, positions)
        return None if graphdef is None else (Graph(graphdef, pool), values)

    def _with_statics(self, pool: Sequence[Any], positions: list[int]) -> GraphDef[Any] | None:
        """The GraphDef with the pool's statics in it, if those that are other objects have the same fingerprints."""
        layout, statics, keys = self.graphdef.layout, list(self.graphdef.statics), {}
        found = pool[: len(layout.nodes) - 1 : -1]
        differ = map(is_not, map(found.__getitem__, positions), map(self._expected.__getitem__, positions))
        for position in compress(positions, differ):
            value = statics[position] = found[position]
            try:
                if id(value) not in keys:
                    keys[id(value)] = fingerprint(value)[0]
            except NotStaticError:
                return None
            if keys[id(value)] != self.graphdef.fingerprints[position]:
                return None
        return self.graphdef.with_statics(statics)
