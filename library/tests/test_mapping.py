"""vmap, pmap and shard_map."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, assert_close, param

XS = np.array([1.0, 3.0], np.float32)


def remember(model, x):
    model.w[...] = x


def test_vmap_makes_and_calls_an_ensemble():
    make = nnx.vmap(lambda key: nnx.Linear(2, 3, rngs=nnx.Rngs(key)), out_axes=1)
    keys = jax.random.split(jax.random.key(0), 4)
    ensemble, x = make(keys), jnp.ones(2)
    assert ensemble.kernel.shape == (2, 4, 3)
    ys = nnx.vmap(in_axes=(1, None))(lambda m, x: m(x))(ensemble, x=x)
    assert_close(ys[2], nnx.Linear(2, 3, rngs=nnx.Rngs(keys[2]))(x))


@pytest.mark.parametrize(
    "axes",
    [
        nnx.StateAxes({nnx.Param: 0, ...: None}),
        nnx.StateAxes([(nnx.PathContains("w"), 0), (nnx.BatchStat, None)]),
        nnx.StateAxes(nnx.State({"w": 0, "calls": None})),
        {"w": 0, "calls": None},
    ],
    ids=repr,
)
def test_each_variable_may_have_its_own_axis(axes):
    model = Counter()
    model.w.value = XS
    assert_close(nnx.vmap(Counter.__call__, in_axes=(axes, None))(model, 2.0), [2, 6])
    assert_close(model.calls, 1)


def test_axes_may_be_nested_and_keywords_are_mapped():
    function = nnx.vmap(lambda pair, *, z: (pair[0] + pair[1]["n"] + z, pair[1]), in_axes=([0, None],), out_axes=(0, 0))
    total, broadcast = function((XS, {"n": 1.0}), z=XS)
    assert_close(total, [3, 7])
    assert_close(broadcast["n"], [1, 1])


def test_an_argument_passed_by_keyword_has_the_axis_of_its_position():
    assert_close(nnx.scan(lambda a, b, c=1: a * b * c, in_axes=1, out_axes=0)(XS[None], b=XS[None]), [[1], [9]])


def test_a_variable_made_under_vmap_takes_its_modules_axis():
    model = Box(w=param(np.ones((3, 2))))
    nnx.vmap(lambda m: m.sow(nnx.Intermediate, "seen", m.w[...]), in_axes=1)(model)
    assert model.seen[0].shape == (3, 2)


def test_a_batched_write_to_a_broadcast_variable_is_refused():
    model = Counter()
    with pytest.raises(ValueError, match=r"(?s)args\[0\]\.w.*Give it an axis"):
        nnx.vmap(remember, in_axes=(None, 0))(model, XS)
    assert model.w[...] == 2


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"in_axes": (0, None)}, r"inconsistent aliasing\. args\[0\]\.calls is reached as both 0 and None"),
        ({"in_axes": 1}, r"args\[0\]\.calls has shape \(2,\), so no axis 1"),
        ({"out_axes": 1}, "inconsistent aliasing"),
        ({"in_axes": (0,)}, "in_axes has 1 entries, but the call has 2"),
        ({"in_axes": nnx.StateAxes({nnx.Param: 0})}, "StateAxes has no entry for the BatchStat at calls"),
        ({"in_axes": ({"w": 0}, {"w": 0})}, r"in_axes says nothing about args\[0\]\.calls"),
        ({"in_axes": ((0, 0), 0)}, r"in_axes does not fit args\[0\]"),
    ],
)
def test_axes_that_do_not_fit_are_refused(axes, message):
    model = Counter(XS)
    with pytest.raises(ValueError, match=message):
        nnx.vmap(lambda a, b: a, **axes)(model, model)


def test_a_container_of_arrays_may_be_passed_under_two_axes_but_not_then_edited():
    batch = {"x": XS}
    assert_close(nnx.vmap(lambda a, b: a["x"] * b["x"].sum(), in_axes=(0, None))(batch, batch), [4, 12])
    with pytest.raises(ValueError, match=r"dict at args\[0\] was passed twice and edited"):
        nnx.vmap(lambda a, b: a.update(x=b["x"]))(batch, batch)


def test_transform_metadata_names_the_mapped_axis():
    events = []
    hooks = {"on_add_axis": lambda _, *axis: events.append(axis), "on_remove_axis": lambda *_: events.append("removed")}
    named = {nnx.PARTITION_NAME: "layer"}
    model = nnx.vmap(lambda x: Box(w=param([x], out_sharding=("in",), **hooks)), transform_metadata=named)(XS)
    assert (model.w.out_sharding, events) == (("layer", "in"), [(0, "layer")])
    inner = nnx.scan(lambda m: m.w.out_sharding, in_axes=0, out_axes=0, transform_metadata=named)(model)
    assert (inner, model.w.out_sharding, events[1:]) == (("in",), ("layer", "in"), ["removed", (0, "layer")])
    with pytest.raises(ValueError, match="expects 'layer' at position 1"):
        nnx.vmap(lambda m: 0, in_axes=-1, transform_metadata=named)(model)


def test_pmap_averages_gradients_and_compiles_once(several_devices):
    traces = []

    @nnx.pmap(axis_name="batch", in_axes=(None, 0, None), static_broadcasted_argnums=2, devices=several_devices)
    def step(model, x, rate):
        traces.append(rate)
        loss, grads = nnx.value_and_grad(Counter.__call__)(model, x)
        model.w[...] -= rate * jax.lax.pmean(grads.w[...], "batch")
        return loss

    model = Counter(4.0)
    assert_close(step(model, XS, 0.5), [4, 12])
    assert_close(step(model, XS, 0.5), [3, 9])
    count = len(traces)
    assert_close(step(model, XS, 0.5), [2, 6])
    assert (model.w[...], model.calls[...], len(traces)) == (1, 3, count)


def test_pmap_refuses_replicas_that_disagree(several_devices):
    model = Counter()
    with pytest.raises(ValueError, match=r"args\[0\]\.w has no axis, but was given a different value on each device"):
        nnx.pmap(remember, in_axes=(None, 0), devices=several_devices)(model, XS)
    assert model.w[...] == 2


def test_pmap_donates_and_takes_a_module_as_the_function(devices):
    xs = jnp.ones(len(devices))
    model = nnx.replicate(Counter())
    for _ in range(2):
        assert_close(nnx.pmap(Counter.__call__, donate_argnums=0)(model, xs), 2 * xs)
    single = Counter()
    assert_close(nnx.pmap(single)(xs), 2 * xs)
    assert (nnx.unreplicate(model).calls[...], single.calls[...]) == (2, 1)


def test_shard_map_gives_each_device_its_part(several_devices):
    mesh, model = jax.sharding.Mesh(several_devices, "x"), Box(w=param([1, 2]), total=nnx.BatchStat(0.0))
    specs = nnx.StateSharding({nnx.Param: jax.P("x"), ...: jax.P()})

    @nnx.shard_map(mesh=mesh, in_specs=(specs, jax.P("x"), None), out_specs=jax.P("x"))
    def step(model, x, times):
        assert model.w.shape == (1,)
        model.w[...] *= x
        model.total.value += jax.lax.psum(x.sum(), "x")
        return jnp.tile(x, times)

    assert_close(step(model, XS, 2), [1, 1, 3, 3])
    assert_close(model.w, [1, 6])
    assert_close(model.total, 4)
    with pytest.raises(ValueError, match=r"args\[0\]\.w"):
        nnx.shard_map(remember, mesh=mesh, in_specs=(jax.P(), jax.P("x")), out_specs=jax.P())(Box(w=param([0])), XS)
