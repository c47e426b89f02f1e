"""TrainState, for training in the functional style, and its replication over devices."""

import dataclasses
import typing
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxweave._core.marks import data, static
from jaxweave._core.state import State
from jaxweave._graph.build import build
from jaxweave._graph.flatten import flatten
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.split import call
from jaxweave._training.optimizer import GradientTransformation, apply_updates

M = TypeVar("M")
T = TypeVar("T")


@typing.dataclass_transform(frozen_default=True, field_specifiers=(data, static))
class _Record:
    """Each subclass is a frozen dataclass and a pytree."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


class TrainState(_Record, Generic[M]):
    """An immutable pytree of a model's parameters and its optimizer's state. Subclass it to add fields."""

    graphdef: GraphDef[M]
    params: State
    opt_state: Any
    step: jax.Array
    tx: GradientTransformation = static()

    @classmethod
    def create(
        cls, graphdef: GraphDef[M], *, params: State, tx: GradientTransformation, step: int = 0, **kwargs: Any
    ) -> Self:
        """Keywords fill the fields of a subclass."""
        return cls(graphdef, params, tx.init(params), jnp.asarray(step, jnp.int32), tx, **kwargs)

    def apply(self, state: State | str, *states: State | str) -> Any:
        """`call` on the model made from these States, or from the fields with these names."""
        return call((self.graphdef, *(getattr(self, s) if isinstance(s, str) else s for s in (state, *states))))

    def apply_gradients(self, grads: State, **kwargs: Any) -> Self:
        """The state after one step. Keywords replace other fields."""
        # With the metadata of the parameters, the optimizer's state keeps one structure from step to step.
        grads = jax.tree.map(lambda _, grad: grad, self.params, grads)
        updates, opt_state = self.tx.update(grads, self.opt_state, self.params)
        return self.replace(
            params=apply_updates(self.params, updates), opt_state=opt_state, step=self.step + 1, **kwargs
        )

    def replace(self, **updates: Any) -> Self:
        """A copy with other values in these fields."""
        return dataclasses.replace(self, **updates)


def _map_arrays(function: Callable[[Any], Any], tree: T) -> T:
    graph = flatten(tree, arguments=True)
    mapped: T = build(graph.graphdef, jax.tree.map(function, graph.values())).root
    return mapped


def replicate(tree: T, devices: Sequence[Any] | None = None) -> T:
    """A copy of a pytree or a graph for `pmap`: each array gains a first axis, with one slice on each device."""
    mesh = jax.sharding.Mesh(np.array(jax.local_devices() if devices is None else devices), ("replica",))
    sharding = jax.NamedSharding(mesh, jax.P("replica"))  # type: ignore[no-untyped-call]
    return _map_arrays(lambda x: jax.device_put(jnp.broadcast_to(x, (mesh.size, *jnp.shape(x))), sharding), tree)


def unreplicate(tree: T) -> T:
    """The first replica of what `replicate` or `pmap` returned."""
    return _map_arrays(lambda x: x[0], tree)
