"""Says where two graphs differ, for branches and loops, which need one structure but not one order of keys."""

from typing import Any

from jaxweave._core.paths import spell
from jaxweave._graph.callables import CAPTURED
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import VARIABLE
from jaxweave._graph.layout import Node


def difference(first: GraphDef[Any], second: GraphDef[Any]) -> str | None:
    """The first difference in words, or None. If there is none, a ref means the same place in both."""
    one, other = first.layout, second.layout
    if first == second:
        return None
    twins = {one.root: other.root}
    for path, ref in one.walk(one.root):
        twin = twins[ref]
        if _identity(first, ref) != _identity(second, twin):
            return f"{spell(path)} is {_name(first, ref)} in one and {_name(second, twin)} in the other"
        if ref < 0:
            continue
        if ref != twin:
            return f"{spell(path)} is not shared in the same way"
        children, others = one.children[ref], other.children[twin]
        if extra := [key for key in (*children, *others) if (key in children) != (key in others)]:
            return f"{spell([*path, extra[0]])} exists in only one"
        if _aux(first, ref) != _aux(second, twin):
            return f"{spell(path)} has different {'metadata' if one.nodes[ref].kind is VARIABLE else 'static fields'}"
        for key, child in one.edges(ref):
            if twins.setdefault(child, others[key]) != others[key]:
                return f"{spell([*path, key])} is not shared in the same way"
    if first.fingerprints != second.fingerprints or _callables(first) != _callables(second):
        return "a stored function captures different values"
    return None


def _identity(graphdef: GraphDef[Any], ref: int) -> object:
    return graphdef.fingerprints[~ref] if ref < 0 else graphdef.layout.nodes[ref].cls


def _callables(graphdef: GraphDef[Any]) -> list[Node]:
    return [node for node in graphdef.layout.nodes if node.kind in CAPTURED]


def _aux(graphdef: GraphDef[Any], ref: int) -> object:
    aux = graphdef.layout.nodes[ref].aux
    return None if aux is None else graphdef.fingerprints[~aux]


def _name(graphdef: GraphDef[Any], ref: int) -> str:
    if ref < 0:
        return f"the static value {graphdef.statics[~ref]!r}"
    cls = graphdef.layout.nodes[ref].cls
    return "an array" if cls is None else f"a {cls.__name__}"
