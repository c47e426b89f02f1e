"""Walks live objects, without recursion, into a GraphDef and a pool."""

import enum
import types
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxweave._core.foreign import FLAX_ADVICE, is_flax_state
from jaxweave._core.holdings import INERT
from jaxweave._core.levels import Reference
from jaxweave._core.marks import MARKS
from jaxweave._core.paths import Key, sorted_slots
from jaxweave._core.statics import Static, hides, pin
from jaxweave._core.variable import check_no_attributes, raw
from jaxweave._graph.callables import CAPTURED_BOX, Reach, captured_kind, is_rebuildable_callable, unpinned
from jaxweave._graph.graphdef import GraphDef, new_graphdef, not_static
from jaxweave._graph.kinds import ARRAY, OBJECT, PYTREE, STATIC, VALUE, VARIABLE, Branch, Kind, kind_of
from jaxweave._graph.layout import Layout, Node

_ARRAY_NODE = Node(ARRAY, None, None, (), ())
_VALUE_NODE = Node(VALUE, None, None, (), ())
_ALWAYS_STATIC = (type(None), str, bytes, enum.Enum, np.dtype, Static)


class Graph(NamedTuple):
    """A GraphDef, and the live object for each of its refs."""

    graphdef: GraphDef[Any]
    pool: Sequence[Any]

    @property
    def layout(self) -> Layout:
        return self.graphdef.layout

    @property
    def root(self) -> Any:
        return self.pool[self.layout.root]

    def items(self) -> list[tuple[tuple[Key, ...], Any]]:
        """The path and the object of each leaf."""
        return [(path, self.pool[ref]) for ref, path in self.layout.paths.items()]

    def values(self) -> list[Any]:
        """What each leaf holds."""
        return [raw(self.pool[ref]) for ref in self.layout.leaves]


def flatten(root: Any, *, arguments: bool = False, share: bool = True) -> Graph:
    """Describes everything reachable from `root`.

    With `arguments`, values outside any Module follow JAX's rule, by which a number is data too. Without `share`,
    containers there that hold only arrays are values as in JAX: one that is met twice counts as two.
    """
    walk = _Walk(share)
    walk.run(root, arguments)
    reach = Reach(walk.seen)
    walk.bind_callables(reach)
    graph = walk.finish()
    _check_statics(graph, reach)
    _check_nodes(graph, walk.flax)
    return graph


def _check_nodes(graph: Graph, flax: list[int]) -> None:
    """Refuses objects that a copy of the graph would not do justice to."""
    layout, pool = graph.layout, graph.pool
    if flax:
        raise TypeError(
            f"The {type(pool[flax[0]]).__name__} at {layout.describe(flax[0])} is flax's, so jaxweave would take its "
            f"weights for bare arrays and never train them. {FLAX_ADVICE}"
        )
    for ref in layout.variables:
        check_no_attributes(pool[ref])
    owners: dict[int, int] = {}
    for ref in layout.dict_owners:
        entries = vars(pool[ref]) if layout.nodes[ref].kind is OBJECT else pool[ref]
        other = owners.setdefault(id(entries), ref)
        if pool[other] is not pool[ref]:
            raise ValueError(
                f"{layout.describe(other)} and {layout.describe(ref)} share one dict as a Module's __dict__, which "
                "would come apart in a copy. Share a Module, a Variable, or a dict that is an attribute of both."
            )


def _check_statics(graph: Graph, reach: Reach) -> None:
    """Refuses a static behind which the model's state would be frozen."""
    for position, static in enumerate(graph.graphdef.statics):
        if type(static) in INERT:
            continue
        if (hidden := reach.hidden(static)) is not None:
            raise not_static(static, graph.layout.describe(~position), hides(hidden))
        if reach.state(static):
            what = "static data" if type(static) is tuple else type(unpinned(static)).__name__
            raise ValueError(
                f"The {what} at {graph.layout.describe(~position)} holds a part of the model but cannot be rebuilt "
                "around a copy, so it would read frozen weights and give no gradients. Make it a Module or a method, "
                "pass the layer as an argument, or hold it in a list, tuple or dict."
            )


def is_plain_data(root: Any) -> bool:
    """Whether `root` is a tree in JAX's sense: it has no Module, no Variable and no cycle."""
    stack: list[tuple[int, Iterator[Any]]] = [(0, iter([root]))]
    above = set()
    while stack:
        for value in stack[-1][1]:
            if isinstance(value, Reference) or id(value) in above:
                return False
            if isinstance(kind := kind_of(type(value)), Branch):
                above.add(id(value))
                stack.append((id(value), iter(kind.read(value)[2])))
                break
        else:
            above.discard(stack.pop()[0])
    return True


class _Walk:
    def __init__(self, share: bool) -> None:
        self.share = share
        self.nodes: list[Any] = []
        self.objects: list[Any] = []
        self.statics: list[Any] = []
        self.seen: dict[int, int] = {}
        self.callables: list[tuple[list[int], int]] = []
        self.boxes: dict[int, int] = {}
        self.flax: list[int] = []

    def run(self, root: Any, loose: bool) -> None:
        nodes, objects, statics, seen = self.nodes, self.objects, self.statics, self.seen
        kinds: dict[type, Kind] = {}
        stack: list[tuple[Iterator[int], Sequence[Any], list[int], bool, Container[int]]]
        stack = [(iter([0]), [root], [0], loose, ())]
        while stack:
            slots, values, children, loose, marked = stack[-1]
            for slot in slots:
                value = values[slot]
                cls: type = type(value)
                kind = kinds.get(cls) or kinds.setdefault(cls, STATIC if cls is GraphDef else kind_of(cls))
                if kind is STATIC and not ((loose or marked) and _is_value(value, loose, slot in marked)):
                    if cls not in INERT and is_rebuildable_callable(value):
                        self.callables.append((children, slot))
                    children[slot] = ~len(statics)
                    statics.append(value)
                    continue
                if kind.identity:
                    ref = seen.setdefault(id(value), len(nodes))
                    if ref != len(nodes) and (self.share or not loose or not is_plain_data(value)):
                        children[slot] = ref
                        continue
                children[slot] = len(nodes)
                objects.append(value)
                if kind is VARIABLE:
                    metadata = value._metadata
                    nodes.append((kind, cls, self.add_static(metadata) if metadata else None, (), ()))
                elif not isinstance(kind, Branch):
                    nodes.append(_VALUE_NODE if loose or slot in marked else _ARRAY_NODE)
                else:
                    if kind is PYTREE and not loose and is_flax_state(cls):
                        self.flax.append(len(nodes))
                    aux, keys, held = kind.read(value)
                    refs = [0] * len(keys)
                    nodes.append((kind, cls, None if aux is None else self.add_static(aux), keys, refs))
                    marks = _marked_slots(keys, held) if kind is OBJECT and MARKS in keys else ()
                    stack.append((iter(sorted_slots(keys)), held, refs, loose and kind is not OBJECT, marks))
                    break
            else:
                stack.pop()

    def add_static(self, value: Any) -> int:
        self.statics.append(value)
        return -len(self.statics)

    def bind_callables(self, reach: Reach) -> None:
        """Turns callables that hold nodes of this graph into nodes. Only now is it known which do."""
        # Where a ref goes, the value that it stands for, and the ids above it as far as the last box.
        pending: list[tuple[list[int], int, Any, tuple[int, ...]]] = []
        for children, slot in reversed(self.callables):
            if reach.node(function := self.statics[~children[slot]]):
                self.statics[~children[slot]] = None
                pending.append((children, slot, function, ()))
        while pending:
            children, slot, value, above = pending.pop()
            if (ref := self.seen.get(id(value), self.boxes.get(id(value)))) is not None:
                children[slot] = ref
                continue
            kind = captured_kind(value)
            if kind is None or not (type(value) is types.CellType or reach.node(value)):
                children[slot] = self.add_static(pin(value))
                continue
            if id(value) in above:
                raise ValueError(f"{value!r} captures both itself and the model it is stored in. Make it a method.")
            children[slot] = len(self.nodes)
            if kind is CAPTURED_BOX:
                self.boxes[id(value)] = len(self.nodes)
            aux, keys, held = kind.read(value)
            refs, above = [0] * len(keys), () if kind is CAPTURED_BOX else (*above, id(value))
            self.nodes.append((kind, type(value), None if aux is None else self.add_static(aux), keys, refs))
            self.objects.append(value)
            pending += [(refs, index, held[index], above) for index in reversed(keys)]

    def finish(self) -> Graph:
        rows = tuple([(kind, cls, aux, keys, tuple(refs)) for kind, cls, aux, keys, refs in self.nodes])
        return Graph(new_graphdef(rows, self.statics), self.objects + self.statics[::-1])


def is_traceable(value: Any) -> bool:
    """Whether a value outside any Module is handed to JAX. Strings and functions are kept as they are."""
    return not isinstance(value, (*_ALWAYS_STATIC, GraphDef)) and not callable(value)


def _is_value(value: Any, loose: bool, marked: bool) -> bool:
    return value is not None if marked else loose and is_traceable(value)


def _marked_slots(keys: Sequence[Key], values: Sequence[Any]) -> set[int]:
    marks = values[keys.index(MARKS)]
    return {slot for slot, key in enumerate(keys) if key in marks}
