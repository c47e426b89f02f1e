"""Cases in which flax.nnx 0.12.8 gives a wrong answer or an obscure error, each with the right answer."""

import dataclasses
import sys

import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, assert_close, counted, param, paths


def test_merge_matches_by_name_and_not_by_position():
    graphdef = nnx.graphdef(Box(a=param(1), b=param(2)))
    with pytest.raises(ValueError, match="has c, but the graph does not"):
        nnx.merge(graphdef, nnx.state(Box(b=param(1), c=param(2))))


def test_merge_puts_layers_with_string_indices_in_their_places():
    graphdef = nnx.graphdef(nnx.List(nnx.Param(0) for _ in range(12)))
    restored = nnx.merge(graphdef, dict(sorted((str(index), index) for index in range(12))))
    assert [layer.value for layer in restored] == list(range(12))


def test_a_write_to_broadcast_state_in_scan_is_kept():
    model = Counter()
    nnx.scan(Counter.__call__, in_axes=(None, 0), out_axes=0)(model, jnp.ones(5))
    assert model.calls[...] == 5


def test_a_broadcast_dropout_draws_a_new_mask_at_each_step():
    scanned, eager, xs = nnx.Dropout(0.5, rngs=nnx.Rngs(0)), nnx.Dropout(0.5, rngs=nnx.Rngs(0)), jnp.ones((3, 32))
    ys = nnx.scan(lambda layer, x: layer(x), in_axes=(None, 0), out_axes=0)(scanned, xs)
    assert_close(ys, jnp.stack([eager(x) for x in xs]))
    assert (ys[0] != ys[1]).any()


def test_a_write_in_the_condition_of_a_while_loop_is_refused():
    model = Counter()
    with pytest.raises(ValueError, match=r"condition changes args\[0\]\.calls.*Move the write into the body"):
        nnx.while_loop(lambda m: m(1.0) < 0, lambda m: m, model)
    assert model.calls[...] == 0


def test_statics_that_are_equal_but_not_the_same_are_traced_apart():
    function, traces = counted(lambda m: jnp.asarray(m.scale))
    for scale in (1, 1.0, True, 0.0, -0.0):
        model = Box(scale=scale)
        result = function(model)
        assert (result.dtype, repr(result.item())) == (jnp.asarray(scale).dtype, repr(scale))
        assert model.scale is scale
    assert len(traces) == 5


def test_a_static_list_or_dataclass_edited_in_place_is_seen():
    @dataclasses.dataclass
    class Config:
        scale: int

    model = Box(sizes=[1], config=Config(10))
    function = nnx.jit(lambda m: sum(m.sizes) * m.config.scale)
    assert function(model) == function(model) == 10
    model.sizes.append(2)
    assert function(model) == 30
    model.config.scale = 100
    assert function(model) == 300


def test_a_param_appended_to_an_empty_list_is_in_the_state():
    model = Box(layers=[])
    model.layers.append(param(1))
    assert paths(nnx.state(model)) == [("layers", 0)]
    assert len(jax.tree.leaves(model)) == 1


def test_a_list_keeps_its_identity_through_jit():
    model = Box(layers=[param(1)])
    alias = model.layers
    nnx.jit(lambda m: m.layers[0] * 2)(model)
    nnx.jit(lambda m: m.layers.append(param(2)))(model)
    assert model.layers is alias
    assert [layer[...] for layer in alias] == [1, 2]


def test_one_list_under_two_names_is_one_list_in_a_clone():
    shared = [param(1)]
    copy = nnx.clone(Box(a=shared, b=shared))
    assert copy.a is copy.b is not shared


@pytest.mark.parametrize("mapping", [dict, nnx.Dict])
def test_a_dict_keeps_its_order_in_and_after_jit(mapping):
    model = Box(heads=mapping(z=param(1), a=param(2)))

    @nnx.jit
    def extend(m):
        m.heads["m"] = param(3)
        return jnp.stack([head[...] for head in m.heads.values()])

    assert_close(extend(model), [1, 2, 3])
    assert list(model.heads) == ["z", "a", "m"]


def test_int_and_str_keys_mix():
    model = Box(table={"a": param(1), 10: param(2), 2: param(3)})
    assert paths(nnx.state(model)) == [("table", 2), ("table", 10), ("table", "a")]
    assert jax.tree.leaves(nnx.grad(lambda m: m.table[10] * 5)(model)) == [0, 5, 0]


def test_a_list_may_contain_itself():
    loop = [param(3)]
    loop.append(loop)
    copy = nnx.clone(loop)
    assert copy[1] is copy
    assert nnx.jit(lambda items: items[1][1][0] * 2)(loop) == 6
    assert nnx.grad(lambda m: m.loop[1][0] * 2)(Box(loop=loop)).loop[0][...] == 2


def test_depth_is_unlimited():
    model = leaf = Counter()
    for _ in range(3 * sys.getrecursionlimit()):
        model = Box(inner=model)

    def call(model):
        while isinstance(model, Box):
            model = model.inner
        return model(3.0)

    assert nnx.graphdef(nnx.merge(*nnx.split(model))) == nnx.graphdef(nnx.clone(model))
    step = nnx.jit(lambda m: nnx.update(m, nnx.grad(call)(m)))
    step(model)
    step(model)
    model.eval()
    assert (leaf.w[...], leaf.calls[...]) == (3, 2)
    assert len(nnx.to_flat_state(nnx.pop(model, nnx.BatchStat))) == 1
    assert "..." in repr(model)


def test_pop_removes_every_alias_even_from_lists():
    shared = nnx.Intermediate(1)
    model = Box(a=shared, b=shared, items=[shared, "kept", nnx.Intermediate(2)], more=nnx.List([shared, shared, 5]))
    assert paths(nnx.pop(model, nnx.Intermediate)) == [("a",), ("items", 2)]
    assert (list(vars(model)), model.items, model.more) == (["items", "more"], ["kept"], [5])


def test_update_refuses_unknown_keys_and_other_shapes_and_then_changes_nothing():
    model = Box(bias=param(0), kernel=param([1, 1]))
    with pytest.raises(ValueError, match=r"has kernal, but the graph does not\. Did you mean 'kernel'"):
        nnx.update(model, {"bias": 5.0, "kernal": jnp.zeros(2)})
    with pytest.raises(ValueError, match=r"kernel has shape \(2,\), but the state has shape \(3,\)"):
        nnx.update(model, {"bias": 5.0, "kernel": jnp.zeros(3)})
    assert model.bias[...] == 0


def test_a_function_that_only_reads_leaves_the_values_untouched():
    array = jnp.ones(2)
    model = Box(w=nnx.Param(array), rate=nnx.Variable(0.5), bare=array)
    nnx.jit(lambda m: m.w * m.rate * m.bare)(model)
    assert model.w.value is array is model.bare
    assert type(model.rate.value) is float
