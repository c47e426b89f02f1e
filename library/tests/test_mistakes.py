"""Mistakes that would train the wrong thing. Each does what was meant, or is refused before anything changes."""

import copy
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, Transformation, assert_close, param, sgd


def linear(seed=0):
    return nnx.Linear(2, 2, rngs=nnx.Rngs(seed))


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Variable:
    """As much of flax's Variable as jaxweave goes by, so that the tests need no flax."""

    __module__ = "flax.nnx.variablelib"
    value: object

    def get_raw_value(self):
        return self.value


class Object:
    __module__ = "flax.nnx.pytreelib"


@pytest.mark.parametrize("theirs", [Variable(1.0), [Variable(1.0)], Object()])
def test_a_part_from_flax_is_refused(theirs):
    for use in (nnx.state, nnx.grad(lambda m: 0.0), lambda m: nnx.Optimizer(m, sgd(1), wrt=nnx.Param)):
        with pytest.raises((TypeError, ValueError), match=r"head.* is flax's"):
            use(Box(body=linear(), head=theirs))


def test_a_filter_or_a_value_from_flax_is_refused():
    with pytest.raises(TypeError, match="is flax's"):
        nnx.state(linear(), nnx.Not(Variable))
    with pytest.raises(TypeError, match="at w is flax's"):
        nnx.filter_state({"w": Variable(1.0)}, nnx.Param)
    with pytest.raises(TypeError, match="cannot hold flax's Variable"):
        nnx.Param(Variable(1.0))


def test_a_state_from_flax_gives_its_arrays():
    theirs = {"w": Variable(jnp.float32(2))}
    model, state = Box(w=param(1)), nnx.state(Box(w=param(1)))
    merged = nnx.merge(nnx.graphdef(model), theirs)
    nnx.update(model, theirs)
    nnx.replace_by_pure_dict(state, theirs)
    assert merged.w[...] is model.w[...] is state.w[...] is theirs["w"].value


def test_an_operator_in_place_needs_the_holder_of_the_variable():
    model = Box(bias=param([1, 2]), more=[param(1)])
    y = bias = model.bias
    with pytest.raises(TypeError, match=r"write `y = y \+ x`"):
        y += 1
    with pytest.raises(ValueError, match=r"from \(2,\) to \(3, 2\)"):
        model.bias += jnp.ones((3, 2))
    for _ in range(20):  # Python rewrites an instruction that it has run often.
        model.bias += 1
        model.more[0] *= 2
    assert model.bias is bias and type(model.more[0]) is nnx.Param
    assert (bias.tolist(), model.more[0][...]) == ([21, 22], 2**20)


@pytest.mark.parametrize(
    "use",
    [
        lambda ref: Box(count=ref),
        lambda ref: Box(count=nnx.data(ref)),
        lambda ref: nnx.clone(Box(counts=[{"a": ref}])),
        lambda ref: nnx.Variable(ref),
        lambda ref: nnx.Variable({"a": ref}),
        lambda ref: param(0).set_value(ref),
        lambda ref: param(0).replace(ref),
        lambda ref: nnx.merge(nnx.graphdef(Box(w=param(0))), {"w": ref}),
    ],
)
def test_a_ref_is_refused(use):
    with pytest.raises((TypeError, ValueError), match="jax Ref"):
        use(jax.new_ref(jnp.zeros(())))


def assign_bare_state(model, optimizer):
    optimizer.opt_state = optimizer.tx.init(nnx.as_pure(nnx.state(model)))


def change_the_form_of_the_state(model, optimizer):
    optimizer.tx = Transformation(None, lambda grads, state, params: (grads, ()))


def change_a_shape(model, optimizer):
    optimizer.tx = Transformation(None, lambda g, state, params: (jax.tree.map(lambda x: x[None], g), state))


@pytest.mark.parametrize("spoil", [assign_bare_state, change_the_form_of_the_state, change_a_shape])
def test_an_optimizer_takes_a_whole_step_or_none(spoil):
    model = linear()
    optimizer = nnx.Optimizer(model, sgd(0.1), wrt=nnx.Param)
    spoil(model, optimizer)
    before = repr((model, optimizer))
    with pytest.raises(ValueError):
        optimizer.update(model, jax.tree.map(jnp.ones_like, nnx.state(model)))
    assert repr((model, optimizer)) == before


def test_an_optimizer_needs_something_to_train():
    with pytest.raises(ValueError, match=r"wrt=BatchStat selects nothing.*has Param"):
        nnx.Optimizer(linear(), sgd(0.1), wrt=nnx.BatchStat)


def test_a_tied_weight_takes_one_value():
    model = Box(encoder=(tied := Box(w=param([0, 0]))), decoder=tied)
    a, b = {"w": jnp.array([1, np.nan])}, {"w": np.array([2, np.nan])}
    for states in ([{"encoder": a, "decoder": b}], [{"encoder": a}, {"decoder": b}]):
        with pytest.raises(nnx.StructureError, match=r"(..coder\.w( and )?){2} are one tied weight"):
            nnx.update(model, *states)
    assert tied.w.tolist() == [0, 0]
    nnx.update(model, {"encoder": a, "decoder": jax.tree.map(np.array, a)})
    assert tied.w[0] == 1
    nnx.update(model, {"encoder": a}, {"encoder": b})
    assert tied.w[0] == 2


def test_the_parts_that_plain_grad_gives_a_tied_weight_add_up():
    model = Box(a=(tied := param(0)), b=tied)
    nnx.Optimizer(model, sgd(1), wrt=nnx.Param).update(model, jax.grad(lambda m: 2 * m.a + 3 * m.b)(model))
    assert tied[...] == -5


@pytest.mark.parametrize("make", [linear, lambda: nnx.eval_shape(linear)])
def test_a_checkpoint_of_another_shape_is_refused(make):
    state = nnx.state(make())
    kernel = state.kernel
    with pytest.raises(nnx.StructureError, match=r"bias has shape \(2,\), but the state has shape \(1,\)"):
        nnx.replace_by_pure_dict(state, {"kernel": jnp.ones((2, 2)), "bias": jnp.ones(1)})
    with pytest.raises(nnx.StructureError, match="If Orbax restored it"):
        nnx.replace_by_pure_dict(state, {"bias": {"value": jnp.ones(2)}})
    assert state.kernel is kernel


def test_update_keeps_hooks_and_metadata():
    model = Box(w=param(0, group="slow", on_set_value=lambda _, value: jnp.clip(value, 0, 1)))
    nnx.update(model, nnx.state(Box(w=param(0.5, note="new"))))
    assert (model.w[...], model.w.group, model.w.note) == (0.5, "slow", "new")
    model.w[...] = 7.0
    assert model.w[...] == 1


class Doubling:
    def get_value(self, **options):
        return 2 * super().get_value(**options)


class Doubled(Doubling, nnx.Param):
    pass


class DoubledItems(nnx.Param):
    def __getitem__(self, index):
        return 2 * super().__getitem__(index)


@pytest.mark.parametrize("cls", [Doubled, DoubledItems])
def test_a_gradient_is_read_without_the_overrides_of_its_parameter(cls):
    model = Box(w=cls(jnp.float32(1)))
    grads = nnx.jit(nnx.grad(lambda m: 3 * m.w[...]))(model)
    assert grads["w"][...] == 6
    nnx.update(model, jax.tree.map(jnp.subtract, nnx.state(model), grads))
    assert model.w[...] == 2 * (1 - 6)


def test_an_instance_attribute_of_a_variable_is_refused():
    class Scaled(nnx.Param):
        scale = 1

        @functools.cached_property
        def harmless(self):
            return 3

    model, read = Box(w=Scaled(1.0)), nnx.jit(lambda m: m.w.scale)
    assert (read(model), model.w.harmless, read(model)) == (1, 3, 1)
    object.__setattr__(model.w, "scale", 5)
    for use in (read, nnx.clone, copy.deepcopy, jax.tree.leaves, lambda m: m.w.replace()):
        with pytest.raises(TypeError, match="instance attribute 'scale'"):
            use(model)
    with pytest.raises(TypeError, match="has __slots__"):
        type("Slotted", (nnx.Param,), {"__slots__": ("scale",)})


def test_two_modules_cannot_share_their_dict():
    a, b, read = Box(n=jnp.array(0)), Box(n=jnp.array(0)), nnx.jit(lambda a, b: b.n)
    read(a, b)
    b.__dict__ = a.__dict__
    with pytest.raises(ValueError, match=r"args\[0\] and args\[1\] share one dict"):
        read(a, b)


@pytest.mark.parametrize("transform", [nnx.jit, nnx.remat, lambda f: nnx.jit(nnx.jit(f))])
def test_a_dict_in_two_variables_cannot_be_edited_in_place(transform):
    @transform
    def count(a, b):
        a.v.get_value()["n"] += 1
        return b.v["n"]

    shared = {"n": 0}
    a, b = Box(v=nnx.Variable(shared)), Box(v=nnx.Variable(shared))
    for other in (b, Box(v=shared)):
        with pytest.raises(nnx.StructureError, match=r"dict at args\[0\]\.v .* also at args\[1\]\.v"):
            count(a, other)
    assert shared == {"n": 0}
    assert [count(a, a), count(a, a), shared["n"]] == [1, 2, 2]


def test_eval_leaves_what_only_has_the_name_of_a_switch():
    class Policy(nnx.Module):
        def deterministic(self, x):
            return x

        @property
        def use_running_average(self):
            return "fixed"

    model = Box(policy=Policy(), dropout=nnx.Dropout(0.5), deterministic=(head := linear()))
    model.eval()
    assert (model.policy.deterministic(3), model.deterministic, model.dropout.deterministic) == (3, head, True)


@pytest.mark.parametrize("donated", [0, (0, 1)])
def test_a_clone_cannot_be_donated_beside_its_source(donated):
    @nnx.jit(donate_argnums=donated)
    def blend(a, b):
        nnx.update(a, jax.tree.map(jnp.add, nnx.state(a), nnx.state(b)))

    model = linear()
    with pytest.raises(ValueError, match=r"args\[0\]\.bias and args\[1\]\.bias hold the same.*arrays=True"):
        blend(model, nnx.clone(model))
    blend(model, nnx.clone(model, arrays=True))
    assert_close(model.kernel, 2 * linear().kernel[...])
