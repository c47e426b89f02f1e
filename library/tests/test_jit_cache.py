"""jit remembers what a model looked like. That must never change an answer, or keep the model alive."""

import collections
import concurrent.futures
import dataclasses
import functools
import gc
import types
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, Record, counted, param


class Doubling(Box):
    factor = 2


@dataclasses.dataclass(frozen=True)
class Config:
    sizes: object


class HashedByValue:
    def __init__(self, axis):
        self.axis = axis

    def __eq__(self, other):
        return self.axis == other.axis

    def __hash__(self):
        return hash(self.axis)


def make_model(spares=0):
    return Box(
        spares=[nnx.Variable(0) for _ in range(spares)],
        w=param(1, gain=1),
        v=param(2),
        bare=jnp.ones(()),
        scale=1,
        layers=[Box(w=param(3)), Box(w=param(4))],
        heads={"b": param(5), "a": param(6)},
        table=collections.OrderedDict({1: 7}),
        record=Record(param(8), label=1),
        config=Config([1]),
        space=types.SimpleNamespace(size=1),
        tags={1},
        by_value=HashedByValue(-1),
    )


def summary(m):
    """Depends on everything in the model, and on the type of its statics."""
    statics = [
        m.scale,
        m.w.gain,
        m.v.get_metadata(),
        m.table,
        m.record.label,
        m.config,
        m.space,
        m.tags,
        m.by_value.axis,
    ]
    shape = [list(vars(m)), type(m.v).__name__, m.v is m.w, getattr(m.layers[0], "factor", 1), type(m.bare) is float]
    leaves = [m.w, m.v, m.bare, *(layer.w for layer in m.layers), *m.heads.values(), m.record.item]
    text = sum(place * ord(letter) for place, letter in enumerate(repr([statics, shape]))) % 10_007
    return text + sum(place * leaf for place, leaf in enumerate(leaves, 1))


EDITS = {
    "value": lambda m: m.w.set_value(jnp.array(9.0)),
    "bare array": lambda m: setattr(m, "bare", jnp.array(9.0)),
    "array to number": lambda m: setattr(m, "bare", 1.0),
    "static": lambda m: setattr(m, "scale", 2),
    "static of another type": lambda m: setattr(m, "scale", True),
    "through vars": lambda m: vars(m).update(scale=3),
    "through object": lambda m: object.__setattr__(m, "scale", 4),
    "new attribute": lambda m: setattr(m, "extra", None),
    "attribute order": lambda m: setattr(m, "w", vars(m).pop("w")),
    "new variable": lambda m: setattr(m, "v", param(9)),
    "variable type": lambda m: setattr(m, "v", nnx.Cache(m.v.value)),
    "tie": lambda m: setattr(m, "v", m.w),
    "metadata": lambda m: m.w.set_metadata(gain=1.0),
    "first metadata": lambda m: m.v.set_metadata(gain=1),
    "class": lambda m: setattr(m.layers[0], "__class__", Doubling),
    "append": lambda m: m.layers.append(Box(w=param(9))),
    "reverse": lambda m: m.layers.reverse(),
    "dict order": lambda m: m.heads.update(b=m.heads.pop("b")),
    "key type": lambda m: setattr(m, "table", collections.OrderedDict({True: 7})),
    "pytree field": lambda m: setattr(m.record, "item", param(9)),
    "pytree static": lambda m: setattr(m.record, "label", 1.0),
    "list in a frozen config": lambda m: m.config.sizes.append(2),
    "namespace": lambda m: setattr(m.space, "size", 2),
    "set": lambda m: m.tags.add(2),
    "same hash": lambda m: setattr(m.by_value, "axis", -2),
}
jitted_summary = nnx.jit(summary)


@pytest.mark.parametrize("spares", [0, 50], ids=["small", "with so many Variables that they are read in bulk"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_between_calls_is_seen(edit, spares):
    model = make_model(spares)
    before = [jitted_summary(model), jitted_summary(model)]
    edit(model)
    assert jitted_summary(model) == summary(model) != before[0] == before[1]


def test_tying_and_untying_alike_layers_is_seen():
    def bump_first(layers):
        layers[0].w[...] += 1
        return layers[1].w[...]

    function, one, two = nnx.jit(bump_first), Counter(), Counter()
    assert [function(layers) for layers in ([one, two], [one, two], [two, two], [two, two], [one, two])] == [
        2,
        2,
        3,
        4,
        4,
    ]


def test_a_static_that_comes_to_hide_a_variable_is_refused():
    function, model = nnx.jit(lambda m: 0), Box(config=Config([1]))
    function(model)
    model.config.sizes.append(param(1))
    with pytest.raises(ValueError, match="it holds a Param"):
        function(model)


def test_a_closure_is_frozen_only_for_a_model_that_does_not_own_what_it_captures():
    layer = Counter()

    def read():
        return layer.w[...]

    function = nnx.jit(lambda m: m.read())
    assert function(Box(layer=Counter(), read=read)) == 2
    layer.w[...] = 5.0
    assert function(Box(layer=layer, read=read)) == 5


def test_equal_models_compile_once():
    class Model(nnx.Module):
        def __init__(self, seed):
            rngs = nnx.Rngs(seed)
            self.net = nnx.Sequential(nnx.Linear(2, 2, rngs=rngs), lambda x: -x, nnx.Dropout(0.5, rngs=rngs))
            self.act = functools.partial(nnx.gelu, approximate=False)
            self.config, self.big, self.unset = Config([1]), 10**seed // 10**seed * 1000, float("nan")
            self.forward = lambda x: self.act(self.net(x))

    function, traces = counted(lambda m, x: m.forward(x))
    for seed in range(3):
        model = Model(seed)
        for twin in (model, model, nnx.clone(model)):
            function(twin, jnp.ones(2))
    assert len(traces) == 1
    function.clear_cache()
    function(model, jnp.ones(2))
    assert len(traces) == 2


def test_many_modes_each_compile_once():
    function, traces = counted(lambda m: m.mode)
    assert [function(Box(mode=mode)) for mode in [0, 1, 0, 1, *range(6), *range(6)]] == [
        0,
        1,
        0,
        1,
        *range(6),
        *range(6),
    ]
    assert len(traces) == 6


def test_a_new_trace_uses_the_present_config_and_not_an_equal_earlier_one():
    function = nnx.jit(lambda m, x: x * m.space.size)
    first, second = Box(space=types.SimpleNamespace(size=1)), Box(space=types.SimpleNamespace(size=1))
    function(first, 1.0)
    first.space.size = 5
    assert function(second, jnp.ones(1)) == 1


@pytest.mark.parametrize("transform", [nnx.jit, nnx.remat, nnx.grad, lambda f: nnx.pmap(f, in_axes=(None, 0))])
def test_no_cache_keeps_a_model_alive(transform):
    function = transform(lambda m, x: m.child(x).sum())
    model = Box(child=Counter())
    model.child.parent = model
    model.method, model.closure = model.child.__call__, lambda model=model: model
    for _ in range(2):
        function(model, jnp.ones(1))
    alive = [weakref.ref(each) for each in (model, model.child, model.child.w, model.child.calls.value)]
    del model
    gc.collect()
    assert [ref() for ref in alive] == [None] * 4


def test_a_model_without_cycles_is_freed_at_once():
    function, model = nnx.jit(Counter.__call__), Counter()
    function(model, 1.0)
    gc.collect()
    function(model, 1.0)
    alive = weakref.ref(model)
    del model
    assert alive() is None


def test_threads_share_a_function():
    step = nnx.jit(lambda m, x: nnx.grad(lambda m: m.counter(x) * m.mode)(m).counter.w[...])

    def work(index):
        model = Box(counter=Counter(), mode=index % 3)
        return [step(model, np.float32(index)).item() for _ in range(50)], model.counter.calls[...].item()

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [([index * (index % 3)] * 50, 50) for index in range(6)]


def test_no_tracer_outlives_its_trace():
    def body(_, model):
        nnx.cond(True, nnx.remat(Counter.__call__), lambda m, x: x, model, 1.0)
        return model

    model = Counter()
    with jax.checking_leaks():
        nnx.jit(lambda m: nnx.fori_loop(0, 2, body, m))(model)
    assert model.calls[...] == 2
