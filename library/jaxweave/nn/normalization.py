"""Layers that shift and scale their input to zero mean and unit variance."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import BatchStat, Module, Param, Rngs, initializers
from jaxweave.nn._options import Init, Ints, Metadata, absolute, configure, new_param, value_of
from jaxweave.nn.dtypes import promote_dtype as promote

__all__ = ["BatchNorm", "GroupNorm", "InstanceNorm", "LayerNorm", "RMSNorm"]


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

    def _weight(self, wanted: bool, init: Init, rngs: Rngs, metadata: Metadata) -> Param[jax.Array] | None:
        return new_param(init, rngs, (self.num_features,), self.param_dtype, metadata) if wanted else None

    def _promoted(self, *arrays: Any) -> Any:
        return self.promote_dtype(tuple(map(value_of, (*arrays, self.scale, self.bias))), dtype=self.dtype)

    def _average(self, values: jax.Array, axes: tuple[int, ...], mask: jax.Array | None) -> jax.Array:
        """The mean over `axes`, which stay with size 1, and over the devices of `axis_name`."""
        mean: jax.Array = values.mean(axes, keepdims=True, where=mask)
        if self.axis_name is not None:
            mean = jax.lax.pmean(mean, self.axis_name, axis_index_groups=self.axis_index_groups)  # type: ignore[no-untyped-call]
        return mean

    def _moments(self, x: jax.Array, axes: tuple[int, ...], mask: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The mean and the variance."""
        x = _widened(x)
        mean = self._average(x, axes, mask)
        if self.use_fast_variance:
            return mean, jnp.maximum(self._average(_squared(x), axes, mask) - _squared(mean), 0.0)
        return mean, self._average(_squared(x - mean), axes, mask)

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


def _widened(x: jax.Array) -> jax.Array:
    """Half precision would lose the variance."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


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
        bias_init: Init = initializers.zeros,
        scale_init: Init = initializers.ones,
        reduction_axes: Ints = -1,
        feature_axes: Ints = -1,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Metadata = None,
        scale_metadata: Metadata = None,
    ) -> None:
        self.num_features, self.epsilon = num_features, epsilon
        self.reduction_axes, self.feature_axes = reduction_axes, feature_axes
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.scale = self._weight(use_scale, scale_init, rngs, scale_metadata)
        self.bias = self._weight(use_bias, bias_init, rngs, bias_metadata)

    def __call__(self, x: jax.Array, *, mask: jax.Array | None = None) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the mean and variance."""
        x, scale, bias = self._promoted(x)
        mean, var = self._moments(x, absolute(self.reduction_axes, x.ndim), mask)
        return self._normalize(x, mean, var, scale, bias, absolute(self.feature_axes, x.ndim))


class RMSNorm(_Normalization):
    """Divides each example by its root mean square over `reduction_axes`, then applies a learned scale."""

    use_bias = False
    bias = None

    def __init__(
        self,
        num_features: int,
        *,
        epsilon: float = 1e-6,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_scale: bool = True,
        scale_init: Init = initializers.ones,
        reduction_axes: Ints = -1,
        feature_axes: Ints = -1,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        scale_metadata: Metadata = None,
    ) -> None:
        self.num_features, self.epsilon = num_features, epsilon
        self.reduction_axes, self.feature_axes = reduction_axes, feature_axes
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.scale = self._weight(use_scale, scale_init, rngs, scale_metadata)

    def __call__(self, x: jax.Array, mask: jax.Array | None = None) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the mean square."""
        x, scale = self.promote_dtype((x, value_of(self.scale)), dtype=self.dtype)
        square = self._average(_squared(_widened(x)), absolute(self.reduction_axes, x.ndim), mask)
        return self._normalize(x, 0, square, scale, None, absolute(self.feature_axes, x.ndim))


class GroupNorm(_Normalization):
    """Normalizes each example over each group of features, by default together with all axes but the first.

    Give `num_groups`, or `group_size` with `num_groups=None`. `reduction_axes` must include the last, the features.
    """

    def __init__(
        self,
        num_features: int,
        num_groups: int | None = 32,
        group_size: int | None = None,
        *,
        epsilon: float = 1e-6,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_bias: bool = True,
        use_scale: bool = True,
        bias_init: Init = initializers.zeros,
        scale_init: Init = initializers.ones,
        reduction_axes: Ints | None = None,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Metadata = None,
        scale_metadata: Metadata = None,
    ) -> None:
        divisor = group_size if num_groups is None else num_groups
        if divisor is None or None not in (num_groups, group_size):
            raise ValueError("GroupNorm takes num_groups, or group_size with num_groups=None.")
        if divisor <= 0 or num_features % divisor:
            raise ValueError(f"GroupNorm cannot divide {num_features} features by {divisor}.")
        self.num_groups = num_groups or num_features // divisor
        self.group_size = num_features // self.num_groups
        self.num_features, self.epsilon, self.reduction_axes = num_features, epsilon, reduction_axes
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.scale = self._weight(use_scale, scale_init, rngs, scale_metadata)
        self.bias = self._weight(use_bias, bias_init, rngs, bias_metadata)

    def __call__(self, x: jax.Array, *, mask: jax.Array | None = None) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the mean and variance."""
        x, scale, bias = self._promoted(x)
        last = x.ndim - 1
        self._feature_shape(x, (last,))
        axes = absolute((*range(1, last), last) if self.reduction_axes is None else self.reduction_axes, x.ndim)
        if last not in axes:
            raise ValueError(f"The reduction_axes of a GroupNorm must include the last, but are {self.reduction_axes}.")
        grouped = (*x.shape[:-1], self.num_groups, self.group_size)
        if mask is not None:
            mask = jnp.broadcast_to(mask, x.shape).reshape(grouped)

        def per_feature(moment: jax.Array) -> jax.Array:
            return jnp.broadcast_to(moment, (*moment.shape[:-1], self.group_size)).reshape(*moment.shape[:-2], -1)

        mean, var = map(per_feature, self._moments(x.reshape(grouped), (*axes[:-1], last + 1), mask))
        return self._normalize(x, mean, var, scale, bias, (last,))


class InstanceNorm(_Normalization):
    """Normalizes each feature of each example over the other axes. The first axis is the batch."""

    def __init__(
        self,
        num_features: int,
        *,
        epsilon: float = 1e-6,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_bias: bool = True,
        use_scale: bool = True,
        bias_init: Init = initializers.zeros,
        scale_init: Init = initializers.ones,
        feature_axes: Ints = -1,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Metadata = None,
        scale_metadata: Metadata = None,
    ) -> None:
        self.num_features, self.epsilon, self.feature_axes = num_features, epsilon, feature_axes
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.scale = self._weight(use_scale, scale_init, rngs, scale_metadata)
        self.bias = self._weight(use_bias, bias_init, rngs, bias_metadata)

    def __call__(self, x: jax.Array, *, mask: jax.Array | None = None) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the mean and variance."""
        x, scale, bias = self._promoted(x)
        features = absolute(self.feature_axes, x.ndim)
        if 0 in features:
            raise ValueError(f"InstanceNorm takes axis 0 of {x.shape} for the batch, so it cannot hold features.")
        mean, var = self._moments(x, tuple(axis for axis in range(1, x.ndim) if axis not in features), mask)
        return self._normalize(x, mean, var, scale, bias, features)


class BatchNorm(_Normalization):
    """Normalizes each feature over the batch, and keeps running statistics to use after `eval`.

    With `axis_name`, the statistics are averaged over that axis of a `vmap`, `pmap` or `shard_map`.
    """

    def __init__(
        self,
        num_features: int,
        *,
        use_running_average: bool | None = False,
        axis: Ints = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-5,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        use_bias: bool = True,
        use_scale: bool = True,
        bias_init: Init = initializers.zeros,
        scale_init: Init = initializers.ones,
        axis_name: str | None = None,
        axis_index_groups: Any = None,
        use_fast_variance: bool = True,
        promote_dtype: Callable[..., Any] = promote,
        rngs: Rngs,
        bias_metadata: Metadata = None,
        scale_metadata: Metadata = None,
    ) -> None:
        self.use_running_average, self.axis, self.momentum = use_running_average, axis, momentum
        self.num_features, self.epsilon = num_features, epsilon
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, use_scale=use_scale, use_fast_variance=use_fast_variance)
        configure(self, axis_name=axis_name, axis_index_groups=axis_index_groups)
        self.mean = BatchStat(jnp.zeros(num_features, jnp.float32))
        self.var = BatchStat(jnp.ones(num_features, jnp.float32))
        self.scale = self._weight(use_scale, scale_init, rngs, scale_metadata)
        self.bias = self._weight(use_bias, bias_init, rngs, bias_metadata)

    def __call__(
        self, x: jax.Array, use_running_average: bool | None = None, *, mask: jax.Array | None = None
    ) -> jax.Array:
        """Where `mask` is False, `x` does not count towards the statistics."""
        if use_running_average is None and (use_running_average := self.use_running_average) is None:
            raise ValueError("BatchNorm needs `use_running_average`. Pass it, or call train() or eval() on the model.")
        x, mean, var, scale, bias = self._promoted(x, self.mean, self.var)
        features = absolute(self.axis, x.ndim)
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
        """`use_running_average` takes the running statistics instead of those of the batch."""
        if use_running_average is not None:
            self.use_running_average = use_running_average
