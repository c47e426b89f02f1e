"""Recurrent layers, against a loop over examples and steps."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.nn.compare import cases, compare, dense, drawn, free
from tests.support import assert_close

HIDDEN = 4
LENGTHS = np.array([3, 2])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(w, c, h, x):
    if "dense_i" in w:
        i, f, g, o = np.split(dense(w["dense_i"], x) + dense(w["dense_h"], h), 4)
    else:
        i, f, g, o = (dense(w[a], x) + dense(w["h" + a[1]], h) for a in ("ii", "if_", "ig", "io"))
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return c, sigmoid(o) * np.tanh(c)


def gru(w, c, h, x):
    from_x, from_h = dense(w["dense_i"], x).reshape(3, -1), dense(w["dense_h"], h).reshape(3, -1)
    reset, update = sigmoid(from_x + from_h)[:2]
    return c, update * h + (1 - update) * np.tanh(from_x[2] + reset * from_h[2])


def residual(w, c, h, x):
    return c, np.tanh(dense(w["dense_i"], x) + dense(w["dense_h"], h) + h)


def unrolled(step, w, sequence):
    c = h = np.zeros(HIDDEN)
    outputs = []
    for x in sequence:
        c, h = step(w["cell"], c, h, x)
        outputs.append(h)
    return np.array(outputs)


def rnn(cell, cell_options=None, **options):
    inits = {"kernel_init": free, "recurrent_kernel_init": free} | (cell_options or {})
    return lambda **common: nnx.RNN(cell(2, HIDDEN, **inits, **common), **options)


def both_ways(**common):
    return nnx.Bidirectional(rnn(nnx.GRUCell)(**common), rnn(nnx.OptimizedLSTMCell)(**common), return_carry=True)


def both_ways_by_hand(w, xs):
    """For each example, the outputs within its length and then the two last hidden states."""
    rows = []
    for x, length in zip(xs, LENGTHS, strict=True):
        forward, backward = (
            unrolled(gru, w["forward_rnn"], x[:length]),
            unrolled(lstm, w["backward_rnn"], x[:length][::-1]),
        )
        rows += [*np.hstack([forward, backward[::-1]]), np.hstack([forward[-1], backward[-1]])]
    return np.array(rows)


def with_lengths(layer, xs):
    (forward, (_, backward)), ys = layer(xs, seq_lengths=LENGTHS)
    last = jnp.hstack([forward, backward])
    return jnp.vstack([ys[0], last[0], ys[1, :2], last[1]])


def call(layer, x):
    """With `dtype` alone the carry stays as wide as the weights, and so do the outputs."""
    return layer(x).astype(layer.cell.dtype or jnp.float32)


LAYERS = {
    "LSTM": (rnn(nnx.LSTMCell), lambda w, xs: np.array([unrolled(lstm, w, x) for x in xs]), (2, 3, 2), call),
    "GRU, reversed, time first": (
        rnn(nnx.GRUCell, time_major=True, reverse=True, unroll=2),
        lambda w, xs: np.stack([unrolled(gru, w, x[::-1]) for x in xs.swapaxes(0, 1)], 1),
        (3, 2, 2),
        call,
    ),
    "simple, no batch": (
        rnn(nnx.SimpleCell, {"residual": True}, reverse=True, keep_order=True, rngs=False),
        lambda w, x: unrolled(residual, w, x[::-1])[::-1],
        (3, 2),
        call,
    ),
    "both ways, padded": (
        both_ways,
        both_ways_by_hand,
        (2, 3, 2),
        lambda layer, x: with_lengths(layer, x).astype(layer.forward_rnn.cell.dtype or jnp.float32),
    ),
}


@pytest.mark.parametrize(("make", "reference", "shape", "call"), **cases(LAYERS))
def test_a_layer_agrees_with_numpy(make, reference, shape, call):
    compare(make, reference, shape, call)


class Noisy(nnx.RNNCellBase):
    num_feature_axes = 1

    def __init__(self):
        self.dropout, self.steps = nnx.Dropout(0.5, rngs=nnx.Rngs(dropout=0)), nnx.BatchStat(jnp.array(0))

    def __call__(self, carry, x):
        self.steps[...] += 1
        return carry + x, self.dropout(x)


@pytest.mark.parametrize(
    ("options", "one_mask"),
    [({}, False), ({"broadcast_rngs": "dropout"}, True), ({"state_axes": {...: nnx.Carry}}, False)],
)
def test_a_cells_state_goes_from_step_to_step(options, one_mask):
    layer = nnx.RNN(Noisy(), return_carry=True, **options)
    (carry, first), (_, second) = (layer(jnp.ones((3, 32)), initial_carry=jnp.ones(32)) for _ in range(2))
    assert (carry[0], layer.cell.steps[...]) == (4, 6)
    assert (first == first[0]).all() == one_mask
    assert (first != second).any()


def test_the_first_carry():
    cell = nnx.LSTMCell(2, HIDDEN, param_dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
    kernel = np.float32(cell.hi.kernel)
    np.testing.assert_allclose(kernel @ kernel.T, np.eye(HIDDEN), atol=0.02)
    c, h = cell.initialize_carry((3, 2), nnx.Rngs(0), nnx.initializers.uniform())
    assert c.shape == h.shape == (3, HIDDEN) and (c != h).any()
    with pytest.raises(ValueError, match="carry_init needs `rngs`"):
        cell.initialize_carry((3, 2), carry_init=nnx.initializers.ones)


def test_an_empty_sequence_keeps_its_carry_and_lengths_must_fit():
    layer, xs = nnx.RNN(Noisy(), return_carry=True), drawn(2, 3, 2)
    carry, _ = layer(xs, initial_carry=jnp.zeros((2, 2)), seq_lengths=[0, 2])
    assert_close(carry, [[0, 0], xs[1, :2].sum(0)])
    with pytest.raises(ValueError, match=r"seq_lengths has shape \(1,\), but the batch \(2,\)"):
        layer(xs, seq_lengths=[1])
