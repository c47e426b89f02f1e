"""The functions of graphs, under the name that NNX has for their module."""

from jaxweave._core.paths import Key
from jaxweave._core.paths import Path as PathParts
from jaxweave._graph.edit import pop, update
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.graphdef import GraphDef as NodeDef
from jaxweave._graph.iterate import iter_children, iter_graph
from jaxweave._graph.mapping import find_duplicates, recursive_map, set_metadata
from jaxweave._graph.split import as_pure, call, clone, graphdef, merge, split, state
from jaxweave._graph.split import state as variables

__all__ = [
    "GraphDef",
    "Key",
    "NodeDef",
    "PathParts",
    "as_pure",
    "call",
    "clone",
    "find_duplicates",
    "graphdef",
    "iter_children",
    "iter_graph",
    "merge",
    "pop",
    "recursive_map",
    "set_metadata",
    "split",
    "state",
    "update",
    "variables",
]
