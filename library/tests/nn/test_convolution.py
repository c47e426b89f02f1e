"""Convolutions and pooling, against loops over the positions."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest

import jaxweave as nnx
from tests.nn.compare import Function, cases, compare, drawn, free
from tests.support import assert_close

FREE = {"kernel_init": free, "bias_init": free}
MASK = drawn(3, 4, 2) > 0


def windows(x, sizes, strides, padding, dilation=1, **how):
    """An array of shape (*batch, *positions, entries of a window, features)."""
    rank = len(sizes)
    x = np.pad(x, [*[(0, 0)] * (x.ndim - rank - 1), *padding, (0, 0)], **how)
    room = [length - (size - 1) * dilation for length, size in zip(x.shape[-rank - 1 : -1], sizes, strict=True)]
    entries = []
    for offsets in itertools.product(*map(range, sizes)):
        index = [slice(o * dilation, o * dilation + n, s) for o, n, s in zip(offsets, room, strides, strict=True)]
        entries.append(x[..., *index, :])
    return np.stack(entries, -2)


def convolved(strides, padding, *, dilation=1, groups=1, mask=1, prepare=lambda x: x, **how):
    def reference(w, x):
        kernel = w["kernel"] * mask
        parts = np.split(windows(prepare(x), kernel.shape[:-2], strides, padding, dilation, **how), groups, -1)
        kernels = np.split(kernel.reshape(-1, *kernel.shape[-2:]), groups, -1)
        outputs = [np.einsum("...wi,wio->...o", *pair) for pair in zip(parts, kernels, strict=True)]
        return np.concatenate(outputs, -1) + w.get("bias", 0)

    return reference


def spread(x):
    """Puts a zero between the positions."""
    return np.insert(x, range(1, x.shape[-2]), 0, axis=-2)


def conv(*args, **options):
    return partial(nnx.Conv, 4, 2, *args, **FREE, **options)


def transposed(*args, **options):
    return partial(nnx.ConvTranspose, 4, 2, *args, **FREE, **options)


def pooled(function, *args):
    return partial(Function, lambda x: function(x, *args))


def circular_transpose(w, x):
    spaced = np.insert(x, range(1, x.shape[-2] + 1), 0, axis=-2)
    return convolved((1,), [(2, 1)], mode="wrap")(w, spaced)


LAYERS = {
    "same": (conv((3, 2), 2), convolved((2, 2), [(1, 1), (0, 0)]), (2, 5, 4, 4)),
    "valid, dilated": (conv(3, padding="VALID", kernel_dilation=2), convolved((1,), [(0, 0)], dilation=2), (6, 4)),
    "circular": (conv(4, padding="CIRCULAR"), convolved((1,), [(1, 2)], mode="wrap"), (2, 1, 5, 4)),
    "reflect, masked": (
        conv(3, padding="REFLECT", mask=MASK, use_bias=False),
        convolved((1,), [(1, 1)], mask=MASK, mode="reflect"),
        (5, 4),
    ),
    "causal, grouped": (conv(3, padding="CAUSAL", feature_group_count=2), convolved((1,), [(2, 0)], groups=2), (5, 4)),
    "spread input": (conv(3, padding=[(2, 1)], input_dilation=2), convolved((1,), [(2, 1)], prepare=spread), (5, 4)),
    "transposed": (transposed(3, 2), convolved((1,), [(2, 1)], prepare=spread), (2, 5, 4)),
    "transposed, padded": (
        transposed(3, 2, padding=1, kernel_dilation=2, mask=MASK),
        convolved((1,), [(1, 1)], dilation=2, mask=MASK, prepare=spread),
        (5, 4),
    ),
    "transposed, circular": (transposed(4, 2, padding="CIRCULAR"), circular_transpose, (5, 4)),
    "avg_pool": (
        pooled(nnx.avg_pool, (2, 3), (2, 1), "SAME"),
        lambda _, x: windows(x, (2, 3), (2, 1), [(0, 1), (1, 1)]).mean(-2),
        (2, 5, 4, 2),
    ),
    "avg_pool, padding not counted": (
        pooled(nnx.avg_pool, (3,), None, [(2, 0)], False),
        lambda _, x: np.nanmean(windows(x, (3,), (1,), [(2, 0)], constant_values=np.nan), -2),
        (2, 2, 5, 2),
    ),
    "max_pool": (
        pooled(nnx.max_pool, (3,), (2,), "SAME"),
        lambda _, x: windows(x, (3,), (2,), [(1, 1)], constant_values=-np.inf).max(-2),
        (5, 4),
    ),
    "min_pool": (pooled(nnx.min_pool, (2,)), lambda _, x: windows(x, (2,), (1,), [(0, 0)]).min(-2), (5, 4)),
}


@pytest.mark.parametrize(("make", "reference", "shape"), **cases(LAYERS))
def test_a_layer_agrees_with_numpy(make, reference, shape):
    compare(make, reference, shape)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transpose_kernel_gives_the_transpose_of_a_conv(padding):
    options = {"padding": padding, "use_bias": False, "kernel_init": lambda key, shape, dtype: drawn(*shape)}
    forward = nnx.Conv(4, 2, 4, 2, rngs=nnx.Rngs(0), **options)
    backward = nnx.ConvTranspose(2, 4, 4, 2, transpose_kernel=True, rngs=nnx.Rngs(0), **options)
    y, pull_back = jax.vjp(forward, drawn(1, 6, 4))
    assert_close(backward(y), pull_back(y)[0])


def test_integers_are_pooled_too():
    x = np.array([[-3], [-4], [-1]], np.int8)
    assert nnx.max_pool(x, (2,), padding="SAME").tolist() == [[-3], [-1], [-1]]
    assert nnx.avg_pool(x, (2,)).tolist() == [[-3.5], [-2.5]]


@pytest.mark.parametrize(
    ("make", "shape", "message"),
    [
        (conv((3, 3)), (1, 4, 5, 5), "takes 4 features in the last axis, but the input has 5"),
        (conv((3, 3)), (5, 4), "2 spatial axes and the features do not fit"),
        (conv((3, 3), (2,)), (5, 5, 4), r"strides is \(2,\), but the kernel"),
        (conv((3, 3), padding="CAUSAL"), (5, 5, 4), "CAUSAL padding is for one spatial axis"),
        (conv(3, padding="FULL"), (5, 4), "padding is one of"),
        (conv(3, feature_group_count=3), (5, 4), "3 groups do not divide"),
        (conv(2, mask=MASK), (5, 4), r"the mask has shape \(3, 4, 2\)"),
        (pooled(nnx.max_pool, (2, 2), (2,)), (4, 4, 1), "must be for the same spatial axes"),
    ],
)
def test_what_does_not_fit_is_named(make, shape, message):
    with pytest.raises(ValueError, match=message):
        make(dtype=None, rngs=nnx.Rngs(0))(drawn(*shape))
