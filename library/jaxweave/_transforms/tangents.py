"""The shape of a gradient: like the argument, with a State in place of each Module."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from jaxweave._core.filters import Filter, to_predicate
from jaxweave._core.state import nest
from jaxweave._core.variable import MISSING, unhook
from jaxweave._graph.build import assemble, new_pool, put_leaves
from jaxweave._graph.callables import CAPTURED
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import OBJECT, STATE
from jaxweave._graph.layout import Layout


@dataclasses.dataclass(frozen=True)
class DiffState:
    """In `argnums`, names an argument and which of its Variables to differentiate."""

    argnum: int
    filter: Filter


def select(graph: Graph, start: int, within: Filter, *, explicit: bool) -> Iterator[tuple[int, bool]]:
    """Whether to differentiate each leaf below `start`.

    In a Module the filter decides. Outside, everything is differentiated as in JAX, unless the filter is `explicit`.
    """
    layout, predicate = graph.layout, to_predicate(within)
    if explicit:
        yield from ((ref, bool(predicate(path, graph.pool[ref]))) for path, ref in layout.leaves_below(start))
        return
    for top in layout.outside_modules(start):
        if layout.nodes[top].kind is OBJECT:
            yield from ((ref, bool(predicate(path, graph.pool[ref]))) for path, ref in layout.leaves_below(top))
        elif layout.is_leaf(top):
            yield top, True


def mirror(graphdef: GraphDef[Any], starts: list[int], values: Mapping[int, Any]) -> list[Any]:
    """For each start, a tangent with these leaf values.

    A Variable that several Modules share is listed under the first only, so that its gradient is applied once.
    """
    layout, pool = graphdef.layout, new_pool(graphdef)
    put_leaves(layout, pool, values.items())
    for ref in values.keys() & layout.variables:
        unhook(pool[ref])
    unlisted = set(values)
    outside = dict.fromkeys(ref for start in starts for ref in layout.outside_modules(start))
    for top in outside:
        if layout.is_leaf(top) and top not in values:
            pool[top] = None
        elif layout.nodes[top].kind in CAPTURED:
            pool[top] = _no_tangent
        elif layout.nodes[top].kind is OBJECT or (top in starts and _is_filtered_state(layout, top, values)):
            leaves = [(path, ref) for path, ref in layout.leaves_below(top) if ref in unlisted]
            unlisted.difference_update(ref for _, ref in leaves)
            pool[top] = nest((path, pool[ref]) for path, ref in leaves)
    assemble(layout, pool, [ref for ref in layout.order if ref in outside and pool[ref] is MISSING])
    return [pool[start] for start in starts]


def _no_tangent(*args: Any, **kwargs: Any) -> None:
    raise TypeError("This stands for a function in a gradient. The gradients of what it holds are under the Module.")


def _is_filtered_state(layout: Layout, ref: int, values: Mapping[int, Any]) -> bool:
    return layout.nodes[ref].kind is STATE and any(leaf not in values for _, leaf in layout.leaves_below(ref))
