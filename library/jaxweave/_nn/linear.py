"""Layers that multiply by a matrix, or look a row up in one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import initializers
from jaxweave._core.operators import unwrap
from jaxweave._core.variable import Param
from jaxweave._nn.module import Module, configure
from jaxweave._training.rngs import Rngs

_LECUN_NORMAL = initializers.lecun_normal()
_EMBEDDING_INIT = initializers.variance_scaling(1.0, "fan_in", "normal", out_axis=0)


def promote(args: Iterable[Any], /, *, dtype: DTypeLike | None = None, inexact: bool = True) -> list[Any]:
    """Casts arrays to `dtype`, or to the type they promote to together. None stays None."""
    arrays = [None if arg is None else jnp.asarray(unwrap(arg)) for arg in args]
    if dtype is None:
        dtype = jnp.result_type(*(array for array in arrays if array is not None))
        if inexact and not jnp.issubdtype(dtype, jnp.inexact):
            dtype = jnp.promote_types(jnp.float32, dtype)
    return [None if array is None else jnp.asarray(array, dtype) for array in arrays]


def _given(**options: Any) -> dict[str, Any]:
    """The options that are set. A user's `dot_general` need not know the others."""
    return {name: value for name, value in options.items() if value is not None}


class Linear(Module):
    """`x @ kernel + bias`, over the last axis of `x`."""

    use_bias: bool = True
    dtype: DTypeLike | None = None
    param_dtype: DTypeLike = jnp.float32
    precision: jax.lax.PrecisionLike = None
    dot_general: Callable[..., jax.Array] = staticmethod(jax.lax.dot_general)
    promote_dtype: Callable[..., Any] = staticmethod(promote)
    preferred_element_type: DTypeLike | None = None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        use_bias: bool = True,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        precision: jax.lax.PrecisionLike = None,
        kernel_init: Callable[..., Any] = _LECUN_NORMAL,
        bias_init: Callable[..., Any] = initializers.zeros,
        dot_general: Callable[..., jax.Array] = jax.lax.dot_general,
        promote_dtype: Callable[..., Any] = promote,
        preferred_element_type: DTypeLike | None = None,
        rngs: Rngs,
        kernel_metadata: Mapping[str, Any] | None = None,
        bias_metadata: Mapping[str, Any] | None = None,
    ) -> None:
        kernel = kernel_init(rngs.params(), (in_features, out_features), param_dtype)
        self.kernel: Param[jax.Array] = Param(kernel, **kernel_metadata or {})
        self.bias: Param[jax.Array] | None = (
            Param(bias_init(rngs.params(), (out_features,), param_dtype), **bias_metadata or {}) if use_bias else None
        )
        self.in_features = in_features
        self.out_features = out_features
        configure(
            self,
            use_bias=use_bias,
            dtype=dtype,
            param_dtype=param_dtype,
            precision=precision,
            dot_general=dot_general,
            promote_dtype=promote_dtype,
            preferred_element_type=preferred_element_type,
        )

    def __call__(self, inputs: jax.Array, out_sharding: Any = None) -> jax.Array:
        inputs, kernel, bias = self.promote_dtype((inputs, self.kernel[...], unwrap(self.bias)), dtype=self.dtype)
        options = _given(preferred_element_type=self.preferred_element_type, out_sharding=out_sharding)
        y = self.dot_general(
            inputs, kernel, (((inputs.ndim - 1,), (0,)), ((), ())), precision=self.precision, **options
        )
        return y if bias is None else y + bias.reshape((1,) * (y.ndim - 1) + (-1,))


class Embed(Module):
    """A table with a vector for each integer. As with `jnp.take`, an index past the end gives NaN."""

    def __init__(
        self,
        num_embeddings: int,
        features: int,
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        embedding_init: Callable[..., Any] = _EMBEDDING_INIT,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        embedding_metadata: Mapping[str, Any] | None = None,
    ) -> None:
        table = embedding_init(rngs.params(), (num_embeddings, features), param_dtype)
        self.embedding: Param[jax.Array] = Param(table, **embedding_metadata or {})
        self.num_embeddings = num_embeddings
        self.features = features
        self.dtype = dtype or self.embedding.dtype
        self.param_dtype = param_dtype
        self.promote_dtype = promote_dtype

    def __call__(self, inputs: jax.Array, out_sharding: Any = None) -> jax.Array:
        inputs = jnp.asarray(inputs)
        if not jnp.issubdtype(inputs.dtype, jnp.integer):
            raise ValueError(f"Embed takes integer indices, not {inputs.dtype}.")
        (table,) = self.promote_dtype((self.embedding[...],), dtype=self.dtype, inexact=False)
        rows: jax.Array = table.at[inputs].get(mode="fill", out_sharding=out_sharding)
        return rows

    def attend(self, query: jax.Array, out_sharding: Any = None) -> jax.Array:
        """The product of `query` with every row: the logits of a model whose output weights are tied to this table."""
        query, table = self.promote_dtype((query, self.embedding[...]), dtype=self.dtype)
        return jnp.dot(query, table.T, out_sharding=out_sharding)
