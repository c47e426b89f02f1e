"""Layers that run a cell along a sequence."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxweave import (
    Carry,
    Module,
    RngCount,
    Rngs,
    RngStream,
    StateAxes,
    eval_shape,
    filterlib,
    scan,
    split_rngs,
    state,
    to_flat_state,
)
from jaxweave.nn._options import own_stream
from jaxweave.nn.cells import GRUCell, LSTMCell, OptimizedLSTMCell, RNNCellBase, SimpleCell
from jaxweave.nn.dtypes import typed_like

__all__ = ["RNN", "Bidirectional", "GRUCell", "LSTMCell", "OptimizedLSTMCell", "RNNCellBase", "SimpleCell"]


def _carry_stream(rngs: Rngs | RngStream | bool) -> RngStream | None:
    if isinstance(rngs, bool):
        return RngStream(0, tag="carry") if rngs else None
    return own_stream(rngs, "carry")


def _setting(layer: Module, name: str, given: bool | None) -> bool:
    return bool(getattr(layer, name) if given is None else given)


def _reversed(sequence: jax.Array, lengths: jax.Array | None) -> jax.Array:
    """Turns each sequence round along axis 0, and leaves its padding at the end."""
    if lengths is None:
        return jnp.flip(sequence, 0)
    steps = jnp.expand_dims(jnp.arange(len(sequence)), range(1, sequence.ndim))
    lengths = jnp.expand_dims(lengths, (0, *range(1 + lengths.ndim, sequence.ndim)))
    return jnp.take_along_axis(sequence, (lengths - 1 - steps) % len(sequence), axis=0)


class RNN(Module):
    """Runs `cell` over inputs of shape `(*batch, time, *features)` or, if `time_major`, `(time, *batch, *features)`.

    `reverse` starts from the end, and `keep_order` then turns the outputs back. `rngs` is for the first carry. The
    cell's streams that `broadcast_rngs` selects give the same keys at every step, as recurrent dropout wants.
    `state_axes` maps filters to what `scan` does with the cell's Variables. By default, a write lasts to the next step.
    """

    def __init__(
        self,
        cell: RNNCellBase,
        *,
        time_major: bool = False,
        return_carry: bool = False,
        reverse: bool = False,
        keep_order: bool = False,
        unroll: int = 1,
        state_axes: Mapping[Any, Any] | StateAxes | None = None,
        broadcast_rngs: filterlib.Filter = None,
        rngs: Rngs | RngStream | bool = True,
    ) -> None:
        self.cell, self.rngs = cell, _carry_stream(rngs)
        self.time_major, self.return_carry, self.reverse, self.keep_order = (
            time_major,
            return_carry,
            reverse,
            keep_order,
        )
        self.unroll, self.broadcast_rngs = unroll, broadcast_rngs
        self.state_axes = StateAxes(state_axes) if isinstance(state_axes, Mapping) else state_axes

    def __call__(
        self,
        inputs: jax.Array,
        *,
        initial_carry: Any = None,
        seq_lengths: jax.Array | None = None,
        return_carry: bool | None = None,
        time_major: bool | None = None,
        reverse: bool | None = None,
        keep_order: bool | None = None,
        rngs: Rngs | RngStream | None = None,
    ) -> Any:
        """The outputs or, with `return_carry`, `(carry, outputs)`.

        `seq_lengths` has the length of each padded sequence. The carry is then the one at its end, and the outputs past
        the end mean nothing.
        """
        batch_rank = inputs.ndim - self.cell.num_feature_axes - 1
        if batch_rank < 0:
            raise ValueError(f"RNN needs an axis of time besides the features, but the input has shape {inputs.shape}.")
        time_axis = 0 if _setting(self, "time_major", time_major) else batch_rank
        xs = jnp.moveaxis(inputs, time_axis, 0)
        lengths = None if seq_lengths is None else jnp.asarray(seq_lengths)
        if lengths is not None and lengths.shape != xs.shape[1 : 1 + batch_rank]:
            raise ValueError(f"seq_lengths has shape {lengths.shape}, but the batch {xs.shape[1 : 1 + batch_rank]}.")
        if initial_carry is None:
            initial_carry = self.cell.initialize_carry(xs.shape[1:], self.rngs if rngs is None else rngs)
        backwards = _setting(self, "reverse", reverse)
        carry, ys = self._run(initial_carry, _reversed(xs, lengths) if backwards else xs, lengths)
        if backwards and _setting(self, "keep_order", keep_order):
            ys = jax.tree.map(lambda y: _reversed(y, lengths), ys)
        outputs = jax.tree.map(lambda y: jnp.moveaxis(y, 0, time_axis), ys)
        return (carry, outputs) if _setting(self, "return_carry", return_carry) else outputs

    def _run(self, carry: Any, xs: jax.Array, lengths: jax.Array | None) -> tuple[Any, Any]:
        """The carry at the end of each sequence, and all outputs. Time is axis 0."""
        repeated = filterlib.All(RngCount, self.broadcast_rngs)

        def step(cell: RNNCellBase, carries: tuple[Any, Any], x: jax.Array, time: jax.Array) -> tuple[Any, Any]:
            counts = [(count, count[...]) for _, count in to_flat_state(state(cell, repeated))]
            new, y = cell(carries[0], x)
            for count, before in counts:
                count.set_value(before)
            return (new, None if lengths is None else _where(time < lengths, new, carries[1])), y

        if self.state_axes is None:
            # A loop keeps its types, so the carry starts with those that a step gives it, as in mixed precision.
            like, _ = eval_shape(lambda cell, carry, xs: cell(carry, xs[0]), self.cell, carry, xs)
            carry = jax.tree.map(typed_like, carry, like)
        loop = scan(step, in_axes=(self.state_axes, Carry, 0, 0), out_axes=(Carry, 0), unroll=self.unroll)
        with split_rngs(self.cell, splits=1, only=self.broadcast_rngs, squeeze=True):
            (last, kept), ys = loop(self.cell, (carry, None if lengths is None else carry), xs, jnp.arange(len(xs)))
        return last if lengths is None else kept, ys


def _where(chosen: jax.Array, new: Any, old: Any) -> Any:
    """Chooses between two carries, for each example of the batch."""
    return jax.tree.map(lambda a, b: jnp.where(jnp.expand_dims(chosen, range(chosen.ndim, a.ndim)), a, b), new, old)


def _concatenate(forward: jax.Array, backward: jax.Array) -> jax.Array:
    return jnp.concatenate([forward, backward], axis=-1)


class Bidirectional(Module):
    """Runs one RNN forwards and one backwards, and merges their outputs, by default side by side.

    The carry is a pair of theirs.
    """

    def __init__(
        self,
        forward_rnn: Callable[..., Any],
        backward_rnn: Callable[..., Any],
        *,
        merge_fn: Callable[[jax.Array, jax.Array], jax.Array] = _concatenate,
        time_major: bool = False,
        return_carry: bool = False,
        rngs: Rngs | RngStream | bool = True,
    ) -> None:
        self.forward_rnn, self.backward_rnn, self.merge_fn = forward_rnn, backward_rnn, merge_fn
        self.time_major, self.return_carry, self.rngs = time_major, return_carry, _carry_stream(rngs)

    def __call__(
        self,
        inputs: jax.Array,
        *,
        initial_carry: Any = None,
        rngs: Rngs | RngStream | None = None,
        seq_lengths: jax.Array | None = None,
        return_carry: bool | None = None,
        time_major: bool | None = None,
        reverse: bool | None = None,
        keep_order: bool | None = None,
    ) -> Any:
        """As `RNN`. `reverse` and `keep_order` mean nothing here, and are taken so that it can stand in for one."""
        first, last = (None, None) if initial_carry is None else initial_carry
        options = {
            "rngs": self.rngs if rngs is None else rngs,
            "seq_lengths": seq_lengths,
            "time_major": _setting(self, "time_major", time_major),
            "return_carry": True,
        }
        first, forward = self.forward_rnn(inputs, initial_carry=first, reverse=False, **options)
        last, backward = self.backward_rnn(inputs, initial_carry=last, reverse=True, keep_order=True, **options)
        outputs = jax.tree.map(self.merge_fn, forward, backward)
        return ((first, last), outputs) if _setting(self, "return_carry", return_carry) else outputs
