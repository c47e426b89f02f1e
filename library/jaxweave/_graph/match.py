"""Checks live objects against a known GraphDef, many times faster than flattening them.

Nothing is taken on trust: every type, key, static and shared reference is compared, so any edit is seen however it was
made. The speed comes from going one depth at a time, where each comparison covers all the nodes at that depth in a
single C loop. A matcher holds only positions and types, so it keeps no model alive and serves every equal model.
"""

import collections
from collections.abc import Callable, Sequence
from itertools import chain, compress
from operator import attrgetter, is_, is_not, itemgetter
from typing import Any, NamedTuple, cast

from jaxweave._core.levels import Reference
from jaxweave._core.statics import NotStaticError, Same, fingerprint
from jaxweave._core.variable import load_metadata, load_value
from jaxweave._graph.callables import CALLABLE_TYPES, holds_references
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef, Layout, Node
from jaxweave._graph.kinds import ARRAY, DICT, LIST, OBJECT, STATE, TUPLE, VARIABLE, Branch, Kind, kind_of

Picker = Callable[[Sequence[Any]], Sequence[Any]]
# Appends what a group of nodes holds to the list, and says whether their keys are as expected.
Expander = Callable[[Sequence[Any], list[Any]], bool]

_ENTRIES: dict[Kind, Callable[[Any], Any]] = {OBJECT: attrgetter("__dict__"), STATE: attrgetter("raw_mapping")}
_NUMBERS = frozenset({bool, int, float, complex})


def picker(positions: Sequence[int]) -> Picker:
    """Like `itemgetter`, but gives a sequence for any number of positions."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _sequences(nodes: list[Node]) -> Expander:
    lengths = [len(node.keys) for node in nodes]

    def expand(group: Sequence[Any], found: list[Any]) -> bool:
        found += chain.from_iterable(group)
        return list(map(len, group)) == lengths

    return expand


def _mappings(nodes: list[Node]) -> Expander:
    lengths = [len(node.keys) for node in nodes]
    keys = [key for node in nodes for key in node.keys]
    entries = _ENTRIES.get(nodes[0].kind)

    def expand(group: Sequence[Any], found: list[Any]) -> bool:
        dicts = list(map(entries, group)) if entries else group
        found += chain.from_iterable(map(dict.values, dicts))
        return list(map(len, dicts)) == lengths and list(chain.from_iterable(dicts)) == keys

    return expand


def _variables(nodes: list[Node]) -> Expander:
    def expand(group: Sequence[Any], found: list[Any]) -> bool:
        found += map(load_metadata, group)
        return True

    return expand


def _one_by_one(nodes: list[Node]) -> Expander:
    def expand(group: Sequence[Any], found: list[Any]) -> bool:
        for node, value in zip(nodes, group, strict=True):
            aux, keys, children = cast(Branch, node.kind).read(value)
            if keys != node.keys or (aux is None) != (node.aux is None):
                return False
            found += children if aux is None else (aux, *children)
        return True

    return expand


def _method(node: Node) -> tuple[Callable[[list[Node]], Expander], object]:
    """How a node is expanded, and what else the nodes of its group must have in common."""
    if node.kind is VARIABLE:
        return _variables, None
    if node.kind is LIST or node.kind is TUPLE:
        return _sequences, None
    if node.aux is None and node.kind in (OBJECT, STATE, DICT) and node.cls is not collections.OrderedDict:
        return _mappings, node.kind
    return _one_by_one, None


class _Step(NamedTuple):
    pick: Picker
    types: list[type]
    expand: Expander


class Matcher:
    """The comparisons for one Layout. They gather every object met in one list, and refer to it by position."""

    def __init__(self, layout: Layout) -> None:
        nodes = layout.nodes
        self.steps: list[_Step] = []
        position = {layout.root: 0}
        repeats: list[tuple[int, int]] = []
        count, depth = 1, [layout.root]
        while depth:
            groups = collections.defaultdict(list)
            for ref in depth:
                if ref >= 0 and nodes[ref].cls is not None:
                    groups[_method(nodes[ref])].append(ref)
            depth = []
            for (method, _), refs in groups.items():
                group = [nodes[ref] for ref in refs]
                self.steps.append(_Step(picker([position[ref] for ref in refs]), [n.cls for n in group], method(group)))
                for child in chain.from_iterable(n.children if n.aux is None else (n.aux, *n.children) for n in group):
                    if position.setdefault(child, count) == count:
                        depth.append(child)
                    else:
                        repeats.append((position[child], count))
                    count += 1

        def pick(refs: Any) -> Picker:
            return picker([position[ref] for ref in refs])

        self.firsts, self.repeats = picker([first for first, _ in repeats]), picker([again for _, again in repeats])
        self.distinct = pick(ref for ref, node in enumerate(nodes) if node.kind.identity)
        self.nodes = pick(range(len(nodes)))
        self.static_positions = [~ref for ref in sorted(position, reverse=True) if ref < 0]
        self.statics = pick(~k for k in self.static_positions)
        self.variables = pick(layout.variables)
        bare = [ref for ref in layout.leaves if nodes[ref].kind is not VARIABLE]
        self.bare = pick(bare)
        self.must_be_array = [nodes[ref].kind is ARRAY for ref in bare]
        self.accepted: list[type] = []
        gathered = {ref: place for place, ref in enumerate([*layout.variables, *bare])}
        self.leaf_order = picker([gathered[ref] for ref in layout.leaves])

    def gather(self, root: Any) -> list[Any] | None:
        """Every object under `root`, if the types, keys and sharing are those of the Layout."""
        found = [root]
        for pick, types, expand in self.steps:
            group = pick(found)
            if list(map(type, group)) != types or not expand(group, found):
                return None
        distinct = self.distinct(found)
        if len(set(map(id, distinct))) != len(distinct) or not all(map(is_, self.firsts(found), self.repeats(found))):
            return None
        types = list(map(type, self.bare(found)))
        if types != self.accepted:
            for cls, strict in zip(types, self.must_be_array, strict=True):
                if kind_of(cls) is not ARRAY and (strict or cls not in _NUMBERS):
                    return None
            self.accepted = types
        return found


class Pattern:
    """A GraphDef, made ready to be matched."""

    def __init__(self, graphdef: GraphDef[Any]) -> None:
        layout = graphdef.layout
        self.graphdef = graphdef
        self._matcher: Matcher = layout.cache.get(Matcher) or layout.cache.setdefault(Matcher, Matcher(layout))
        positions, volatile = self._matcher.static_positions, set(graphdef.volatile)
        statics = [graphdef.statics[k] for k in positions]
        # Statics are first compared by identity. That proves nothing for a volatile one, so it is made to fail.
        self._expected = [
            object() if k in volatile else static.value if type(static) is Same else static
            for k, static in zip(positions, statics, strict=True)
        ]
        self._tail = tuple(reversed(graphdef.statics))
        # Whether a captured Module is a node depends on the rest of the graph, which only `flatten` finds out.
        self._usable = not any(map(_captures_module, statics))

    def match(self, root: Any) -> tuple[Graph, Sequence[Any]] | None:
        """The graph of `root` and the values of its leaves, if flattening it would give an equal GraphDef."""
        matcher = self._matcher
        found = matcher.gather(root) if self._usable else None
        if found is None:
            return None
        graphdef: GraphDef[Any] | None = self.graphdef
        statics, tail = matcher.statics(found), self._tail
        if not all(map(is_, statics, self._expected)):
            graphdef = self._with_statics(statics)
            tail = tuple(reversed(graphdef.statics)) if graphdef else ()
        if graphdef is None:
            return None
        values = matcher.leaf_order([*map(load_value, matcher.variables(found)), *matcher.bare(found)])
        return Graph(graphdef, (*matcher.nodes(found), *tail)), values

    def _with_statics(self, found: Sequence[Any]) -> GraphDef[Any] | None:
        """The GraphDef with these statics in it, if those that are other objects have the same fingerprints."""
        layout, statics = self.graphdef.layout, list(self.graphdef.statics)
        keys = {}
        places = zip(self._matcher.static_positions, found, strict=True)
        for position, value in compress(places, map(is_not, found, self._expected)):
            try:
                if id(value) not in keys:
                    keys[id(value)] = fingerprint(value)[0]
            except NotStaticError:
                return None
            if keys[id(value)] != layout.fingerprints[position]:
                return None
            statics[position] = value
        return GraphDef(layout, statics, self.graphdef.volatile)


def _captures_module(static: Any) -> bool:
    if type(static) is Same:
        return isinstance(static.value, Reference)
    return type(static) in CALLABLE_TYPES and holds_references(static)
