import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, Counter, Frozen, Record, assert_close, counted, param


def test_it_decorates_methods_with_or_without_options():
    class Model(Counter):
        @nnx.jit
        def once(self, x):
            """Calls the model."""
            return self(x)

        @nnx.jit(static_argnames="times")
        def often(self, x, times):
            return sum(self(x) for _ in range(times))

    model = Model()
    assert (model.once(x=1.0), model.often(1.0, 2), model.often(1.0, times=3)) == (2, 4, 6)
    assert model.calls[...] == 6
    assert (Model.once.__name__, Model.once.__doc__) == ("once", "Calls the model.")


def test_a_module_that_is_itself_the_function_is_not_frozen():
    model = Counter()
    call = nnx.jit(model)
    assert call(1.0) == 2
    model.w[...] = 5.0
    assert (call(1.0), model.calls[...]) == (5, 2)


def test_arguments_and_results_share_one_table_of_identities():
    function, model = nnx.jit(lambda a, b: (a is b, a, {"w": b.w})), Counter()
    same, first, parts = function(model, b=model)
    assert same
    assert first is model
    assert parts["w"] is model.w
    assert not function(model, b=Counter())[0]


def test_each_call_returns_new_objects():
    def make():
        return Box(w=param(1), seen={"a"})

    make = nnx.jit(make)
    first = make()
    first.seen.add("b")
    assert make().w is not first.w
    assert make().seen == {"a"}


def test_a_returned_config_is_the_callers_own():
    function = nnx.jit(lambda m: Box(tags=m.tags))
    for model in (Box(tags={"a"}), Box(tags={"a"})):
        assert function(model).tags is model.tags


def test_what_changes_may_depend_on_shapes():
    @nnx.jit
    def remember_long_inputs(model, x):
        if len(x) > 1:
            model.last = nnx.Cache(x)

    for size, remembered in ((1, False), (2, True), (1, False)):
        model = Box()
        remember_long_inputs(model, jnp.ones(size))
        assert hasattr(model, "last") == remembered


def test_numbers_are_traced_outside_modules_and_static_inside_unless_marked():
    function, traces = counted(lambda m, options, mode: m.size * m.step * options["rate"] * len(mode))
    assert function(Box(size=2, step=nnx.data(1)), {"rate": 1.0}, "ab") == 4
    assert function(Box(size=2, step=nnx.data(3)), {"rate": 0.5}, "ab") == 6
    assert len(traces) == 1
    assert function(Box(size=4, step=nnx.data(3)), {"rate": 0.5}, "ab") == 12
    assert len(traces) == 2


def test_static_arguments_are_told_apart_by_type():
    function = nnx.jit(lambda x, shape: jnp.asarray(shape[0]), static_argnums=-1)
    assert [function(0, (size,)).dtype.kind for size in (1, 1.0, True, 1)] == ["i", "f", "b", "i"]


def test_a_variable_may_hold_a_container_that_is_edited_in_place():
    model = Box(log=nnx.Intermediate([]))
    append = nnx.jit(lambda m, x: m.log.value.append(x))
    append(model, 1.0)
    append(model, 2.0)
    assert model.log.value == [1.0, 2.0]


def test_a_pytree_that_repacks_its_fields_is_changed_only_if_the_function_changes_it():
    @jax.tree_util.register_pytree_node_class
    class Repacked:
        __slots__ = ("items",)

        def __init__(self, items):
            self.items = items

        def tree_flatten(self):
            return (list(self.items),), None

        @classmethod
        def tree_unflatten(cls, _, children):
            return cls(children[0])

    items = [param(1)]
    model = Box(held=Repacked(items))
    assert nnx.jit(lambda m: m.held.items[0] * 2)(model) == 2
    assert model.held.items is items
    nnx.jit(lambda m: m.held.items.append(param(2)))(model)
    assert [item[...] for item in model.held.items] == [1, 2]


def test_stored_methods_and_closures_use_the_current_weights():
    layer = Counter()
    model = Box(layer=layer, method=layer.__call__, closure=lambda x: layer(x), partial=functools.partial(layer))
    function = nnx.jit(lambda m: m.method(1.0) + m.closure(1.0) + m.partial(1.0))
    assert function(model) == 6
    layer.w[...] = 3.0
    assert (function(model), layer.calls[...]) == (9, 6)


@pytest.mark.filterwarnings("ignore:Some donated buffers were not usable")
def test_donation_frees_the_old_buffers_and_leaves_the_model_whole():
    model = Box(counter=Counter([1.0, 2.0]), bare=jnp.ones(3), pair=(jnp.ones(4),), frozen=Frozen(jnp.ones(5)))
    other, step = Counter(), nnx.jit(lambda m, other: m.counter(other.w), donate_argnames="m")
    for _ in range(2):
        old, kept = jax.tree.leaves(model), other.w.value
        assert_close(step(model, other), [2, 4])
        assert all(array.is_deleted() for array in old)
        assert not any(array.is_deleted() for array in jax.tree.leaves(model))
        assert other.w.value is kept
    assert_close(model.counter.calls, [2, 2])


def test_a_model_and_its_clone_can_be_donated_if_the_arrays_were_copied():
    model, add = Counter(), nnx.jit(lambda a, b: a.w + b.w, donate_argnums=(0, 1))
    assert add(model, nnx.clone(model, arrays=True)) == 4


def test_shardings_apply_variable_by_variable(several_devices):
    mesh = jax.sharding.Mesh(several_devices, "x")
    split, whole = jax.NamedSharding(mesh, jax.P("x")), jax.NamedSharding(mesh, jax.P())
    shardings = nnx.StateSharding({nnx.BatchStat: split, ...: whole})
    assert shardings.shardings == (split, whole)
    step = nnx.jit(lambda m, _, x: m(x), in_shardings=(shardings, split), out_shardings=whole, static_argnums=1)
    model = Counter([1.0, 2.0])
    for _ in range(2):
        y = step(model, "static", np.ones(2))
    assert (y.sharding, model.calls.sharding) == (whole, split)
    assert_close(model.calls, [2, 2])
    made = nnx.jit(
        lambda: Counter([1.0, 2.0]), out_shardings=nnx.StateSharding(nnx.State({"w": split, "calls": whole}))
    )()
    assert (made.w.sharding, made.calls.sharding) == (split, whole)
    assert nnx.jit(lambda m: m, out_shardings=split)(made).calls.sharding == split


def test_a_filter_that_looks_at_shapes_is_asked_at_every_call(several_devices):
    mesh = jax.sharding.Mesh(several_devices, "x")
    split, whole = jax.NamedSharding(mesh, jax.P("x")), jax.NamedSharding(mesh, jax.P())
    shardings = nnx.StateSharding({nnx.Any(lambda _, variable: variable.ndim > 0): split, ...: whole})
    step = nnx.jit(Counter.__call__, in_shardings=(shardings, None))
    for model, expected in ((Counter(1.0), whole), (Counter([1.0, 2.0]), split), (Counter(1.0), whole)):
        step(model, x=1.0)
        assert model.calls.sharding == expected


def test_lowering_changes_nothing_and_the_compiled_function_does():
    model, function = Counter(), nnx.jit(lambda m, n, x, *, k: m(x) * n * k, static_argnums=1, static_argnames="k")
    lowered = function.lower(model, 3, 1.0, k=2)
    assert "multiply" in lowered.as_text()
    assert "mul" in str(function.trace(model, 3, 1.0, k=2).jaxpr)
    assert function.eval_shape(model, 3, jnp.ones(4), k=2).shape == (4,)
    assert model.calls[...] == 0
    compiled = lowered.compile()
    assert compiled(model, 1.0) == compiled(model, 3, 1.0, k=2) == 12
    assert model.calls[...] == 2
    model.extra = param(0)
    with pytest.raises(TypeError, match=r"compiled for other arguments: args\[0\]\.extra exists in only one"):
        compiled(model, 1.0)


def test_an_argument_that_jax_cannot_take_is_named():
    with pytest.raises(TypeError, match=r"args\[0\]\.name holds a str"):
        nnx.jit(lambda m: 0)(Box(name=nnx.Variable("text")))
    with pytest.raises(TypeError, match=r"kwargs\.options holds a object"):
        nnx.jit(lambda options: 0)(options=object())
    with pytest.raises(TypeError, match="the function's own"):
        nnx.jit(lambda x: (_ for _ in ()).throw(TypeError("the function's own")))(1)
    with pytest.raises(ValueError, match="Argument 0 cannot be static: it holds a Counter"):
        nnx.jit(lambda m: 0, static_argnums=0)(Counter())


def test_edits_that_cannot_be_replayed_are_refused():
    @dataclasses.dataclass
    class Config:
        size: int

    with pytest.raises(ValueError, match=r"static Config at args\[0\]\.config was edited in place"):
        nnx.jit(lambda m: setattr(m.config, "size", 2))(Box(config=Config(1)))
    with pytest.raises(ValueError, match=r"Frozen at args\[0\] was edited in place"):
        nnx.jit(lambda frozen: object.__setattr__(frozen, "item", 2))(Frozen(1))
    with pytest.raises(ValueError, match=r"args\[0\] changed its class"):
        nnx.jit(lambda m: setattr(m, "__class__", Counter))(Box())


def test_a_list_that_is_edited_and_then_dropped_is_still_edited():
    items = [1, jnp.ones(1)]
    model = Box(items=items)
    nnx.jit(lambda m, x: vars(m).pop("items").append(x))(model, 2.0)
    assert (vars(model), type(items[0]), items[2]) == ({}, int, 2)


def test_the_static_field_of_a_mutable_pytree_is_replayed():
    record = Record(param(1))
    nnx.jit(lambda r: setattr(r, "label", "y"))(record)
    assert record.label == "y"
