"""Dropout."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxweave import Module, Rngs, RngStream
from jaxweave.nn._options import own_stream


class Dropout(Module):
    """Zeroes each input with probability `rate` and scales up the rest. It does nothing after `eval`.

    Given `rngs`, it forks a stream of its own. Along `broadcast_dims`, inputs are dropped together.
    """

    def __init__(
        self,
        rate: float,
        *,
        broadcast_dims: Sequence[int] = (),
        deterministic: bool | None = False,
        rng_collection: str = "dropout",
        rngs: Rngs | RngStream | None = None,
    ) -> None:
        if not 0 <= rate <= 1:
            raise ValueError(f"The rate of a Dropout is a probability, not {rate}.")
        if not isinstance(rngs, Rngs | RngStream | None):
            raise TypeError(f"Dropout takes an Rngs or an RngStream as `rngs`, not a {type(rngs).__name__}.")
        self.rate = rate
        self.broadcast_dims = broadcast_dims
        self.deterministic = deterministic
        self.rng_collection = rng_collection
        self.rngs = None if rngs is None else own_stream(rngs, rng_collection)

    def __call__(
        self,
        inputs: jax.Array,
        *,
        deterministic: bool | None = None,
        rngs: Rngs | RngStream | jax.Array | None = None,
    ) -> jax.Array:
        """`rngs`, which may also be a key, is used instead of the layer's own stream."""
        if deterministic is None and (deterministic := self.deterministic) is None:
            raise ValueError("Dropout needs `deterministic`. Pass it, or call train() or eval() on the model.")
        if deterministic or self.rate == 0:
            return inputs
        if self.rate == 1:
            return jnp.zeros_like(inputs)
        source = self.rngs if rngs is None else rngs[self.rng_collection] if isinstance(rngs, Rngs) else rngs
        if source is None:
            raise ValueError("Dropout needs `rngs` unless it is deterministic. Pass it to the layer or to the call.")
        shape = list(inputs.shape)
        for dim in self.broadcast_dims:
            shape[dim] = 1
        kept = jax.random.bernoulli(source() if isinstance(source, RngStream) else source, 1 - self.rate, shape)
        return jnp.where(kept, inputs / (1 - self.rate), 0)

    def set_view(self, deterministic: bool | None = None) -> None:
        """`deterministic` turns dropout off."""
        if deterministic is not None:
            self.deterministic = deterministic
