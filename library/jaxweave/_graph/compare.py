"""Says where two graphs differ, for branches and loops, which need one structure but not one order of keys."""

from typing import Any

from jaxweave._core.paths import spell
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import VARIABLE


def difference(first: GraphDef[Any], second: GraphDef[Any]) -> str | None:
    """The first difference in words, or None. If there is none, a ref means the same place in both."""
    one, other = first.layout, second.layout
    if one is other:
        return None
    for path, ref in one.walk(one.root):
        twin = other.find(path)
        if twin is None:
            return f"{spell(path)} exists in only one"
        if ref < 0 or twin < 0:
            if ref >= 0 or twin >= 0 or one.fingerprints[~ref] != other.fingerprints[~twin]:
                return f"{spell(path)} is {_name(first, ref)} in one and {_name(second, twin)} in the other"
            continue
        node, twin_node = one.nodes[ref], other.nodes[twin]
        if node.cls is not twin_node.cls:
            return f"{spell(path)} is {_name(first, ref)} in one and {_name(second, twin)} in the other"
        if extra := [key for key in (*node.keys, *twin_node.keys) if (key in node.keys) != (key in twin_node.keys)]:
            return f"{spell([*path, extra[0]])} exists in only one"
        if _aux(first, ref) != _aux(second, twin):
            return f"{spell(path)} has different {'metadata' if node.kind is VARIABLE else 'static fields'}"
    for path, ref in one.walk(one.root):
        for key, child in one.edges(ref):
            if other.find([*path, key]) != child and child >= 0:
                return f"{spell([*path, key])} is not shared in the same way, or is another object"
    if one.fingerprints != other.fingerprints or len(one.nodes) != len(other.nodes):
        return "a stored function captures different values"
    return None


def _aux(graphdef: GraphDef[Any], ref: int) -> object:
    aux = graphdef.layout.nodes[ref].aux
    return None if aux is None else graphdef.layout.fingerprints[~aux]


def _name(graphdef: GraphDef[Any], ref: int) -> str:
    if ref < 0:
        return f"the static value {graphdef.statics[~ref]!r}"
    cls = graphdef.layout.nodes[ref].cls
    return "an array" if cls is None else f"a {cls.__name__}"
