import copy
import math
import operator
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, assert_close, param

OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and_", "or_", "xor"]


def test_indexed_writes_keep_shape_and_dtype_and_value_replaces():
    variable = param([1, 2])
    variable[...] = 3
    variable[0] += 1
    assert (variable[...].tolist(), variable.dtype) == ([4, 3], jnp.float32)
    with pytest.raises(ValueError, match="broadcast"):
        variable[...] = jnp.ones(3)
    variable.value = jnp.zeros(3, int)
    assert variable.shape == (3,)


@pytest.mark.parametrize(("original", "index"), [(np.zeros(2), 0), ([0, 0], 0), ({"a": 0}, "a")])
def test_an_indexed_write_never_edits_a_value_that_may_be_shared(original, index):
    variable = nnx.Variable(original)
    variable[index] = 1
    assert (variable[index], original[index]) == (1, 0)


def test_a_python_number_is_a_value_like_any_other():
    variable = nnx.Variable(1)
    variable[...] += 2
    assert variable[...] == 3
    nnx.jit(lambda v: v.__setitem__(..., v + 0.5))(variable)
    assert variable[...] == 3.5


@pytest.mark.parametrize("name", OPERATORS)
def test_binary_operators_act_on_the_value(name):
    apply, variable = getattr(operator, name), nnx.Variable(7)
    assert apply(variable, 2) == apply(variable, nnx.Variable(2)) == apply(7, 2)
    assert apply(2, variable) == apply(2, 7)
    assert getattr(operator, f"i{name.rstrip('_')}")(variable, 2) is variable
    assert variable.value == apply(7, 2)


def test_a_variable_passes_for_its_value():
    for convert in (operator.neg, abs, bool, int, float, complex, round, math.floor, math.ceil):
        assert convert(nnx.Variable(-2.5)) == convert(-2.5)
    variable = param([1, 2])
    assert (len(variable), list(variable), 2 in nnx.Variable([2]), nnx.Variable(abs)(-1)) == (2, [1, 2], True, 1)
    assert (variable < 2).tolist() == (variable == 1).tolist() == [True, False]
    assert jnp.ones(2) @ variable == np.ones(2) @ variable == jnp.sum(variable) == variable.sum() == 3
    assert len({variable, param([1, 2])}) == 2


def test_metadata_is_read_as_attributes_and_set_through_a_method():
    variable = param(1, a=1)
    variable.set_metadata(b=2)
    variable.set_metadata("c", 3)
    variable.del_metadata("a")
    assert (variable.get_metadata(), variable.b, variable.get_metadata("a", None)) == ({"b": 2, "c": 3}, 2, None)
    variable.set_metadata({"d": 4})
    assert (variable.has_metadata("b"), variable.type) == (False, nnx.Param)
    with pytest.raises(AttributeError, match=r"Use set_metadata\(d=\.\.\.\)"):
        variable.d = 5
    with pytest.raises(AttributeError, match="'missing'"):
        _ = variable.missing
    with pytest.raises(TypeError, match="keywords, or a name and a value"):
        variable.set_metadata("d", e=1)


def test_hooks_run_on_access_and_not_on_the_way_through_a_transform():
    class Doubled(nnx.Param):
        def on_get_value(self, value):
            return 2 * value

    variable = Doubled(jnp.array(1.0), on_create_value=lambda _, x: x + 1, on_set_value=lambda _, x: x.clip(max=5))
    assert (variable.raw_value, variable[...]) == (2, 4)
    nnx.jit(lambda v: v.set_value(v + 10))(variable)
    assert (variable.get_raw_value(), nnx.clone(variable).value) == (5, 10)


def test_copies_are_independent():
    variable = nnx.Cache(1, note="a")
    twins = [variable.replace(), copy.copy(variable), pickle.loads(pickle.dumps(variable)), jax.tree.map(abs, variable)]
    variable.copy_from(variable.replace(2, note="b"))
    assert [(type(twin), twin.value, twin.note) for twin in twins] == [(nnx.Cache, 1, "a")] * 4
    assert (variable.value, variable.note) == (2, "b")


def test_metadata_is_part_of_the_treedef():
    assert len({jax.tree.structure(param(1, note=note)) for note in (1, 1, 1.0, [1], [1])}) == 3


def test_an_initializer_can_attach_metadata():
    init = nnx.with_metadata(nnx.initializers.ones_init(), axes=("in", "out"))
    layer = nnx.Linear(1, 2, kernel_init=init, bias_init=nnx.initializers.zeros_init(), rngs=nnx.Rngs(0))
    assert layer.kernel.axes == ("in", "out")
    assert_close(layer(jnp.ones(1)), [1, 1])


def test_as_pure_drops_the_boxes():
    assert nnx.as_pure(nnx.state(Box(w=nnx.Param(1)))) == {"w": 1}


@pytest.mark.filterwarnings("ignore:scatter inputs have incompatible types")
@pytest.mark.parametrize(("first", "expected"), [(False, True), (np.int32(0), 2), (np.float32(0), 2.5), (0, 2.5)])
def test_a_scalar_takes_a_write_in_the_same_way_under_jit(first, expected):
    def write(variable):
        variable[...] = 2.5

    eager, traced = nnx.Variable(first), nnx.Variable(first)
    write(eager)
    nnx.jit(write)(traced)
    assert eager[...] == traced[...] == expected


@pytest.mark.parametrize("text", ["abc", b"abc", np.str_("abc"), np.array("abc")])
def test_update_refuses_text_for_an_array(text):
    variables = {"w": nnx.Param(jnp.array(1.0))}
    with pytest.raises(nnx.StructureError, match=r"w has shape \(\), but the state has (a str|a bytes|text)"):
        nnx.update(variables, {"w": text})
