"""State, the filters that select from it, and writing it back."""

import copy

import jax
import numpy as np
import pytest

import jaxweave as nnx
from tests.support import Box, Frozen, Record, paths


@pytest.fixture
def model():
    return Box(
        layers=[Box(kernel=nnx.Param(1), mean=nnx.BatchStat(2)), Box(kernel=nnx.Param(3, tag="late"))],
        cache=nnx.Cache(4),
    )


@pytest.mark.parametrize(
    ("filter", "values"),
    [
        (..., [4, 1, 2, 3]),
        (True, [4, 1, 2, 3]),
        (None, []),
        (False, []),
        (nnx.Param, [1, 3]),
        (nnx.OfType(nnx.Cache), [4]),
        ("late", [3]),
        (nnx.WithTag("late"), [3]),
        ([nnx.Cache, "late"], [4, 3]),
        (nnx.Any(nnx.Cache, nnx.BatchStat), [4, 2]),
        (nnx.All(nnx.Param, nnx.PathContains(0)), [1]),
        (nnx.Not((nnx.Param, nnx.Cache)), [2]),
        (nnx.PathContains("kern"), []),
        (nnx.PathContains("kern", exact=False), [1, 3]),
        (lambda path, variable: len(path) > 1 and variable > 1, [2, 3]),
    ],
)
def test_filters(model, filter, values):
    assert jax.tree.leaves(nnx.state(model, filter)) == values


def test_bad_filters_are_refused(model):
    with pytest.raises(ValueError, match="can only be the last filter"):
        nnx.state(model, ..., nnx.Param)
    with pytest.raises(ValueError, match="3 is not a filter"):
        nnx.state(model, 3)


def test_a_state_is_a_nested_mapping_with_attributes(model):
    state = nnx.state(model)
    assert state["layers"][0]["kernel"] is state.layers[0].kernel is model.layers[0].kernel
    state.layers[0].extra = nnx.State({"w": 5})
    del state.layers[1], state["cache"]
    assert state.to_pure_dict() == {"layers": {0: {"kernel": 1, "mean": 2, "extra": {"w": 5}}}}
    assert copy.deepcopy(state).to_pure_dict() == state.to_pure_dict()
    with pytest.raises(AttributeError, match="no key 'cache'"):
        _ = state.cache


def test_a_state_is_a_pytree_with_readable_paths(model):
    class Special(nnx.State[str, int]):
        pass

    state = nnx.from_flat_state(nnx.state(model).flat_state(), cls=Special)
    assert type(jax.tree.map(abs, state)) is Special
    assert jax.tree_util.keystr(jax.tree.leaves_with_path(state)[1][0]) == "['layers'][0]['kernel'].value"


def test_flat_states_round_trip(model):
    state = nnx.state(model)
    flat = nnx.to_flat_state(state)
    assert flat[0] == (("cache",), model.cache)
    assert nnx.from_flat_state(dict(reversed(flat))) == flat.to_nested_state() == state
    assert jax.tree.map(lambda x: -x, flat).leaves == [-4, -1, -2, -3]
    with pytest.raises(ValueError, match=r"a\.b lies below 'a', which is already a leaf"):
        nnx.from_flat_state({("a",): 1, ("a", "b"): 2})


def test_states_split_filter_merge_and_map(model):
    state = nnx.state(model)
    params, rest = state.split(nnx.Param, ...)
    assert params == state.filter(nnx.Param) == state - rest
    assert nnx.State.merge(params, rest) == params | rest == state
    assert nnx.merge_state(state, {"cache": 9}).cache == 9
    assert rest.map(lambda path, variable: len(path)) == {"cache": 1, "layers": {0: {"mean": 3}}}
    with pytest.raises(ValueError, match="Non-exhaustive"):
        nnx.split_state(state, nnx.Param)


def test_a_pure_dict_restores_a_state_without_touching_the_model(model):
    state, saved = nnx.state(model), {"layers": {"1": {"kernel": 9}}}
    assert nnx.restore_int_paths(saved | {"007": 0}) == {"layers": {1: {"kernel": 9}}, "007": 0}
    state.replace_by_pure_dict(saved)
    assert (state.layers[1].kernel.value, state.layers[1].kernel.tag, model.layers[1].kernel.value) == (9, "late", 3)
    with pytest.raises(ValueError, match=r"layers\[5\] is in the dict but not in the state"):
        nnx.replace_by_pure_dict(state, {"cache": 0, "layers": {5: 0}})
    with pytest.raises(ValueError, match="layers is a leaf in the dict"):
        nnx.replace_by_pure_dict(state, {"layers": 0})
    assert state.cache.value == 4


def test_update_keeps_the_variables_and_takes_values_and_metadata(model):
    cache = model.cache
    nnx.update(model, {"cache": nnx.Cache(5, note="new")}, {"layers": {0: {"mean": 6}}})
    assert (model.cache is cache, cache.value, cache.note, model.layers[0].mean.value) == (True, 5, "new", 6)


def test_update_can_swap_a_models_own_variables():
    model = Box(a=nnx.Param(1), b=nnx.Param(2))
    nnx.update(model, {"a": model.b, "b": model.a})
    assert (model.a.value, model.b.value) == (2, 1)


def test_update_reaches_bare_arrays_through_immutable_containers():
    old, new = np.zeros(1), np.ones(1)
    frozen, record = Frozen((old,)), Record(old)
    model = Box(frozen=frozen, record=record)
    nnx.update(model, {"frozen": {"item": {0: new}}, "record": {"item": new}})
    assert model.frozen.item[0] is record.item is new
    assert frozen.item[0] is old
    with pytest.raises(TypeError, match="immutable tuple"):
        nnx.update((old,), {0: new})


def test_update_refuses_a_state_of_another_form():
    model = Box(w=nnx.Param(np.ones(1)), size=1, child=Box())
    with pytest.raises(ValueError, match="but the state has a dict"):
        nnx.update(model, {"w": {"value": np.ones(1)}})
    for key in ("size", "child"):
        with pytest.raises(ValueError, match=f"a int at {key}, where the graph has no Variable"):
            nnx.update(model, {key: 2})


def test_pop_returns_a_state_for_each_filter(model):
    caches, stats = nnx.pop(model, nnx.Cache, nnx.BatchStat)
    assert (paths(caches), paths(stats)) == ([("cache",)], [("layers", 0, "mean")])
    assert nnx.state(model) == nnx.state(model, nnx.Param)


def test_pop_refuses_what_it_cannot_remove_and_then_removes_nothing():
    model = Box(a=nnx.Cache(1), fixed=(nnx.Cache(2),))
    with pytest.raises(ValueError, match="Cannot pop 0 from the tuple at fixed"):
        nnx.pop(model, nnx.Cache)
    with pytest.raises(ValueError, match="at least one filter"):
        nnx.pop(model)
    assert hasattr(model, "a")
