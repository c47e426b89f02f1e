"""An object that a transformed function closes over may be read, and nothing else."""

import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, param

TRANSFORMS = {
    "jit": lambda f: nnx.jit(f)(1.0),
    "jax.jit": lambda f: jax.jit(f)(1.0),
    "grad": lambda f: nnx.grad(f)(1.0),
    "vmap": lambda f: nnx.vmap(f)(jnp.ones(2)),
    "scan": lambda f: nnx.scan(f, in_axes=0, out_axes=0)(jnp.ones(2)),
    "remat": lambda f: nnx.remat(f)(1.0),
    "cond": lambda f: nnx.cond(True, f, f, 1.0),
    "while_loop": lambda f: nnx.while_loop(lambda x: x < 0, f, 1.0),
    "eval_shape": lambda f: nnx.eval_shape(f, 1.0),
}
WRITES = {
    "value": lambda m: m.w.set_value(0.0),
    "metadata": lambda m: m.w.set_metadata(note=1),
    "attribute": lambda m: setattr(m, "new", 1),
    "deletion": lambda m: delattr(m, "w"),
    "item": lambda m: m.items.insert(0, 1),
    "update": lambda m: nnx.update(m, {"w": 0.0}),
    "pop": lambda m: nnx.pop(m, nnx.Param),
    "random key": lambda m: m.rngs(),
}


@pytest.mark.parametrize("run", TRANSFORMS.values(), ids=TRANSFORMS)
def test_no_transform_lets_a_captured_variable_be_written(run):
    model = Counter()
    with pytest.raises(nnx.TraceContextError, match=r"BatchStat is from another trace level.*as an argument"):
        run(lambda x: model(x))
    assert model.calls[...] == 0


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_no_kind_of_write_reaches_a_captured_model(write):
    model = Box(w=param(1), items=nnx.List([2]), rngs=nnx.Rngs(0))
    before = repr(model)
    with pytest.raises(nnx.errors.TraceContextError):
        nnx.jit(lambda: write(model))()
    assert repr(model) == before


def test_a_captured_model_can_be_read_and_cloned():
    model = Counter()
    assert nnx.jit(lambda x: model.w * nnx.clone(model)(x))(1.0) == 4


def test_a_captured_object_cannot_be_returned_or_stored():
    model = Counter()
    with pytest.raises(ValueError, match="Param at result was captured"):
        nnx.jit(lambda: model.w)()
    with pytest.raises(ValueError, match=r"Counter at args\[0\]\.child was captured"):
        nnx.jit(lambda m: setattr(m, "child", model))(Box())


class Stack(nnx.Module):
    def __init__(self):
        self.w, self.log = param([2, 3]), []

    @nnx.jit
    def jitted(self, x):
        return x * self.w[...].prod()

    def scanned(self, x):
        return nnx.scan(lambda x, model: x * model.w, out_axes=nnx.Carry)(x, self)


OUTSIDE = {
    "jax.jit": lambda f: jax.jit(f)(1.0),
    "jax.grad": lambda f: jax.grad(f)(1.0),
    "jax.vmap": lambda f: jax.vmap(f)(jnp.ones(1))[0],
    "jax.lax.scan": lambda f: jax.lax.scan(lambda x, _: (f(x), None), 1.0, length=1)[0],
    "jax.export": lambda f: jax.export.export(jax.jit(f))(1.0).call(1.0),
    "jit": lambda f: nnx.jit(lambda x: f(x))(1.0),
}


@pytest.mark.parametrize("run", OUTSIDE.values(), ids=OUTSIDE)
def test_a_captured_model_can_be_passed_to_a_transform_that_only_reads_it(run):
    model = Stack()
    before = model.w[...]
    with jax.checking_leaks():
        assert run(model.jitted) == run(model.scanned) == 6
    assert model.w[...] is before


@pytest.mark.parametrize("write", [*WRITES.values(), lambda m: m.log.append(1)], ids=[*WRITES, "plain list"])
def test_a_write_by_the_inner_transform_is_refused_even_once_it_is_compiled(write):
    def new():
        return Box(w=param(1), items=nnx.List([2]), log=[], rngs=nnx.Rngs(0))

    model, inner = new(), nnx.jit(lambda m: (write(m), None)[1])
    inner(new())
    before = repr(model)
    with pytest.raises(nnx.TraceContextError, match=r"Cannot change args\[0\].* is from another trace level"):
        jax.vmap(lambda x: (inner(model), x)[1])(jnp.ones(2))
    assert repr(model) == before


def test_a_captured_model_is_not_donated():
    model, scale = Box(w=param([2, 3])), nnx.jit(lambda m, x: m.w * x, donate_argnums=0)
    with pytest.raises(nnx.TraceContextError, match=r"Cannot change args\[0\]\.w"):
        jax.vmap(lambda x: scale(model, x))(jnp.ones(2))
    assert model.w.tolist() == [2, 3]


def test_merge_under_plain_grad_names_the_cure():
    graphdef, params, rest = nnx.split(Counter(), nnx.Param, ...)
    with pytest.raises(nnx.TraceContextError, match="copy=True"):
        jax.grad(lambda params, rest: nnx.merge(graphdef, params, rest)(3.0))(params, rest)
    assert jax.grad(lambda params, rest: nnx.merge(graphdef, params, rest, copy=True)(3.0))(params, rest).w == 3


def test_an_error_in_the_function_leaves_the_model_as_it_was():
    def fail(model):
        model(1.0)
        raise KeyError("late")

    model = Counter()
    with pytest.raises(KeyError, match="late"):
        nnx.jit(fail)(model)
    assert (model(1.0), model.calls[...]) == (2, 1)


def test_split_and_merge_carry_state_through_plain_jax():
    graphdef, state = nnx.split(Counter())

    @jax.jit
    def step(graphdef, state):
        model = nnx.merge(graphdef, state)
        model(1.0)
        return nnx.state(model)

    assert step(graphdef, step(graphdef, state)).calls[...] == 2


@pytest.mark.parametrize("transform", [nnx.jit, nnx.grad, nnx.vmap, nnx.pmap, nnx.scan, nnx.remat, nnx.custom_vjp])
def test_a_bound_method_is_refused(transform):
    with pytest.raises(ValueError, match=r"does not support bound methods.*\(Counter\.__call__\)\(model"):
        transform(Counter().__call__)
    with pytest.raises(TypeError, match="takes a function, not a int"):
        transform(3)
