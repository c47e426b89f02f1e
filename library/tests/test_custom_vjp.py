import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, param


def with_rule(bwd, fwd=None, **options):
    """`model(x)`, whose backward rule gets the model and `x` as residuals."""
    function = nnx.custom_vjp(**options)(lambda model, x: model(x))
    function.defvjp(fwd or (lambda model, x: (function(model, x), (model, x))), bwd)
    return function


def tenfold(residuals, cotangents):
    (model, x), ((model_g, x_g), y_g) = residuals, cotangents
    assert x_g is None
    model_g.w[...] += 10 * x * y_g
    return model_g, model.w * y_g


@pytest.mark.parametrize("inner", [lambda f: f, nnx.jit, nnx.remat], ids=["eager", "jit", "remat"])
def test_the_rule_is_used_and_side_effects_apply_once(inner):
    function, model = with_rule(tenfold), Counter()
    grads, dx = nnx.grad(inner(lambda m, x: function(m, x=x) + m.w), argnums=(0, 1))(model, 3.0)
    assert (grads.w[...], dx, model.calls[...]) == (31, 2, 1)


def test_the_rule_gets_the_cotangents_of_what_was_written():
    @nnx.custom_vjp
    def double(model):
        model.w[...] *= 2
        return model

    def bwd(_, cotangents):
        (updates_g,), result_g = cotangents
        assert result_g.w[...].shape == ()
        return (jax.tree.map(lambda update, result: 100 * update + result, updates_g, result_g),)

    double.defvjp(lambda model: (double(model), None), bwd)
    assert nnx.grad(lambda m: 3 * double(m).w)(Box(w=param(1))).w[...] == 300


def test_nondiff_arguments_reach_the_rule_even_when_traced():
    class Model(nnx.Module):
        def __init__(self):
            self.a, self.b = param(2), param(3)

        @nnx.custom_vjp(nondiff_argnums=(nnx.DiffState(0, nnx.PathContains("a")), 1, 2))
        def product(self, activation, gain):
            return activation(self.a * self.b)

    def bwd(activation, gain, _, cotangents):
        (model_g,), y_g = cotangents
        assert list(model_g) == ["a", "b"]
        return ({"a": activation(-gain) * y_g},)

    Model.product.defvjp(lambda *args: (Model.product(*args), None), bwd)
    grads = nnx.grad(nnx.jit(lambda m, gain: m.product(abs, gain)))(Model(), 7.0)
    assert nnx.to_pure_dict(grads) == {"a": 7, "b": 0}


def test_a_tangent_may_be_a_module_or_none():
    def bwd(residuals, _):
        tangent = nnx.clone(residuals[0])
        tangent.w[...] = 5.0
        return tangent, None

    model = Counter()
    model.name, model.me = "cyclic", model
    grads, dx = nnx.grad(with_rule(bwd), argnums=(0, 1))(model, 1.0)
    assert (grads.w[...], dx) == (5, 0)


def test_it_maps():
    per_example = nnx.vmap(nnx.grad(with_rule(tenfold)))(Counter([1.0, 1.0]), jnp.array([1.0, 2.0]))
    assert per_example.w[...].tolist() == [10, 20]


def test_mistakes_are_named():
    def differentiate(function):
        return nnx.grad(function)(Counter(), 1.0)

    def changes_more(model, x):
        model.w[...] += 1
        return model(x), None

    with pytest.raises(AttributeError, match="Call defvjp"):
        differentiate(nnx.custom_vjp(Counter.__call__))
    with pytest.raises(TypeError, match=r"\['y'\] cannot be passed by position"):
        with_rule(tenfold)(Counter(), 1.0, y=1)
    with pytest.raises(TypeError, match="fwd must return a pair"):
        differentiate(with_rule(tenfold, Counter.__call__))
    with pytest.raises(TypeError, match="bwd must return a tuple of 2"):
        differentiate(with_rule(lambda *_: (None,)))
    with pytest.raises(ValueError, match=r"no tangent for args\[0\]\.w"):
        differentiate(with_rule(lambda *_: ({}, None)))
    with pytest.raises(ValueError, match=r"fwd must do what the function does, but only one changes args\[0\]\.w"):
        differentiate(nnx.jit(with_rule(tenfold, changes_more)))
