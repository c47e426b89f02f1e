"""Writes the function that checks live objects against a Layout.

Nothing is taken on trust: every type, key, static and shared reference is compared, so an edit is seen however it was
made. The speed comes from writing the comparisons out with no loop and no dispatch, the way `dataclasses` writes
`__init__`. For a Module with one Param and one static it reads, in short:

    if type(n0) is not c0: return
    d0 = n0.__dict__
    variables = (d0[c1],)
    slots = referents(*variables)
    if [*map(type, variables)] != types or any(slots[0::4]): return
    if [*chain((d0,))] != keys: return
    return (n0,), variables, [*slots[1:4:4]], None if d0[c2] is expected[0] else (d0[c2],)

Here the garbage collector reads the slots of all Variables in one call. A small graph reads their attributes instead.
A missing key is a KeyError. Other keys, or another order, show in the one line that covers the keys of all the dicts.

The function knows only types and keys, so it keeps no model alive and serves every equal model. Its source is made of
generated names alone: nothing of the user's is ever part of it.
"""

import collections
import gc
import operator
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from jaxweave._core.variable import Variable, new_variable
from jaxweave._graph.kinds import ARRAY, DICT, LIST, OBJECT, STATE, TUPLE, VARIABLE, Branch, Kind, kind_of
from jaxweave._graph.layout import Layout, Node

# The nodes in two parts, the values of the leaves, and the statics that were read, unless they are those expected.
Found = tuple[tuple[Any, ...], tuple[Any, ...], list[Any], tuple[Any, ...] | None]

_ENTRIES: dict[Kind, str] = {OBJECT: ".__dict__", STATE: ".raw_mapping", DICT: ""}
_NUMBERS: frozenset[Any] = frozenset({bool, int, float, complex, *np.sctypeDict.values()} - {np.str_, np.bytes_})
# CPython builds a display of up to this many items in one instruction, and a longer one item by item.
_CHUNK = 30
# From about this many Variables on, reading their slots in one call is faster than reading their attributes.
_MANY = 50


class Matcher(NamedTuple):
    match: Callable[[Any, Sequence[Any]], Found | None]  # Of a root and the expected statics.
    positions: list[int]  # Of the statics that it reads.
    in_order: Callable[[tuple[Any, ...]], tuple[Any, ...]]  # Sorts the nodes that it found by their refs.


def _slot_positions() -> tuple[int, int, int]:
    """Where the collector lists the metadata and the value of a Variable, and how many things in all."""
    probe = new_variable(Variable, [], (("probe", 0),), object())
    found = list(map(id, gc.get_referents(probe)))
    return found.index(id(probe._metadata)), found.index(id(probe._value)), len(found)


_METADATA, _VALUE, _STRIDE = _slot_positions()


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


def _runs(flags: Sequence[bool]) -> Iterator[tuple[int, int, bool]]:
    """The start, the stop and the flag of each stretch of equal flags."""
    start = 0
    for flag, run in groupby(flags):
        yield start, (start := start + len(list(run))), flag


def _slice(slot: int, start: int, stop: int) -> str:
    """The code for one slot of a stretch of Variables."""
    return f"slots[{_STRIDE * start + slot}:{_STRIDE * stop}:{_STRIDE}]"


def _identity(ref: int, node: Node) -> str:
    """What tells a node from all others. Hashing an object is three times faster than hashing its id."""
    if node.kind is OBJECT:
        return f"id(n{ref}.__dict__)"
    return f"n{ref}" if node.cls.__hash__ is object.__hash__ else f"id(n{ref})"


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.lines: list[str] = []
        self.in_bulk = len(layout.variables) >= _MANY
        self.slotted: list[int] = []  # The Variables that have no `__dict__`, which are checked all at once.
        self.dicts: list[str] = []
        self.keys: list[Any] = []  # Of all the dicts, one after the other.
        self.constants: dict[str, Any] = {"array": _Accepts(frozenset()), "value": _Accepts(_NUMBERS)}
        self.constants |= {"chain": chain.from_iterable, "keys": self.keys, "referents": gc.get_referents}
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
            self.sources[ref] = source  # It is used once, so a name would only cost time.
        elif self.in_bulk and self.layout.nodes[ref].kind is VARIABLE and not self.layout.nodes[ref].cls.__dictoffset__:
            self.sources[ref] = source
            self.slotted.append(ref)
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
            self.bind_by_position(node.children, name)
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

    def check_slotted(self) -> None:
        self.slotted.sort()
        nodes = [self.layout.nodes[ref] for ref in self.slotted]
        self.hold("variables", f"({_listed(self.sources[ref] for ref in self.slotted)})")
        if not nodes:
            return
        self.hold("slots", "referents(*variables)")
        self.constants["types"] = [node.cls for node in nodes]
        self.refuse(f"[*map(type, variables)] != types or len(slots) != {_STRIDE * len(nodes)}")
        for start, stop, labelled in _runs([node.aux is not None for node in nodes]):
            if not labelled:
                self.refuse(f"any({_slice(_METADATA, start, stop)})")
        for index, node in enumerate(nodes):
            if node.aux is not None:
                self.bind(node.aux, f"slots[{_STRIDE * index + _METADATA}]")

    def values(self) -> Iterator[str]:
        """The code for the values of the leaves."""
        leaves, slotted, done = self.layout.leaves, set(self.slotted), 0
        for start, stop, is_slotted in _runs([ref in slotted for ref in leaves]):
            if is_slotted:
                yield f"*{_slice(_VALUE, done, done + stop - start)}"
                done += stop - start
                continue
            for ref in leaves[start:stop]:
                yield f"n{ref}._value" if self.layout.nodes[ref].kind is VARIABLE else f"n{ref}"

    def hold(self, name: str, source: str) -> str:
        self.lines.append(f"{name} = {source}")
        return name

    def bind_by_position(self, refs: Sequence[int], sequence: str) -> None:
        for position, ref in enumerate(refs):
            self.bind(ref, f"{sequence}[{position}]")

    def check_distinct(self, named: Container[int]) -> None:
        """If two nodes were one object, so would their children be. A child with one parent thus vouches for it."""
        nodes = self.layout.nodes
        uses = collections.Counter(child for node in nodes for child in node.children)
        alone = {ref for ref, count in uses.items() if count == 1 and ref > 0 and nodes[ref].kind.identity}
        distinct = [
            _identity(ref, node)
            for ref, node in enumerate(nodes)
            if ref in named and node.kind.identity
            if node.kind not in (*_ENTRIES, LIST) or alone.isdisjoint(node.children)
        ]
        self.refuse(f"len({{*variables, {_listed(distinct)}}}) != {len(self.slotted) + len(distinct)}")

    def finish(self, named: list[int], positions: list[int]) -> None:
        self.refuse(f"[*chain(({_listed(self.dicts)}))] != keys")
        self.check_distinct(set(named))
        others, values = _listed(f"n{ref}" for ref in named), _listed(self.values())
        same = " and ".join(f"{self.sources[~position]} is expected[{position}]" for position in positions)
        statics = _listed(self.sources[~position] for position in positions)
        self.lines.append(f"return ({others}), variables, [{values}], None if {same or True} else ({statics})")


def write_matcher(layout: Layout) -> Matcher:
    writer = _Writer(layout)
    while writer.pending:
        ref = writer.pending.pop()
        writer.check(ref, layout.nodes[ref])
    writer.check_slotted()
    positions = [~ref for ref in writer.sources if ref < 0]
    named = sorted(set(range(len(layout.nodes))).difference(writer.slotted))
    writer.finish(named, positions)
    source = "\n ".join(["def match(n0, expected):", *writer.lines])
    exec(compile(source, "<jaxweave matcher>", "exec"), writer.constants)
    places = {ref: place for place, ref in enumerate([*named, *writer.slotted])}
    in_order = operator.itemgetter(*(places[ref] for ref in sorted(places))) if writer.slotted else tuple
    return Matcher(writer.constants.pop("match"), positions, in_order)
