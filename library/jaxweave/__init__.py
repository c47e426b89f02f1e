"""Mutable Python objects under JAX's transforms, with the API of flax.nnx."""

from jax.nn import (
    celu,
    elu,
    gelu,
    glu,
    hard_sigmoid,
    hard_silu,
    hard_swish,
    hard_tanh,
    identity,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    logsumexp,
    one_hot,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    soft_sign,
    softmax,
    softplus,
    standardize,
    swish,
    tanh,
)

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
from jaxweave._nn.dropout import Dropout
from jaxweave._nn.linear import Embed, Linear
from jaxweave._nn.module import Module, iter_modules, view
from jaxweave._nn.normalization import BatchNorm, LayerNorm
from jaxweave._training.optimizer import OptArray, Optimizer, OptState, OptVariable
from jaxweave._training.rngs import RngCount, RngKey, Rngs, RngState, RngStream
from jaxweave._training.splitting import reseed, restore_rngs, split_rngs
from jaxweave._training.train_state import TrainState, replicate, unreplicate
from jaxweave._transforms.axis_names import PARTITION_NAME
from jaxweave._transforms.checkify import checkify
from jaxweave._transforms.cond import cond, switch
from jaxweave._transforms.custom_vjp import custom_vjp
from jaxweave._transforms.eval_shape import eval_shape
from jaxweave._transforms.grad import grad, value_and_grad
from jaxweave._transforms.jit import jit
from jaxweave._transforms.pmap import pmap
from jaxweave._transforms.remat import remat
from jaxweave._transforms.scan import scan
from jaxweave._transforms.shard_map import shard_map
from jaxweave._transforms.specs import Carry, StateAxes, StateSharding
from jaxweave._transforms.tangents import DiffState
from jaxweave._transforms.vmap import vmap
from jaxweave._transforms.while_loop import fori_loop, while_loop
from jaxweave.errors import StructureError, TraceContextError
from jaxweave.initializers import Initializer

__version__ = "0.1.0"

__all__ = [
    "PARTITION_NAME",
    "All",
    "Any",
    "BatchNorm",
    "BatchStat",
    "Cache",
    "Carry",
    "Dict",
    "DiffState",
    "Dropout",
    "Embed",
    "Everything",
    "FlatState",
    "GraphDef",
    "Initializer",
    "Intermediate",
    "LayerNorm",
    "Linear",
    "List",
    "Module",
    "Not",
    "Nothing",
    "Object",
    "OfType",
    "OptArray",
    "OptState",
    "OptVariable",
    "Optimizer",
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
    "TrainState",
    "Variable",
    "VariableMetadata",
    "WithTag",
    "as_pure",
    "call",
    "celu",
    "checkify",
    "clone",
    "cond",
    "custom_vjp",
    "data",
    "dataclass",
    "elu",
    "errors",
    "eval_shape",
    "filter_state",
    "fori_loop",
    "from_flat_state",
    "gelu",
    "glu",
    "grad",
    "graphdef",
    "hard_sigmoid",
    "hard_silu",
    "hard_swish",
    "hard_tanh",
    "identity",
    "initializers",
    "is_data",
    "iter_children",
    "iter_graph",
    "iter_modules",
    "jit",
    "leaky_relu",
    "log_sigmoid",
    "log_softmax",
    "logsumexp",
    "map_state",
    "merge",
    "merge_state",
    "one_hot",
    "pmap",
    "pop",
    "relu",
    "relu6",
    "remat",
    "replace_by_pure_dict",
    "replicate",
    "reseed",
    "restore_int_paths",
    "restore_rngs",
    "scan",
    "selu",
    "shard_map",
    "sigmoid",
    "silu",
    "soft_sign",
    "softmax",
    "softplus",
    "split",
    "split_rngs",
    "split_state",
    "standardize",
    "state",
    "static",
    "swish",
    "switch",
    "tanh",
    "to_flat_state",
    "to_pure_dict",
    "unreplicate",
    "update",
    "value_and_grad",
    "view",
    "vmap",
    "while_loop",
    "with_metadata",
]
