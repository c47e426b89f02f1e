"""Makes live objects from a GraphDef, without recursion."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from jaxweave._core.levels import current_level
from jaxweave._core.variable import MISSING, new_variable
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import VARIABLE, Branch
from jaxweave._graph.layout import Layout


def new_pool(graphdef: GraphDef[Any]) -> list[Any]:
    """A pool with the statics in place and every node missing."""
    return [MISSING] * len(graphdef.layout.nodes) + list(reversed(graphdef.statics))


def put_leaves(layout: Layout, pool: list[Any], values: Iterable[tuple[int, Any]]) -> None:
    """Puts bare values at these refs, each in a new Variable if the graph has a Variable there."""
    level = current_level()
    for ref, value in values:
        kind, cls, aux, _, _ = layout.nodes[ref]
        pool[ref] = new_variable(cls, value, () if aux is None else pool[aux], level) if kind is VARIABLE else value


def assemble(layout: Layout, pool: list[Any], refs: Iterable[int]) -> None:
    """Gives each of these nodes its children, in order. Nodes already in the pool are refilled, the rest are made."""
    level = current_level()
    nodes: Sequence[Any] = layout.nodes
    for ref in refs:
        kind, cls, aux, keys, children = nodes[ref]
        for child in children:
            if pool[child] is MISSING and child >= 0:  # A cycle: the child's own turn comes later.
                pool[child] = cast(Branch, nodes[child].kind).empty(nodes[child].cls, level)
        values = [pool[child] for child in children]
        static = None if aux is None else pool[aux]
        if pool[ref] is MISSING:
            pool[ref] = kind.make(cls, static, keys, values, level)
        else:
            kind.fill(pool[ref], static, keys, values)


def build(graphdef: GraphDef[Any], values: Iterable[Any]) -> Graph:
    """A new graph whose leaves hold `values`."""
    layout, pool = graphdef.layout, new_pool(graphdef)
    put_leaves(layout, pool, zip(layout.leaves, values, strict=True))
    assemble(layout, pool, layout.order)
    return Graph(graphdef, pool)
