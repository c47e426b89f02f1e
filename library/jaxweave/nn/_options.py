"""How layers read and keep their arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxweave import Module, Param, Rngs, RngStream, Variable, initializers

Init = Callable[..., Any]
Metadata = Mapping[str, Any] | None
Ints = int | Sequence[int]

default_kernel_init: Init = initializers.lecun_normal()
default_bias_init: Init = initializers.zeros


def configure(layer: Module, **options: Any) -> None:
    """Sets the options that differ from the class's defaults. The rest would only lengthen every repr and jit call."""
    for name, value in options.items():
        if getattr(type(layer), name) is not value:
            setattr(layer, name, value)


def new_param(init: Init, rngs: Rngs, shape: tuple[int, ...], dtype: Any, metadata: Metadata) -> Param[jax.Array]:
    """A Param from one key of the `params` stream."""
    return Param(init(rngs.params(), shape, dtype), **metadata or {})


def own_stream(rngs: Rngs | RngStream, name: str) -> RngStream:
    """A stream for a layer to keep, so that it shares no state with the other layers."""
    return (rngs[name] if isinstance(rngs, Rngs) else rngs).fork()


def value_of(weight: Any) -> Any:
    """The array of a weight, or None for one that the layer goes without."""
    return weight[...] if isinstance(weight, Variable) else weight


def given(**options: Any) -> dict[str, Any]:
    """The options that are set. A user's `dot_general` need not know the others."""
    return {name: value for name, value in options.items() if value is not None}


def as_ints(value: Ints) -> tuple[int, ...]:
    return (int(value),) if isinstance(value, int | np.integer) else tuple(value)


def absolute(axes: Ints, ndim: int) -> tuple[int, ...]:
    """Axes counted from the front, in rising order."""
    axes = as_ints(axes)
    if not all(-ndim <= axis < ndim for axis in axes):
        raise ValueError(f"An input with {ndim} dimensions does not have the axes {axes}.")
    return tuple(sorted({axis % ndim for axis in axes}))


def add_bias(y: jax.Array, bias: jax.Array | None) -> jax.Array:
    """Adds along the last axes, also where JAX is set to refuse a difference in rank."""
    return y if bias is None else y + jax.lax.expand_dims(bias, range(y.ndim - bias.ndim))
