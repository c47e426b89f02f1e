"""Convolutions over inputs of shape `(*batch, *spatial, features)`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jaxweave import Module, Param, Rngs
from jaxweave.nn._options import (
    Init,
    Ints,
    Metadata,
    add_bias,
    as_ints,
    configure,
    default_bias_init,
    default_kernel_init,
    given,
    new_param,
    value_of,
)
from jaxweave.nn.dtypes import promote_dtype as promote

__all__ = ["Conv", "ConvTranspose"]

Padding = str | int | Sequence[int | tuple[int, int]]
_PAD_MODES = {"CIRCULAR": "wrap", "REFLECT": "reflect", "CAUSAL": "constant"}


class _Convolution(Module):
    kernel: Param[jax.Array]
    bias: Param[jax.Array] | None
    kernel_size: tuple[int, ...]
    padding: Padding
    use_bias: bool = True
    mask: jax.Array | None = None
    dtype: DTypeLike | None = None
    param_dtype: DTypeLike = jnp.float32
    precision: jax.lax.PrecisionLike = None
    promote_dtype: Callable[..., Any] = staticmethod(promote)
    preferred_element_type: DTypeLike | None = None

    def _apply(self, inputs: jax.Array, convolve: Callable[[jax.Array, jax.Array], jax.Array]) -> jax.Array:
        """Calls `convolve(x, kernel)` with exactly one batch axis, and adds the bias."""
        name, rank, kernel = type(self).__name__, len(self.kernel_size), self.kernel[...]
        if self.mask is not None:
            if self.mask.shape != kernel.shape:
                raise ValueError(f"{name}: the mask has shape {self.mask.shape}, but the kernel {kernel.shape}.")
            kernel = kernel * self.mask
        x, kernel, bias = self.promote_dtype((inputs, kernel, value_of(self.bias)), dtype=self.dtype)
        if x.ndim <= rank:
            raise ValueError(f"{name}: {rank} spatial axes and the features do not fit an input of shape {x.shape}.")
        batch, example = x.shape[: -rank - 1], x.shape[-rank - 1 :]
        y = convolve(x.reshape(math.prod(batch), *example), kernel)
        return add_bias(y.reshape(*batch, *y.shape[1:]), bias)

    def _check_features(self, x: jax.Array, features: int) -> None:
        if x.shape[-1] != features:
            raise ValueError(
                f"This {type(self).__name__} takes {features} features in the last axis, but the input has "
                f"{x.shape[-1]}. If it has its channels first, move them to the end."
            )

    def _per_axis(self, name: str) -> tuple[int, ...]:
        """An option that is one number for all spatial axes, or one for each."""
        value, rank = getattr(self, name), len(self.kernel_size)
        values = as_ints(1 if value is None else value)
        if not np.ndim(value):
            return values * rank
        if len(values) != rank:
            raise ValueError(f"{name} is {value}, but the kernel {self.kernel_size} has {rank} spatial axes.")
        return values

    def _padding(self, *modes: str) -> str | list[tuple[int, int]]:
        """One of `modes`, or what to add before and after each spatial axis."""
        padding, rank = self.padding, len(self.kernel_size)
        if isinstance(padding, str):
            if padding.upper() in modes:
                return padding.upper()
        elif len(sides := [padding] * rank if isinstance(padding, int | np.integer) else padding) == rank:
            return [(ints[0], ints[-1]) for ints in map(as_ints, sides)]
        raise ValueError(f"padding is one of {modes}, a number, or {rank} numbers or pairs, not {padding!r}.")

    def _axis_order(self) -> jax.lax.ConvDimensionNumbers:
        """Features come last, and the kernel is `(*spatial, in, out)`."""
        rank = len(self.kernel_size)
        data = (0, rank + 1, *range(1, rank + 1))
        return jax.lax.ConvDimensionNumbers(data, (rank + 1, rank, *range(rank)), data)


class Conv(_Convolution):
    """A convolution with as many spatial axes as `kernel_size` has entries: an int makes it one-dimensional.

    `padding` is "SAME", "VALID", "CIRCULAR", "REFLECT", "CAUSAL" (for one axis), a number, or for each axis a number or
    a pair. `mask` multiplies the kernel, of shape `(*kernel_size, in_features // feature_group_count, out_features)`.
    """

    input_dilation: Ints | None = 1
    kernel_dilation: Ints | None = 1
    feature_group_count: int = 1
    conv_general_dilated: Callable[..., jax.Array] = staticmethod(jax.lax.conv_general_dilated)

    def __init__(
        self,
        in_features: int,
        out_features: int,
        kernel_size: Ints,
        strides: Ints | None = 1,
        *,
        padding: Padding = "SAME",
        input_dilation: Ints | None = 1,
        kernel_dilation: Ints | None = 1,
        feature_group_count: int = 1,
        use_bias: bool = True,
        mask: jax.Array | None = None,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        precision: jax.lax.PrecisionLike = None,
        kernel_init: Init = default_kernel_init,
        bias_init: Init = default_bias_init,
        conv_general_dilated: Callable[..., jax.Array] = jax.lax.conv_general_dilated,
        promote_dtype: Callable[..., Any] = promote,
        preferred_element_type: DTypeLike | None = None,
        rngs: Rngs,
        kernel_metadata: Metadata = None,
        bias_metadata: Metadata = None,
    ) -> None:
        if in_features % feature_group_count or out_features % feature_group_count:
            raise ValueError(f"{feature_group_count} groups do not divide {in_features} and {out_features} features.")
        self.in_features, self.out_features = in_features, out_features
        self.kernel_size, self.strides, self.padding = as_ints(kernel_size), strides, padding
        self.kernel_shape = (*self.kernel_size, in_features // feature_group_count, out_features)
        configure(self, input_dilation=input_dilation, kernel_dilation=kernel_dilation, mask=mask, use_bias=use_bias)
        configure(self, feature_group_count=feature_group_count, conv_general_dilated=conv_general_dilated)
        configure(self, dtype=dtype, param_dtype=param_dtype, precision=precision, promote_dtype=promote_dtype)
        configure(self, preferred_element_type=preferred_element_type)
        self.kernel = new_param(kernel_init, rngs, self.kernel_shape, param_dtype, kernel_metadata)
        self.bias = new_param(bias_init, rngs, (out_features,), param_dtype, bias_metadata) if use_bias else None

    def __call__(self, inputs: jax.Array, out_sharding: Any = None) -> jax.Array:
        def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
            self._check_features(x, kernel.shape[-2] * self.feature_group_count)
            padding = self._padding("SAME", "SAME_LOWER", "VALID", *_PAD_MODES)
            if isinstance(padding, str) and padding in _PAD_MODES:
                x, padding = self._padded(x, padding), [(0, 0)] * len(self.kernel_size)
            return self.conv_general_dilated(
                x,
                kernel,
                self._per_axis("strides"),
                padding,
                lhs_dilation=self._per_axis("input_dilation"),
                rhs_dilation=self._per_axis("kernel_dilation"),
                dimension_numbers=self._axis_order(),
                feature_group_count=self.feature_group_count,
                precision=self.precision,
                **given(preferred_element_type=self.preferred_element_type, out_sharding=out_sharding),
            )

        return self._apply(inputs, convolve)

    def _padded(self, x: jax.Array, padding: str) -> jax.Array:
        """Pads in the ways that XLA's convolution cannot, by as much as the kernel would shorten `x`."""
        dilations = self._per_axis("kernel_dilation")
        reaches = [(size - 1) * dilation for size, dilation in zip(self.kernel_size, dilations, strict=True)]
        if padding != "CAUSAL":
            widths = [(reach // 2, reach - reach // 2) for reach in reaches]
        elif len(reaches) == 1:
            widths = [(reaches[0], 0)]
        else:
            raise ValueError(f"CAUSAL padding is for one spatial axis, but the kernel is {self.kernel_size}.")
        return jnp.pad(x, [(0, 0), *widths, (0, 0)], mode=_PAD_MODES[padding])


class ConvTranspose(_Convolution):
    """A convolution that makes its input `strides` times as large.

    `padding` is "SAME", "VALID", "CIRCULAR" or numbers, which pad the spread-out input, unlike PyTorch's. With
    `transpose_kernel` it is the transpose of the Conv with that kernel, whose last axes are then `(out, in)`.
    """

    kernel_dilation: Ints | None = None
    transpose_kernel: bool = False

    def __init__(
        self,
        in_features: int,
        out_features: int,
        kernel_size: Ints,
        strides: Ints | None = None,
        *,
        padding: Padding = "SAME",
        kernel_dilation: Ints | None = None,
        use_bias: bool = True,
        mask: jax.Array | None = None,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        precision: jax.lax.PrecisionLike = None,
        kernel_init: Init = default_kernel_init,
        bias_init: Init = default_bias_init,
        transpose_kernel: bool = False,
        promote_dtype: Callable[..., Any] = promote,
        preferred_element_type: DTypeLike | None = None,
        rngs: Rngs,
        kernel_metadata: Metadata = None,
        bias_metadata: Metadata = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.kernel_size, self.strides, self.padding = as_ints(kernel_size), strides, padding
        features = (out_features, in_features) if transpose_kernel else (in_features, out_features)
        self.kernel_shape = (*self.kernel_size, *features)
        configure(self, kernel_dilation=kernel_dilation, transpose_kernel=transpose_kernel, mask=mask)
        configure(self, dtype=dtype, param_dtype=param_dtype, precision=precision, promote_dtype=promote_dtype)
        configure(self, use_bias=use_bias, preferred_element_type=preferred_element_type)
        self.kernel = new_param(kernel_init, rngs, self.kernel_shape, param_dtype, kernel_metadata)
        self.bias = new_param(bias_init, rngs, (out_features,), param_dtype, bias_metadata) if use_bias else None

    def __call__(self, inputs: jax.Array) -> jax.Array:
        def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
            self._check_features(x, kernel.shape[-1 if self.transpose_kernel else -2])
            padding, strides = self._padding("SAME", "VALID", "CIRCULAR"), self._per_axis("strides")
            y = jax.lax.conv_transpose(
                x,
                kernel,
                strides,
                "VALID" if padding == "CIRCULAR" else padding,
                rhs_dilation=self._per_axis("kernel_dilation"),
                dimension_numbers=self._axis_order(),
                transpose_kernel=self.transpose_kernel,
                precision=self.precision,
                preferred_element_type=self.preferred_element_type,
            )
            if padding == "CIRCULAR":
                for axis, stride in enumerate(strides, 1):
                    y = self._wrapped(y, axis, x.shape[axis] * stride)
            return y

        return self._apply(inputs, convolve)

    def _wrapped(self, y: jax.Array, axis: int, period: int) -> jax.Array:
        """Adds what sticks out of the middle `period` entries at either end to the other end."""
        excess = y.shape[axis] - period
        overhang = (excess + self.transpose_kernel) // 2
        before = -overhang % period
        widths = [(0, 0)] * y.ndim
        widths[axis] = (before, -(before + y.shape[axis]) % period)
        turns = jnp.pad(y, widths).reshape(*y.shape[:axis], -1, period, *y.shape[axis + 1 :])
        return turns.sum(axis)
