"""What `v[index] = value` makes of the value of a Variable, whichever kind of array or number that is."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxweave._core.compat import overwrite


def written(old: Any, index: Any, value: Any) -> Any:
    """`old` with `value` written at `index`. `old` itself may be shared, and is left alone."""
    if index is ... and isinstance(old, bool | np.bool_ | np.number):
        # Under a transform it is an array with a fixed dtype, so it keeps its dtype here too.
        new = written(np.asarray(old), index, value)
        return type(old)(new) if isinstance(new, np.ndarray) else new
    if isinstance(old, jax.Array) or (isinstance(old, np.ndarray) and isinstance(value, jax.Array)):
        if index is ... and isinstance(value, jax.Array) and jax.typeof(value) == jax.typeof(old):
            return value
        old = jnp.asarray(old)
        # A Python int that a transform made an array of must take a float, as it would have outside.
        if jax.typeof(old).weak_type and old.dtype.kind == "i" and jnp.issubdtype(jnp.result_type(value), jnp.inexact):
            old = old.astype(jnp.result_type(value))
        return overwrite(old, value) if index is ... else old.at[index].set(value)
    if index is ... and not isinstance(old, np.ndarray):
        return value
    new = old.copy()
    new[index] = value
    return new
