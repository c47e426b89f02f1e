"""Compares a layer with a reference in NumPy and double precision, in every way that a model runs it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxweave as nnx

STEP = 1e-6


def drawn(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def free(key, shape, dtype):
    """An initializer that compiles nothing. `compare` draws the weights itself."""
    return jax.device_put(np.zeros(shape, dtype))


def compare(make, reference, shape, call=lambda layer, x: layer(x)):
    """`make(dtype=..., rngs=...)` gives the layer, and `reference(weights, x)` its output from a nested dict.

    The gradient is checked along one random direction, against a central difference of the reference.
    """
    random = np.random.default_rng(0)

    def like(tree):
        return jax.tree.map(lambda array: random.normal(0, 0.5, np.shape(array)).astype(np.float32), tree)

    def run(layer, x):
        return call(nnx.clone(layer), x)

    layer, half = (make(dtype=dtype, rngs=nnx.Rngs(0)) for dtype in (None, jnp.bfloat16))
    weights = like(nnx.to_pure_dict(nnx.state(layer, nnx.Param)))
    for each in (layer, half):
        nnx.update(each, jax.device_put(weights))
    xs = 2 * like(np.empty((2, *shape)))
    double = functools.partial(jax.tree.map, np.float64)
    expected = np.stack([reference(double(weights), double(x)) for x in xs])
    direction, probe = like((weights, xs[0])), like(expected[0])

    @nnx.jit
    def transformed(layer, half, xs):
        grads = nnx.grad(lambda layer, x: (run(layer, x) * probe).sum(), argnums=(0, 1))(layer, xs[0])
        return run(layer, xs[0]), nnx.vmap(run, in_axes=(None, 0))(layer, xs), run(half, xs[0]), grads

    jitted, mapped, halved, (weight_grads, input_grad) = transformed(layer, half, xs)
    for actual, wanted in ((run(layer, jnp.asarray(xs[0])), expected[0]), (jitted, expected[0]), (mapped, expected)):
        assert (actual.shape, actual.dtype) == (wanted.shape, jnp.float32)
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)
    assert halved.dtype == jnp.bfloat16
    np.testing.assert_allclose(np.float32(halved), expected[0], atol=0.04 * np.abs(expected[0]).max())

    def moved(step):
        point = jax.tree.map(lambda at, along: at + step * along, double((weights, xs[0])), double(direction))
        return (reference(*point) * probe).sum()

    slopes = jax.tree.map(np.vdot, (nnx.to_pure_dict(weight_grads), input_grad), direction)
    difference = (moved(STEP) - moved(-STEP)) / (2 * STEP)
    np.testing.assert_allclose(sum(jax.tree.leaves(slopes)), difference, rtol=2e-3, atol=2e-3)


class Function(nnx.Module):
    """Lets `compare` take a function that has no weights."""

    def __init__(self, function, *, dtype, rngs):
        self.function, self.dtype = function, dtype

    def __call__(self, x):
        return self.function(jnp.asarray(x, self.dtype))


def dense(weights, x):
    return x @ weights["kernel"] + weights.get("bias", 0)


def cases(table):
    """Arguments for `parametrize`, from a dict of named cases."""
    return {"argvalues": table.values(), "ids": table}
