"""Sharding a model by the axis names in its Variables' metadata."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxweave._core.compat import graph_mode, partition_spec
from jaxweave._core.placement import declared_sharding, declared_spec, on_mesh, shard
from jaxweave._core.state import State
from jaxweave._core.variable import Variable, raw, with_metadata
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.mapping import map_graph
from jaxweave._graph.split import split
from jaxweave._transforms.axis_names import PARTITION_NAME
from jaxweave._transforms.eval_shape import eval_shape

__all__ = [
    "PARTITION_NAME",
    "as_abstract",
    "get_abstract_model",
    "get_named_sharding",
    "get_partition_spec",
    "get_var_pspec",
    "with_partitioning",
]

A = TypeVar("A")


def with_partitioning(
    initializer: Callable[..., Any], sharding: Any, mesh: Any = None, **metadata: Any
) -> Callable[..., Any]:
    """Wraps an initializer so that its Variable gets `out_sharding`: a mesh axis, a logical name or None for each axis.

    The array is sharded if there is a mesh, given here or by `jax.set_mesh`.
    """
    if mesh is not None:
        metadata["mesh"] = mesh
    return with_metadata(initializer, out_sharding=sharding, **metadata)


def get_var_pspec(v: Any) -> Any:
    """The PartitionSpec that a Variable asks for. Any other array is replicated, and what is no array gets None."""
    spec = declared_spec(v.get_metadata()) if isinstance(v, Variable) else None
    return partition_spec() if spec is None and hasattr(raw(v), "shape") else spec


def get_partition_spec(tree: A) -> A:
    """A State or other pytree like `tree`, with a PartitionSpec in place of each array."""

    def spec_of(leaf: Any) -> Any:
        return leaf.replace(get_var_pspec(leaf)) if isinstance(leaf, Variable) else get_var_pspec(leaf)

    specs: A = jax.tree.map(spec_of, tree, is_leaf=lambda leaf: isinstance(leaf, Variable))
    return specs


def get_named_sharding(tree: A, mesh: Any) -> A:
    """As `get_partition_spec`, with shardings on `mesh`: for `jax.device_put`, `jit` or a checkpoint library."""
    shardings: A = jax.tree.map(functools.partial(on_mesh, mesh=mesh), get_partition_spec(tree))
    return shardings


@graph_mode
def as_abstract(tree: A) -> A:
    """A copy of a model from `eval_shape`, whose shapes have the shardings that their Variables ask for."""

    def sharded(path: Any, leaf: Any) -> Any:
        if not isinstance(leaf, Variable) or not isinstance(raw(leaf), jax.ShapeDtypeStruct):
            return leaf
        sharding = declared_sharding(leaf.get_metadata())
        return leaf if sharding is None else leaf.replace(shard(raw(leaf), sharding))

    return map_graph(sharded, tree)


@graph_mode
def get_abstract_model(init_fn: Callable[[], A], mesh: Any) -> tuple[GraphDef[A], State]:
    """The GraphDef of `init_fn()` and a State of shapes sharded on `mesh`. No array is made.

    The State is a target to restore a checkpoint to.
    """
    with jax.set_mesh(mesh):
        graphdef, shapes = split(eval_shape(init_fn))
    shardings = get_named_sharding(shapes, mesh)

    def sharded(shape: Any, sharding: Any) -> Any:
        # On Explicit axes an initializer may shard its result with no metadata.
        own = getattr(shape.sharding, "spec", ())
        return shape if sharding is None else shard(shape, on_mesh(own, mesh) if any(own) else sharding)

    return graphdef, jax.tree.map(sharded, shapes, shardings)
