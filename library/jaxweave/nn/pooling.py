"""Reductions over windows of an input of shape `(*batch, *spatial, features)`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

__all__ = ["avg_pool", "max_pool", "min_pool", "pool"]

Padding = str | Sequence[tuple[int, int]]


def pool(
    inputs: jax.Array,
    init: Any,
    reduce_fn: Callable[[Any, Any], Any],
    window_shape: Sequence[int],
    strides: Sequence[int] | None,
    padding: Padding,
) -> jax.Array:
    """Reduces each window with `reduce_fn`, starting from `init`, which also fills the padding.

    Without `strides`, the window moves by one. `padding` is "SAME", "VALID" or a pair for each spatial axis.
    """
    if isinstance(window_shape, int) or isinstance(strides, int):
        raise TypeError("window_shape and strides have a number for each spatial axis, as in (2, 2).")
    rank = len(window_shape)
    strides, batch = strides or (1,) * rank, jnp.ndim(inputs) - rank - 1
    if batch < 0 or len(strides) != rank or not (isinstance(padding, str) or np.shape(padding) == (rank, 2)):
        raise ValueError(
            f"The window {window_shape}, strides {strides} and padding {padding!r} must be for the same spatial axes, "
            f"which come before the features in the input of shape {jnp.shape(inputs)}."
        )
    if not isinstance(padding, str):
        padding = [*[(0, 0)] * batch, *padding, (0, 0)]
    ones = (1,) * batch
    y: jax.Array = jax.lax.reduce_window(
        inputs, init, reduce_fn, (*ones, *window_shape, 1), (*ones, *strides, 1), padding
    )
    return y


def avg_pool(
    inputs: jax.Array,
    window_shape: Sequence[int],
    strides: Sequence[int] | None = None,
    padding: Padding = "VALID",
    count_include_pad: bool = True,
) -> jax.Array:
    """The mean of each window. Padding counts as zeros, or without `count_include_pad` not at all."""
    inputs = jnp.asarray(inputs, jnp.result_type(inputs, float))
    sums = pool(inputs, 0.0, jax.lax.add, window_shape, strides, padding)
    if count_include_pad:
        return sums / int(np.prod(window_shape))
    rank = len(window_shape)
    ones = jnp.ones((*[1] * (inputs.ndim - rank - 1), *inputs.shape[-rank - 1 : -1], 1), sums.dtype)
    return sums / pool(ones, 0.0, jax.lax.add, window_shape, strides, padding)


def max_pool(
    inputs: jax.Array, window_shape: Sequence[int], strides: Sequence[int] | None = None, padding: Padding = "VALID"
) -> jax.Array:
    """The largest value of each window. Padding never wins."""
    return pool(inputs, _limits(inputs)[0], jax.lax.max, window_shape, strides, padding)


def min_pool(
    inputs: jax.Array, window_shape: Sequence[int], strides: Sequence[int] | None = None, padding: Padding = "VALID"
) -> jax.Array:
    """The smallest value of each window. Padding never wins."""
    return pool(inputs, _limits(inputs)[1], jax.lax.min, window_shape, strides, padding)


def _limits(inputs: jax.Array) -> Any:
    """The least and the greatest value of the input's type."""
    dtype = jnp.result_type(inputs)
    if jnp.issubdtype(dtype, jnp.integer):
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    return np.array([False, True] if dtype == np.bool_ else [-np.inf, np.inf], dtype)
