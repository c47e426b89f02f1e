"""`jvp` and `vjp`."""

import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, param, sgd

RUNS = pytest.mark.parametrize("run", [lambda f: f, nnx.jit], ids=["eager", "jit"])


@RUNS
def test_jvp_takes_a_module_or_a_state_as_the_tangent(run):
    model = Counter(2.0)
    like = jax.tree.map(jnp.ones_like, model)
    product = run(nnx.jvp(Counter.__call__, graph=False))
    assert product((model, 3.0), (like, 1.0)) == product((model, 3.0), (nnx.state(like, nnx.Param), 1.0)) == (6, 5)
    assert product((model, 3.0), (None, 1.0)) == (6, 2)
    assert model.calls[...] == 3


@RUNS
def test_vjp_gives_a_module_that_an_optimizer_takes(run):
    model = Box(counter=(counter := Counter(2.0)), tied=counter.w, rngs=nnx.Rngs(0))

    @run
    def step(model, optimizer):
        y, pull_back, aux = nnx.vjp(lambda m, x: (m.counter(x) + m.tied, "aux"), model, 3.0, has_aux=True)
        grads, x_grad = pull_back(10.0)
        optimizer.update(model, grads)
        return y, aux, x_grad, grads.tied is grads.counter.w

    assert step(model, nnx.Optimizer(model, sgd(1), wrt=nnx.Param)) == (8, "aux", 20, True)
    assert (model.tied[...], counter.calls[...]) == (2 - 40, 1)


def test_both_are_decorators():
    def square(v):
        return v**2, 7

    assert nnx.jvp(has_aux=True)(square)((param(3),), (1.0,)) == (9, 6, 7)
    assert nnx.vjp(has_aux=True)(square)(param(3))[1](1.0)[0][...] == 6
    with pytest.raises(TypeError, match="two tuples of one length"):
        nnx.jvp(square, (1.0,), ())
