"""Layers that shift and scale their input to zero mean and unit variance."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import initializers
from jaxweave._core.operators import unwrap
from jaxweave._core.variable import BatchStat, Param
from jaxweave._nn.linear import promote
from jaxweave._nn.module import Module, configure
from jaxweave._training.rngs import Rngs

Axes = int | Sequence[int]


def _absolute(axes: Axes, ndim: int) -> tuple[int, ...]:
    axes = (axes,) if isinstance(axes, int) else axes
    if not all(-ndim <= axis < ndim for axis in axes):
        raise ValueError(f"An input with {ndim} dimensions does not have the axes {tuple(axes)}.")
    return tuple(sorted({axis % ndim for axis in axes}))


def _affine(
    wanted: bool, init: Callable[..., Any], layer: Any, rngs: Rngs, metadata: Mapping[str, Any] | None
) -> Param[jax.Array] | None:
    return Param(init(rngs.params(), (layer.num_features,), layer.param_dtype), **metadata or {}) if wanted else None


class _Normalization(Module):
    num_features: int
    epsilon: float
    dtype: DTypeLike | None = None
    param_dtype: DTypeLike = jnp.float32
    use_bias: bool = True
    use_scale: bool = True
    axis_name: str | None = None
    axis_index_groups: Any = None
    use_fast_variance: bool = True
    promote_dtype: Callable[..., Any] = staticmethod(promote)
    scale: Param[jax.Array] | None
    bias: Param[jax.Array] | None

    def _promoted(self, *arrays: Any) -> Any:
        return self.promote_dtype(tuple(map(unwrap, (*arrays, self.scale, self.bias))), dtype=self.dtype)

    def _moments(self, x: jax.Array, axes: tuple[int, ...], mask: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The mean and variance over `axes`, which stay with size 1. Half precision would lose the variance."""
        x = x.astype(jnp.promote_types(x.dtype, jnp.float32))

        def average(values: jax.Array) -> jax.Array:
            mean: jax.Array = values.mean(axes, keepdims=True, where=mask)
            if self.axis_name is not None:
                mean = jax.lax.pmean(mean, self.axis_name, axis_index_groups=self.axis_index_groups)  # type: ignore[no-untyped-call]
            return mean

        mean = average(x)
        if self.use_fast_variance:
            return mean, jnp.maximum(average(_squared(x)) - _squared(mean), 0.0)
        return mean, average(_squared(x - mean))

    def _feature_shape(self, x: jax.Array, features: tuple[int, ...]) -> list[int]:
        """The shape in which one value for each feature broadcasts against `x`."""
        shape = [size if axis in features else 1 for axis, size in enumerate(x.shape)]
        if math.prod(shape) != self.num_features:
            raise ValueError(
                f"This {type(self).__name__} has {self.num_features} features, "
                f"but the axes {features} of an input of shape {x.shape} have {math.prod(shape)}."
            )
        return shape

    def _normalize(self, x: jax.Array, mean: Any, var: Any, scale: Any, bias: Any, axes: tuple[int, ...]) -> jax.Array:
        factor = jax.lax.rsqrt(var + self.epsilon)
        if scale is not None:
            factor *= scale.reshape(self._feature_shape(x, axes))
        y: jax.Array = (x - mean) * factor
        if bias is not None:
            y += bias.reshape(self._feature_shape(x, axes))
        return y.astype(x.dtype)


def _squared(x: jax.Array) -> jax.Array:
    return jnp.square(x.real) + jnp.square(x.imag) if jnp.iscomplexobj(x) else jnp.square(x)


class LayerNorm(_Normalization):
    """Normalizes each example over `reduction_axes`, then applies a learned scale and bias along `feature_axes`."""

    def __init__(
        self,
        num_features: int,
        *,
        epsilon: float = 1e-6,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_bias: bool = True,
        use_scale: bool = True,
        bias_init: Callable[..., Any] = initializers.zeros,
        scale_init: Callable[..., Any] = initializers.ones,
        reduction_axes: Axes = -1,
        feature_axes: Axes = -1,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Mapping[str, Any] | None = None,
        scale_metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.num_features, self.epsilon = num_features, epsilon
        self.reduction_axes, self.feature_axes = reduction_axes, feature_axes
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.scale = _affine(use_scale, scale_init, self, rngs, scale_metadata)
        self.bias = _affine(use_bias, bias_init, self, rngs, bias_metadata)

    def __call__(self, x: jax.Array, *, mask: jax.Array | None = None) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the mean and variance."""
        x, scale, bias = self._promoted(x)
        mean, var = self._moments(x, _absolute(self.reduction_axes, x.ndim), mask)
        return self._normalize(x, mean, var, scale, bias, _absolute(self.feature_axes, x.ndim))


class BatchNorm(_Normalization):
    """Normalizes each feature over the batch, and keeps running statistics to use after `eval`.

    With `axis_name`, the statistics are averaged over that axis of a `vmap`, `pmap` or `shard_map`.
    """

    def __init__(
        self,
        num_features: int,
        *,
        use_running_average: bool | None = False,
        axis: Axes = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-5,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_bias: bool = True,
        use_scale: bool = True,
        bias_init: Callable[..., Any] = initializers.zeros,
        scale_init: Callable[..., Any] = initializers.ones,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Mapping[str, Any] | None = None,
        scale_metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.use_running_average, self.axis, self.momentum = use_running_average, axis, momentum
        self.num_features, self.epsilon = num_features, epsilon
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.mean = BatchStat(jnp.zeros(num_features, jnp.float32))
        self.var = BatchStat(jnp.ones(num_features, jnp.float32))
        self.scale = _affine(use_scale, scale_init, self, rngs, scale_metadata)
        self.bias = _affine(use_bias, bias_init, self, rngs, bias_metadata)

    def __call__(
        self, x: jax.Array, use_running_average: bool | None = None, *, mask: jax.Array | None = None
    ) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the statistics."""
        if use_running_average is None and (use_running_average := self.use_running_average) is None:
            raise ValueError("BatchNorm needs `use_running_average`. Pass it, or call train() or eval() on the model.")
        x, mean, var, scale, bias = self._promoted(x, self.mean, self.var)
        features = _absolute(self.axis, x.ndim)
        shape = self._feature_shape(x, features)
        if use_running_average:
            mean, var = mean.reshape(shape), var.reshape(shape)
        else:
            mean, var = self._moments(x, tuple(axis for axis in range(x.ndim) if axis not in features), mask)
            for running, batch in ((self.mean, mean), (self.var, var)):
                blend = self.momentum * running[...] + (1 - self.momentum) * batch.reshape(-1)
                running[...] = jax.lax.stop_gradient(blend).astype(running.dtype)
        return self._normalize(x, mean, var, scale, bias, features)

    def set_view(self, use_running_average: bool | None = None) -> None:
        if use_running_average is not None:
            self.use_running_average = use_running_average
