import jax.numpy as jnp

import jaxweave as nnx
from tests.support import Counter, assert_close


def test_jit_grad_and_vmap_nest():
    model = Counter()

    @nnx.jit
    def step(model, xs):
        return nnx.grad(lambda m: nnx.vmap(Counter.__call__, in_axes=(None, 0))(m, xs).sum())(model)

    for calls in (1, 2):
        assert_close(step(model, jnp.arange(3.0)).w, 3.0)
        assert model.calls[...] == calls


def test_linear_is_a_matrix_product():
    layer, x = nnx.Linear(2, 3, rngs=nnx.Rngs(0)), jnp.ones((4, 2))
    assert_close(nnx.jit(layer)(x), x @ layer.kernel + layer.bias)
