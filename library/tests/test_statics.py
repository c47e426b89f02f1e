"""Static values are neither shared by accident nor a way for a tracer to get out."""

import dataclasses
import types

import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, counted, param


@dataclasses.dataclass(frozen=True)
class Config:
    items: object


class Opaque:
    pass


def in_opaque(value):
    holder = Opaque()
    holder.items = [value]
    return holder


LEAKS = {
    "dataclass": lambda m, y: setattr(m, "held", Config(y)),
    "namespace": lambda m, y: setattr(m, "held", types.SimpleNamespace(y=y)),
    "closure": lambda m, y: setattr(m, "held", lambda: y),
    "closure over the model": lambda m, y: setattr(m, "held", lambda: m.w * y),
    "new opaque object": lambda m, y: setattr(m, "held", in_opaque(y)),
    "old opaque object": lambda m, y: m.held.items.append(y),
    "metadata": lambda m, y: setattr(m, "held", param(1, scale=y)),
}


@pytest.mark.parametrize("transform", [nnx.jit, nnx.grad, nnx.remat])
@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_tracer_left_in_a_static_is_refused(transform, leak):
    def function(m):
        leak(m, m.w + 1)
        return m.w * 1

    with pytest.raises(nnx.TraceContextError, match=r"traced array was left in .* at args\[0\]\.held"):
        transform(function)(Box(w=param(1), held=in_opaque(0)))


def test_a_tracer_in_a_returned_closure_is_refused():
    with pytest.raises(nnx.TraceContextError, match="at result"):
        nnx.jit(lambda x: lambda: x)(1.0)
    with pytest.raises(nnx.TraceContextError, match="eval_shape: a traced array"):
        nnx.eval_shape(lambda x: Box(f=lambda: x), 1.0)


def test_a_closure_may_hold_a_tracer_of_an_enclosing_transform():
    def outer(x):
        return nnx.grad(lambda m: m.f(m.w))(Box(w=param(1), f=lambda w: w * x)).w[...]

    assert nnx.jit(outer)(3.0) == 3


def test_a_private_attribute_of_a_config_is_seen():
    @dataclasses.dataclass
    class Settings:
        size: int = 1

    config, function = Settings(), nnx.jit(lambda m: m.config._scale)
    for scale in (1, 3):
        config._scale = scale
        assert function(Box(config=config)) == scale


@pytest.mark.parametrize("variables", [True, False])
def test_a_clone_has_its_own_mutable_statics_and_the_same_graphdef(variables):
    config = Config([{1}, Opaque(), jnp.ones(1)])
    model = Box(tags={1}, config=config, again=config)
    twin = nnx.clone(model, variables)
    assert nnx.graphdef(twin) == nnx.graphdef(model)
    assert twin.config is twin.again
    twin.tags.add(2)
    twin.config.items[0].add(2)
    assert model.tags == config.items[0] == {1}


def test_each_call_returns_its_own_mutable_statics():
    function, traces = counted(lambda: Box(config=Config([[]]), w=param(1, notes=[])))
    first = function()
    first.config.items[0].append(1)
    first.w.notes.append(1)
    second = function()
    assert (second.config.items, second.w.notes, len(traces)) == ([[]], [], 1)
