"""Recurrent cells: one step of a recurrent network, `cell(carry, x) -> (carry, y)`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxweave import Module, Rngs, RngStream, initializers
from jaxweave.nn._options import Init, Metadata, configure, default_bias_init, default_kernel_init, own_stream
from jaxweave.nn.dtypes import promote_dtype as promote
from jaxweave.nn.linear import Linear

__all__ = ["GRUCell", "LSTMCell", "OptimizedLSTMCell", "RNNCellBase", "SimpleCell"]

Activation = Callable[[jax.Array], jax.Array]
Projection = Callable[..., Linear]


def _orthogonal(key: jax.Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> jax.Array:
    """JAX has no QR decomposition in half precision."""
    return initializers.orthogonal()(key, shape, jnp.promote_types(dtype, jnp.float32)).astype(dtype)


class RNNCellBase(Module):
    """What `RNN` needs of a cell."""

    def initialize_carry(
        self, input_shape: Sequence[int], rngs: Rngs | RngStream | None = None, carry_init: Init | None = None
    ) -> Any:
        """The carry before the first step, for inputs of shape `(*batch, *features)`."""
        raise NotImplementedError

    def __call__(self, carry: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        """The next carry, and the output."""
        raise NotImplementedError

    @property
    def num_feature_axes(self) -> int:
        """How many of the input's last axes are features."""
        raise NotImplementedError


class _Cell(RNNCellBase):
    """A cell made of Linears from the input and from the hidden state."""

    gate_fn: Activation = staticmethod(jax.nn.sigmoid)
    activation_fn: Activation = staticmethod(jnp.tanh)
    carry_init: Init | None = None
    dtype: DTypeLike | None = None
    param_dtype: DTypeLike = jnp.float32
    promote_dtype: Callable[..., Any] = staticmethod(promote)

    def __init__(
        self,
        in_features: int,
        hidden_features: int,
        *,
        gate_fn: Activation = jax.nn.sigmoid,
        activation_fn: Activation = jnp.tanh,
        kernel_init: Init = default_kernel_init,
        recurrent_kernel_init: Init = _orthogonal,
        bias_init: Init = default_bias_init,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        carry_init: Init | None = None,
        promote_dtype: Callable[..., Any] = promote,
        keep_rngs: bool = False,
        rngs: Rngs,
        kernel_metadata: Metadata = None,
        recurrent_kernel_metadata: Metadata = None,
        bias_metadata: Metadata = None,
    ) -> None:
        self.in_features, self.hidden_features = in_features, hidden_features
        configure(self, gate_fn=gate_fn, activation_fn=activation_fn, carry_init=carry_init)
        configure(self, dtype=dtype, param_dtype=param_dtype, promote_dtype=promote_dtype)
        self.rngs = own_stream(rngs, "carry") if keep_rngs else None
        linear = functools.partial(
            Linear,
            dtype=dtype,
            param_dtype=param_dtype,
            promote_dtype=promote_dtype,
            bias_init=bias_init,
            bias_metadata=bias_metadata,
            rngs=rngs,
        )
        self._make_layers(
            functools.partial(linear, in_features, kernel_init=kernel_init, kernel_metadata=kernel_metadata),
            functools.partial(
                linear, hidden_features, kernel_init=recurrent_kernel_init, kernel_metadata=recurrent_kernel_metadata
            ),
        )

    def _make_layers(self, from_input: Projection, from_hidden: Projection) -> None:
        """The order in which they are made decides which keys they get."""
        raise NotImplementedError

    def initialize_carry(
        self, input_shape: Sequence[int], rngs: Rngs | RngStream | None = None, carry_init: Init | None = None
    ) -> Any:
        """A hidden state of zeros, or from `carry_init`, which needs `rngs`."""
        shape, init = (*input_shape[:-1], self.hidden_features), carry_init or self.carry_init
        stream = rngs["carry"] if isinstance(rngs, Rngs) else rngs
        if stream is not None or (stream := self.rngs) is not None:
            return (init or initializers.zeros)(stream(), shape, self.param_dtype)
        if init is not None:
            raise ValueError("carry_init needs `rngs`. Pass it to initialize_carry, or set keep_rngs.")
        return jnp.zeros(shape, self.param_dtype)

    @property
    def num_feature_axes(self) -> int:
        return 1


class _LSTM(_Cell):
    def _gates(self, h: jax.Array, x: jax.Array) -> Sequence[jax.Array]:
        """The input, forget, candidate and output gates, before their activations."""
        raise NotImplementedError

    def __call__(self, carry: tuple[jax.Array, jax.Array], inputs: jax.Array) -> tuple[Any, jax.Array]:
        c, h = carry
        i, f, g, o = self._gates(h, inputs)
        c = self.gate_fn(f) * c + self.gate_fn(i) * self.activation_fn(g)
        h = self.gate_fn(o) * self.activation_fn(c)
        return (c, h), h

    def initialize_carry(
        self, input_shape: Sequence[int], rngs: Rngs | RngStream | None = None, carry_init: Init | None = None
    ) -> Any:
        """The memory and the hidden state: zeros, or from `carry_init`, which needs `rngs`."""
        make = super().initialize_carry
        return make(input_shape, rngs, carry_init), make(input_shape, rngs, carry_init)


class LSTMCell(_LSTM):
    """Long short-term memory, with two Linears for each gate. The carry is `(memory, hidden state)`."""

    def _make_layers(self, from_input: Projection, from_hidden: Projection) -> None:
        self.ii, self.if_, self.ig, self.io = (from_input(self.hidden_features, use_bias=False) for _ in range(4))
        self.hi, self.hf, self.hg, self.ho = (from_hidden(self.hidden_features) for _ in range(4))

    def _gates(self, h: jax.Array, x: jax.Array) -> Sequence[jax.Array]:
        return self.ii(x) + self.hi(h), self.if_(x) + self.hf(h), self.ig(x) + self.hg(h), self.io(x) + self.ho(h)


class OptimizedLSTMCell(_LSTM):
    """An LSTMCell whose four gates come from two wide Linears."""

    def _make_layers(self, from_input: Projection, from_hidden: Projection) -> None:
        self.dense_i = from_input(4 * self.hidden_features, use_bias=False)
        self.dense_h = from_hidden(4 * self.hidden_features)

    def _gates(self, h: jax.Array, x: jax.Array) -> Sequence[jax.Array]:
        return jnp.split(self.dense_i(x) + self.dense_h(h), 4, axis=-1)


class GRUCell(_Cell):
    """A gated recurrent unit. The carry is the hidden state."""

    def _make_layers(self, from_input: Projection, from_hidden: Projection) -> None:
        self.dense_i = from_input(3 * self.hidden_features)
        self.dense_h = from_hidden(3 * self.hidden_features, use_bias=False)

    def __call__(self, carry: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        x_reset, x_update, x_new = jnp.split(self.dense_i(inputs), 3, axis=-1)
        h_reset, h_update, h_new = jnp.split(self.dense_h(carry), 3, axis=-1)
        reset, update = self.gate_fn(x_reset + h_reset), self.gate_fn(x_update + h_update)
        h = (1 - update) * self.activation_fn(x_new + reset * h_new) + update * carry
        return h, h


class SimpleCell(_Cell):
    """`tanh(dense_i(x) + dense_h(h))`, with `residual` also `+ h` inside. Other keywords are those of GRUCell."""

    def __init__(
        self,
        in_features: int,
        hidden_features: int,
        *,
        dtype: DTypeLike | None = jnp.float32,
        residual: bool = False,
        rngs: Rngs,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, hidden_features, dtype=dtype, rngs=rngs, **kwargs)
        self.residual = residual

    def _make_layers(self, from_input: Projection, from_hidden: Projection) -> None:
        self.dense_h = from_hidden(self.hidden_features, use_bias=False)
        self.dense_i = from_input(self.hidden_features)

    def __call__(self, carry: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        total = self.dense_i(inputs) + self.dense_h(carry)
        h = self.activation_fn(total + carry if self.residual else total)
        return h, h
