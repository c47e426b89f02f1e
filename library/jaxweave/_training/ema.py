"""A moving average of a model's weights."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxweave._core.compat import graph_mode
from jaxweave._core.filters import Filter
from jaxweave._core.pytree import Pytree
from jaxweave._core.state import State, merge_state
from jaxweave._graph.edit import update
from jaxweave._graph.split import as_pure, clone, merge, split, state

M = TypeVar("M")


class EMA(Pytree):
    """Keeps in `params` an exponential moving average of the Variables that `only` selects."""

    @graph_mode
    def __init__(self, params: Any, decay: float, *, only: Filter = ...) -> None:
        self.decay, self.filter = decay, only
        self.params: State = clone(state(params, only), arrays=True)
        if not self.params:
            raise ValueError(f"EMA: only={only!r} selects nothing to average.")

    def update(self, updates: Any) -> None:
        """Moves the average towards a model or State. Counts and keys have no average, and are copied."""

        def blend(old: jax.Array, new: jax.Array) -> jax.Array:
            if not jnp.issubdtype(dtype := jnp.result_type(old), jnp.inexact):
                return jnp.copy(new)
            return jnp.asarray(self.decay * old + (1 - self.decay) * new, dtype)

        update(self.params, jax.tree.map(blend, as_pure(self.params), as_pure(state(updates, self.filter))))

    def apply_to(self, model: M) -> M:
        """A copy of `model` that holds the averages, and so follows every `update`. It shares the other Variables."""
        graphdef, own = split(model)
        return merge(graphdef, merge_state(own, self.params))
