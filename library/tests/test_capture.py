"""What Modules record during a call."""

import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, assert_close, paths


class Layer(Counter):
    def features(self, x):
        self.sow(nnx.Intermediate, "seen", x)
        return self.perturb("hidden", super().__call__(x))

    def __call__(self, x):
        return 3 * self.features(x)


class Model(nnx.Module):
    def __init__(self, call=Layer.__call__):
        self.layers, self.call = nnx.List([nnx.Dict(only=Layer())]), call

    def __call__(self, x):
        return [self.call(layer, x) for group in self.layers for layer in group.values()].pop()


@pytest.mark.parametrize("transform", [lambda f: f, nnx.jit, nnx.remat])
def test_capture_returns_the_records_and_keeps_only_other_changes(transform):
    model = Model(transform(Layer.__call__))
    before = nnx.graphdef(model)
    for x in (1.0, 2.0):
        y, perturbations, sown = nnx.capture(model, nnx.Perturbation, nnx.Intermediate)(x)
        assert (y, sown.layers[0].only.seen.get_value()) == (6 * x, (x,))
    assert paths(perturbations) == [("layers", 0, "only", "hidden")]
    assert nnx.capture(model)(1.0) == 6
    assert (nnx.graphdef(model), model.layers[0].only.calls[...]) == (before, 3)


def test_the_gradient_of_a_perturbation_is_that_of_the_value():
    layer = Layer()
    _, zeros = nnx.capture(Layer.__call__, nnx.Perturbation)(layer, 1.0)

    def loss(layer, perturbations):
        return nnx.capture(layer, nnx.Intermediate, init=perturbations)(1.0)

    grads, sown = nnx.jit(nnx.grad(loss, argnums=1, has_aux=True))(layer, zeros)
    assert (grads.hidden[...], list(sown)) == (3, ["seen"])
    with pytest.raises(ValueError, match=r"has shape \(\), but the value \(2,\)"):
        nnx.capture(layer, init=zeros)(jnp.ones(2))
    with pytest.raises(nnx.StructureError, match=r"init has other\.hidden"):
        nnx.capture(layer, init={"other": zeros})(1.0)
    assert list(vars(layer)) == ["w", "calls"]


def test_method_outputs():
    layer = Layer()
    _, sown = nnx.capture(layer.__call__, nnx.Cache, method_outputs=nnx.Cache)(1.0)
    assert nnx.to_pure_dict(sown) == {"__call__": (6,), "features": (2,)}
    assert type(layer) is Layer


def test_records_from_a_scan_are_stacked():
    run = nnx.scan(lambda layer, x: layer(x), in_axes=(0, nnx.Carry), out_axes=nnx.Carry)
    _, sown = nnx.capture(run, nnx.Intermediate)(Layer([1.0, 2.0]), 1.0)
    assert_close(sown.seen[0], [1, 3])


def test_captures_nest_and_leave_what_was_sown_before():
    def twice(layer):
        layer(1.0)
        return nnx.capture(layer, nnx.Intermediate)(2.0)[1]

    layer = Layer()
    layer(0.0)
    inner, outer = nnx.capture(twice, nnx.Intermediate)(layer)
    assert [each.seen.get_value() for each in (layer, outer, inner)] == [(0,), (1,), (2,)]


def test_capture_needs_a_module_that_it_may_write_to():
    with pytest.raises(TypeError, match="capture takes a Module"):
        nnx.capture(jnp.sin)(1.0)
    with pytest.raises(nnx.TraceContextError):
        jax.jit(nnx.capture(Layer(), nnx.Intermediate))(1.0)
    with pytest.raises(ValueError, match="it is a Param, not a Perturbation"):
        Box(w=nnx.Param(1.0)).perturb("w", 1.0)


def test_records_come_back_from_a_module_that_was_split_and_merged():
    @nnx.capture(nnx.Perturbation)
    def mapped(layer, xs):
        graphdef, records, rest = nnx.split(layer, nnx.Intermediate, ...)
        run = nnx.vmap(lambda records, rest, x: nnx.merge(graphdef, records, rest)(x), in_axes=(0, None, 0))
        return run(records, rest, xs), layer.sow(nnx.Cache, "unwanted", xs)

    (_, was_sown), zeros = mapped(Layer(), jnp.ones(3))
    assert (nnx.to_pure_dict(zeros, lambda leaf: leaf.tolist()), was_sown) == ({"hidden": [0, 0, 0]}, False)
