"""`pmap`."""

import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxweave._core.compat import Tracer, graph_mode, is_key
from jaxweave._transforms.arguments import as_tuple, wraps
from jaxweave._transforms.axis_names import naming_axes
from jaxweave._transforms.boundary import Boundary, Labelled, Receipt
from jaxweave._transforms.staged import Selection, Staged


def _check_replicas(broadcast: Labelled) -> None:
    """JAX takes an output with no axis on trust, and would keep the first device's value."""
    for label, value in zip(broadcast.labels, broadcast.values, strict=True):
        for leaf in jax.tree.leaves(value):
            if isinstance(leaf, Tracer) or label.startswith("result"):
                continue
            array = jax.random.key_data(leaf) if is_key(leaf) else leaf
            first, *others = (np.asarray(shard.data) for shard in array.addressable_shards)
            close = jnp.allclose if jnp.issubdtype(array.dtype, jnp.inexact) else np.array_equal
            if not all(close(first, other, equal_nan=True) for other in others):
                raise ValueError(
                    f"pmap: {label} has no axis, but was given a different value on each device. "
                    "Give it an axis with StateAxes, or reduce the value with jax.lax.pmean."
                )


@graph_mode
def pmap(
    f: Callable[..., Any] | None = None,
    *,
    axis_name: Hashable | None = None,
    in_axes: Any = 0,
    out_axes: Any = 0,
    static_broadcasted_argnums: int | Iterable[int] = (),
    devices: Sequence[Any] | None = None,
    backend: str | None = None,
    axis_size: int | None = None,
    donate_argnums: int | Iterable[int] = (),
    transform_metadata: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`jax.pmap` for functions of Modules. A `StateAxes` in the axes treats a Module's Variables one by one.

    The first call of each compiled program checks that the devices agree on what they wrote to broadcast state.
    """

    def transform(traced: Callable[..., Any], axes: tuple[Any, ...]) -> Callable[..., Any]:
        checked: weakref.WeakSet[Receipt] = weakref.WeakSet()
        mapped = jax.pmap(
            traced,
            axis_name,
            in_axes=(None, axes, axes),
            out_axes=(None, axes),
            static_broadcasted_argnums=0,
            devices=devices,
            backend=backend,
            axis_size=axis_size,
            donate_argnums=2,
        )

        def call(*args: Any) -> tuple[Receipt, Any]:
            receipt, groups = mapped(*args)
            if receipt not in checked:
                _check_replicas(groups[axes.index(None)])
                checked.add(receipt)
            return receipt, groups

        return call

    def decorate(f: Callable[..., Any]) -> Callable[..., Any]:
        wraps("pmap", f)
        boundary = Boundary("pmap", "axes", in_axes, out_axes, keywords=0)
        static, donated = Selection(as_tuple(static_broadcasted_argnums)), Selection(as_tuple(donate_argnums))
        return Staged(naming_axes(f, in_axes, out_axes, transform_metadata), boundary, transform, static, donated)

    return decorate if f is None else decorate(f)
