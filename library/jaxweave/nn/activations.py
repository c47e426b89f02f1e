"""Activations with weights. Those without are the functions of `jax.nn`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import Module, Param
from jaxweave.nn._options import Metadata
from jaxweave.nn.dtypes import promote_dtype as promote

__all__ = ["PReLU"]


class PReLU(Module):
    """A leaky ReLU whose slope below zero is learned."""

    def __init__(
        self,
        negative_slope_init: float = 0.01,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        promote_dtype: Callable[..., Any] = promote,
        negative_slope_metadata: Metadata = None,
    ) -> None:
        self.negative_slope = Param(jnp.asarray(negative_slope_init, param_dtype), **negative_slope_metadata or {})
        self.dtype, self.param_dtype, self.promote_dtype = dtype, param_dtype, promote_dtype

    def __call__(self, inputs: jax.Array) -> jax.Array:
        dtype = jnp.result_type(inputs, float) if self.dtype is None else self.dtype
        x, slope = self.promote_dtype((inputs, self.negative_slope[...]), dtype=dtype)
        y: jax.Array = jnp.where(x >= 0, x, slope * x)
        return y
