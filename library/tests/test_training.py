import jax
import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, assert_close, counted, param, sgd


def test_an_optimizer_steps_in_place_and_compiles_once():
    model = Counter()
    optimizer = nnx.Optimizer(model, sgd(0.5), wrt=nnx.Param)
    step, traces = counted(lambda m, opt: opt.update(m, nnx.grad(Counter.__call__)(m, 1.0), scale=2))
    for _ in range(3):
        updates = step(model, optimizer)
    assert (model.w[...], model.calls[...], optimizer.step[...], updates.w, len(traces)) == (-1, 3, 3, -1, 1)


def test_optimizer_state_is_typed_and_shares_the_parameters_metadata():
    model = Box(w=nnx.Param(jnp.ones((), jnp.bfloat16), axes=("a",), on_get_value=lambda _, x: -x))
    optimizer = nnx.Optimizer(model, sgd(1.0), wrt=nnx.Param)
    count, last = optimizer.opt_state
    assert (type(count), type(last.w), last.w.get_metadata()) == (nnx.OptArray, nnx.OptVariable, {"axes": ("a",)})
    optimizer.update(model, {"w": jnp.array(0.25)})
    assert (model.w.raw_value, model.w.dtype, last.w[...]) == (0.75, jnp.bfloat16, 0.25)


def test_only_the_selected_variables_are_trained_in_any_graph():
    models = [Box(head=param(1), body=param(1)), Box(head=param(1))]
    optimizer = nnx.Optimizer(models, sgd(1.0), wrt=nnx.PathContains("head"))
    optimizer.update(models, nnx.grad(lambda ms: ms[0].head + ms[0].body + 2 * ms[1].head)(models))
    assert jax.tree.leaves(models) == [1, 0, -1]
    with pytest.raises(ValueError, match=r"no gradient for \[1\]\.head"):
        optimizer.update(models, {0: {"head": 1.0}})
    with pytest.raises(TypeError, match="needs `wrt`"):
        nnx.Optimizer(models, sgd(1.0))


def test_an_optimizer_agrees_with_optax_on_plain_arrays():
    optax = pytest.importorskip("optax")
    tx = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.masked(optax.adamw(0.1), lambda params: jax.tree.map(lambda p: p.ndim > 0, params)),
    )
    model, plain = Box(w=param([1, 2]), b=param(3)), {"w": jnp.array([1.0, 2.0]), "b": jnp.array(3.0)}
    optimizer, state = nnx.Optimizer(model, tx, wrt=nnx.Param), tx.init(plain)
    step = nnx.jit(lambda m, opt: opt.update(m, nnx.grad(lambda m: (m.w**2).sum() * m.b)(m)))

    @jax.jit
    def plain_step(plain, state):
        updates, state = tx.update(jax.grad(lambda p: (p["w"] ** 2).sum() * p["b"])(plain), state, plain)
        return optax.apply_updates(plain, updates), state

    for _ in range(3):
        step(model, optimizer)
        plain, state = plain_step(plain, state)
    assert_close(nnx.to_pure_dict(nnx.state(model)), plain)


class Training(nnx.TrainState):
    stats: nnx.State


def start():
    graphdef, params, stats = nnx.split(Counter(), nnx.Param, ...)
    return Training.create(graphdef, params=params, tx=sgd(0.5), stats=stats)


def train_step(state, x, average=lambda grads: grads):
    def loss(params):
        y, (_, after) = state.apply(params, "stats")(x)
        return y, after.filter(nnx.BatchStat)

    grads, stats = jax.grad(loss, has_aux=True)(state.params)
    return state.apply_gradients(average(grads), stats=stats)


@pytest.mark.parametrize("jit", [jax.jit, nnx.jit])
def test_a_train_state_is_immutable_and_its_step_is_an_array(jit):
    first, step = start(), jit(train_step)
    last = step(step(first, 1.0), 1.0)
    assert isinstance(first.step, jax.Array)
    assert (last.step, last.params.w[...], last.stats.calls[...]) == (2, 1, 2)
    assert (first.step, first.params.w[...], first.stats.calls[...]) == (0, 2, 0)


def test_a_train_state_is_replicated_trained_and_brought_back(several_devices):
    state = nnx.replicate(start(), several_devices)
    assert (state.step.shape, state.step.devices()) == ((2,), set(several_devices))
    step = jax.pmap(lambda s, x: train_step(s, x, lambda g: jax.lax.pmean(g, "i")), "i", devices=several_devices)
    state = nnx.unreplicate(step(state, jax.device_get(jnp.array([1.0, 3.0]))))
    assert (state.step, state.params.w[...]) == (1, 1)
