"""Layers, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import assert_close

X = np.random.default_rng(0).normal(1, 2, (4, 2, 3)).astype(np.float32)
RAMP = nnx.initializers.constant(np.array([1, 2, 3]))


def standardized(x, axes, epsilon, where=True):
    return (x - x.mean(axes, keepdims=True, where=where)) / np.sqrt(x.var(axes, keepdims=True, where=where) + epsilon)


def test_linear():
    layer = nnx.Linear(3, 3, bias_init=RAMP, rngs=nnx.Rngs(0))
    assert_close(layer(X), X @ np.asarray(layer.kernel) + [1, 2, 3])
    half = nnx.Linear(3, 3, use_bias=False, dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
    assert (half(X).dtype, half.kernel.dtype, half.bias, layer.use_bias) == (jnp.bfloat16, jnp.float32, None, True)
    whole = nnx.Linear(3, 3, param_dtype=jnp.int32, kernel_init=RAMP, rngs=nnx.Rngs(0))
    assert whole(np.ones(3, np.int32)).dtype == jnp.float32


def test_embed():
    layer = nnx.Embed(5, 3, rngs=nnx.Rngs(0))
    table = np.asarray(layer.embedding)
    assert_close(layer(np.array([[4, -1, 0]])), table[np.array([[4, 4, 0]])])
    assert_close(layer.attend(X), X @ table.T)
    assert np.isnan(layer(5)).all()
    with pytest.raises(ValueError, match="integer indices, not float32"):
        layer(X)


@pytest.mark.parametrize("fast", [True, False])
def test_layer_norm(fast):
    layer = nnx.LayerNorm(3, scale_init=RAMP, bias_init=RAMP, use_fast_variance=fast, rngs=nnx.Rngs(0))
    assert_close(layer(X), standardized(X, -1, 1e-6) * [1, 2, 3] + [1, 2, 3])


def test_layer_norm_over_several_axes_with_a_mask():
    layer = nnx.LayerNorm(3, reduction_axes=(1, 2), use_bias=False, use_scale=False, rngs=nnx.Rngs(0))
    assert_close(layer(X, mask=X < 3), standardized(X, (1, 2), 1e-6, X < 3))


def test_batch_norm_trains_on_the_batch_and_evaluates_on_its_running_statistics():
    layer = nnx.BatchNorm(2, axis=1, momentum=0.75, rngs=nnx.Rngs(0))
    assert_close(layer(X), standardized(X, (0, 2), 1e-5))
    mean, var = 0.25 * X.mean((0, 2)), 0.75 + 0.25 * X.var((0, 2))
    layer.eval()
    assert_close(layer(X), (X - mean[:, None]) / np.sqrt(var[:, None] + 1e-5))
    assert_close(layer.mean, mean)


def test_batch_norm_averages_over_a_named_axis():
    layer = nnx.BatchNorm(3, axis_name="batch", momentum=0, rngs=nnx.Rngs(0))
    y = nnx.vmap(nnx.BatchNorm.__call__, in_axes=(None, 0), axis_name="batch")(layer, X)
    assert_close(y, standardized(X, (0, 1), 1e-5))
    assert_close(layer.var, X.var((0, 1)))


def test_normalization_names_what_does_not_fit():
    with pytest.raises(
        ValueError, match=r"has 5 features, but the axes \(2,\) of an input of shape \(4, 2, 3\) have 3"
    ):
        nnx.BatchNorm(5, rngs=nnx.Rngs(0))(X)
    with pytest.raises(ValueError, match=r"does not have the axes \(3,\)"):
        nnx.LayerNorm(3, reduction_axes=3, rngs=nnx.Rngs(0))(X)
    with pytest.raises(ValueError, match="needs `use_running_average`"):
        nnx.BatchNorm(3, use_running_average=None, rngs=nnx.Rngs(0))(X)


def test_dropout_keeps_the_mean_and_shares_masks_along_broadcast_dims():
    y = np.asarray(nnx.Dropout(0.75, broadcast_dims=(0,))(np.ones((2, 4000), np.float32), rngs=nnx.Rngs(0)))
    assert set(y.flat) == {0, 4}
    assert abs(y.mean() - 1) < 0.1
    assert (y[0] == y[1]).all()


def test_dropout_needs_no_key_when_nothing_is_random():
    assert nnx.Dropout(0)(X) is nnx.Dropout(0.5)(X, deterministic=True) is X
    assert not nnx.Dropout(1)(X).any()
    assert nnx.Dropout(0.5)(X, rngs=jax.random.key(0)).any()


def test_dropout_names_what_is_missing():
    with pytest.raises(ValueError, match="needs `rngs`"):
        nnx.Dropout(0.5)(X)
    with pytest.raises(ValueError, match="needs `deterministic`"):
        nnx.Dropout(0.5, deterministic=None)(X)
    with pytest.raises(ValueError, match="a probability, not 50"):
        nnx.Dropout(50)
    with pytest.raises(TypeError, match="not a int"):
        nnx.Dropout(0.5, rngs=0)
