"""Variables that say how they are sharded, on eight simulated devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType

import jaxweave as nnx
from tests.support import Box, Transformation, assert_close, sgd

W = np.arange(32, dtype=np.float32).reshape(4, 8)
AXIS_TYPES = {
    "auto": (AxisType.Auto, AxisType.Auto),
    "explicit": (AxisType.Explicit, AxisType.Explicit),
    "mixed": (AxisType.Auto, AxisType.Explicit),
}
RUNS = pytest.mark.parametrize("run", [lambda f: f, nnx.jit], ids=["eager", "jit"])


def new_mesh(kind):
    try:
        return jax.make_mesh((2, 4), ("a", "b"), AXIS_TYPES[kind], devices=jax.devices("cpu"))
    except RuntimeError:
        pytest.skip("JAX_PLATFORMS leaves out the CPU.")


@pytest.fixture(params=AXIS_TYPES)
def mesh(request):
    with jax.set_mesh(mesh := new_mesh(request.param)):
        yield mesh


def part(variable):
    """The shape of what one device holds."""
    return variable.sharding.shard_shape(variable.shape)


def linear(**options):
    init = nnx.with_partitioning(lambda key, shape, dtype: jnp.asarray(W), ("a", "b"), **options)
    return nnx.Linear(4, 8, kernel_init=init, rngs=nnx.Rngs(0))


@RUNS
def test_every_way_to_ask_shards_the_array(mesh, run):
    model = run(
        lambda: Box(
            names=nnx.Param(W, out_sharding=(None, "b")),
            spec=nnx.Param(jnp.asarray(W), out_sharding=P("a")),
            older_word=nnx.Param(W, sharding=(None, ("a", "b"))),
            whole=nnx.Param(W, out_sharding=jax.NamedSharding(mesh, P("b"))),
            by_layer=nnx.Linear(4, 8, kernel_metadata={"out_sharding": ("b", "a")}, rngs=nnx.Rngs(0)).kernel,
            by_initializer=linear().kernel,
        )
    )()
    assert [part(each) for each in vars(model).values()] == [(4, 2), (2, 8), (4, 1), (1, 8), (1, 4), (2, 2)]
    assert_close(model.names, W)
    assert model.older_word.out_sharding == model.older_word.get_metadata("sharding") == (None, ("a", "b"))


def test_without_a_mesh_or_eager_sharding_the_names_are_only_kept():
    assert part(linear().kernel) == (4, 8)
    assert part(linear(mesh=new_mesh("auto")).kernel) == (2, 2)
    with jax.set_mesh(new_mesh("auto")):
        assert part(linear(eager_sharding=False).kernel) == (4, 8)
        with nnx.use_eager_sharding(False):
            assert part(linear().kernel) == (4, 8)
        unsharded = nnx.use_eager_sharding(False)(linear)
        assert nnx.using_eager_sharding() and part(unsharded().kernel) == (4, 8)
    try:
        nnx.use_eager_sharding(False)
        assert not nnx.using_eager_sharding()
    finally:
        nnx.use_eager_sharding(True)


def test_logical_names_follow_the_rules_of_each_call(mesh):
    create = nnx.jit(lambda: nnx.Param(W, out_sharding=("rows", "columns"), sharding_rules=[("rows", "a")]))
    with nnx.logical_axis_rules([("columns", "b")]):
        assert part(create()) == (2, 2)
    with nnx.logical_axis_rules({"columns": None}):
        assert part(create()) == (2, 8)
    with pytest.raises(ValueError, match=r"the axis 'columns', but the mesh has .*logical_axis_rules"):
        create()
    with nnx.logical_axis_rules({"rows": "b"}), pytest.raises(ValueError, match="maps 'rows' to 'b', but"):
        create()


def test_names_that_do_not_fit_the_array_are_refused(mesh):
    with pytest.raises(ValueError, match=r"names 3 axes, but the array has shape \(4, 8\)"):
        nnx.Param(W, out_sharding=(None, None, "a"))
    with pytest.raises(ValueError, match="4 is no multiple of 8"):
        nnx.Param(W, out_sharding=(("a", "b"),))


@RUNS
def test_the_optimizers_state_is_sharded_like_its_parameter(mesh, run):
    @run
    def create():
        model = Box(layer=linear(), w=nnx.Param(W, out_sharding=(), optimizer_sharding=("b",)))
        return model, nnx.Optimizer(model, sgd(0.1), wrt=nnx.Param)

    model, optimizer = create()
    moments = optimizer.opt_state[1]
    assert (part(moments.layer.kernel), part(moments.w), part(model.w)) == ((2, 2), (1, 8), (4, 8))


def test_state_of_another_shape_does_not_take_the_parameters_names():
    factored = Transformation(lambda params: jax.tree.map(lambda p: p.sum(0), params), None)
    optimizer = nnx.Optimizer(linear(), factored, wrt=nnx.Param)
    assert nnx.get_partition_spec(optimizer.opt_state).kernel[...] == P()


def test_specs_and_shardings_of_a_state():
    mesh, state = new_mesh("auto"), nnx.state(Box(layer=linear(), bare=W, count=nnx.Variable(3)))
    specs = nnx.to_pure_dict(nnx.get_partition_spec(state))
    assert specs == {"bare": P(), "count": None, "layer": {"bias": P(), "kernel": P("a", "b")}}
    shardings = nnx.get_named_sharding(state.layer, mesh)
    assert part(jax.device_put(state.layer, shardings).kernel) == (2, 2)
    assert part(nnx.jit(linear, out_shardings=nnx.StateSharding(shardings))().kernel) == (2, 2)


def test_an_abstract_model_has_its_shardings(mesh):
    _, state = nnx.get_abstract_model(linear, mesh)
    assert (state.kernel.sharding, part(state.bias)) == (jax.NamedSharding(mesh, P("a", "b")), (8,))
    assert part(nnx.eval_shape(linear).kernel) == (2, 2)
    assert part(nnx.as_abstract(nnx.eval_shape(lambda: linear(eager_sharding=False))).kernel) == (2, 2)


@pytest.mark.parametrize("word", ["out_sharding", "sharding"])
def test_a_stack_of_layers_names_its_new_axis(mesh, word):
    create = nnx.vmap(lambda w: nnx.Param(w, **{word: ("a", "b")}), transform_metadata={nnx.PARTITION_NAME: None})
    stack = create(np.stack([W] * 3))
    assert (stack.out_sharding, part(stack)) == ((None, "a", "b"), (3, 2, 2))


@RUNS
def test_batch_norm_on_an_input_that_is_sharded_along_its_features(run):
    alone = nnx.BatchNorm(8, rngs=nnx.Rngs(0))
    expected = np.asarray(alone(W))
    with jax.set_mesh(new_mesh("explicit")):
        layer = nnx.BatchNorm(8, rngs=nnx.Rngs(0))
        y = run(nnx.BatchNorm.__call__)(layer, jax.device_put(W, P("a", "b")))
    assert_close(y, expected)
    assert_close(nnx.state(layer), nnx.state(alone))
    assert part(layer.mean) == (8,)


def test_weights_of_one_shape_keep_their_own_shardings_in_the_optimizer(mesh):
    specs = [P("a", "b"), P("b", "a"), P()]
    model = Box(weights=[nnx.Param(jax.device_put(W, spec)) for spec in specs])
    optimizer = nnx.jit(lambda model: nnx.Optimizer(model, sgd(0.1), wrt=nnx.Param))(model)
    assert list(map(part, optimizer.opt_state[1].weights.values())) == [(2, 2), (1, 4), (4, 8)]


def decoded(x):
    layer = nnx.MultiHeadAttention(1, 8, decode=True, rngs=nnx.Rngs(0))
    layer.init_cache(x.shape)
    return layer(x)


@pytest.mark.parametrize("run", [decoded, lambda x: nnx.RNN(nnx.SimpleCell(8, 8, rngs=nnx.Rngs(0)))(x)])
def test_a_cache_and_a_carry_take_a_batch_that_is_sharded_explicitly(run):
    x, run = W.reshape(2, 2, 8) / 32, jax.jit(run)
    expected = np.asarray(run(x))
    with jax.set_mesh(new_mesh("explicit")):
        assert_close(run(jax.device_put(x, P("a"))), expected)
