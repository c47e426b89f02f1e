"""Mutable Python objects under JAX's transforms, with the API of flax.nnx."""

from jaxweave import errors, initializers
from jaxweave._core.filters import All, Any, Everything, Not, Nothing, OfType, PathContains, WithTag
from jaxweave._core.marks import data, dataclass, static
from jaxweave._core.pytree import Object, Pytree, is_data
from jaxweave._core.state import (
    FlatState,
    State,
    filter_state,
    from_flat_state,
    map_state,
    merge_state,
    replace_by_pure_dict,
    restore_int_paths,
    split_state,
    to_flat_state,
    to_pure_dict,
)
from jaxweave._core.variable import BatchStat, Cache, Intermediate, Param, Variable, VariableMetadata, with_metadata
from jaxweave._graph.edit import pop, update
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.iterate import iter_children, iter_graph
from jaxweave._graph.split import as_pure, call, clone, graphdef, merge, split, state
from jaxweave._nn.containers import Dict, List, Sequential
from jaxweave._nn.linear import Embed, Linear
from jaxweave._nn.module import Module, iter_modules, view
from jaxweave._training.rngs import RngCount, RngKey, Rngs, RngState, RngStream
from jaxweave._transforms.eval_shape import eval_shape
from jaxweave._transforms.grad import grad, value_and_grad
from jaxweave._transforms.jit import jit
from jaxweave._transforms.specs import Carry, StateAxes, StateSharding
from jaxweave._transforms.tangents import DiffState
from jaxweave._transforms.vmap import vmap
from jaxweave.errors import StructureError, TraceContextError

__version__ = "0.1.0"

__all__ = [
    "All",
    "Any",
    "BatchStat",
    "Cache",
    "Carry",
    "Dict",
    "DiffState",
    "Embed",
    "Everything",
    "FlatState",
    "GraphDef",
    "Intermediate",
    "Linear",
    "List",
    "Module",
    "Not",
    "Nothing",
    "Object",
    "OfType",
    "Param",
    "PathContains",
    "Pytree",
    "RngCount",
    "RngKey",
    "RngState",
    "RngStream",
    "Rngs",
    "Sequential",
    "State",
    "StateAxes",
    "StateSharding",
    "StructureError",
    "TraceContextError",
    "Variable",
    "VariableMetadata",
    "WithTag",
    "as_pure",
    "call",
    "clone",
    "data",
    "dataclass",
    "errors",
    "eval_shape",
    "filter_state",
    "from_flat_state",
    "grad",
    "graphdef",
    "initializers",
    "is_data",
    "iter_children",
    "iter_graph",
    "iter_modules",
    "jit",
    "map_state",
    "merge",
    "merge_state",
    "pop",
    "replace_by_pure_dict",
    "restore_int_paths",
    "split",
    "split_state",
    "state",
    "static",
    "to_flat_state",
    "to_pure_dict",
    "update",
    "value_and_grad",
    "view",
    "vmap",
    "with_metadata",
]
