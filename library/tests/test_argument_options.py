"""Options that name arguments find the right ones, or say that there are none."""

import jax.numpy as jnp
import pytest

import jaxweave as nnx
from tests.support import assert_close


def repeat(x, n):
    return x * len(range(n))


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (nnx.jit, {"static_argnames": "nn"}, r"static argument refers to 'nn', .* \['x', 'n'\]"),
        (nnx.jit, {"donate_argnames": "y"}, "donated argument refers to 'y'"),
        (nnx.jit, {"static_argnums": 2}, "refers to argument 2, but the function takes 2"),
        (nnx.jit, {"donate_argnums": -3}, "refers to argument -3"),
        (nnx.pmap, {"static_broadcasted_argnums": 7}, "refers to argument 7"),
        (nnx.remat, {"static_argnums": 7}, "refers to argument 7"),
    ],
)
def test_an_argument_that_does_not_exist_is_refused(transform, options, message):
    with pytest.raises(ValueError, match=message):
        transform(repeat, **options)


def test_a_function_with_stars_takes_any_position_and_name():
    function = nnx.jit(lambda *args, **kwargs: repeat(*args) + kwargs["k"], static_argnums=1, static_argnames="k")
    assert function(1.0, 3, k=1) == 4


@pytest.mark.parametrize("transform", [nnx.jit, nnx.remat])
def test_a_negative_position_counts_arguments_passed_by_keyword(transform):
    function = transform(repeat, static_argnums=-1)
    assert function(1.0, 3) == function(1.0, n=3) == 3


def test_grad_counts_from_the_end_in_the_same_way():
    assert nnx.grad(lambda x, y: x * y, argnums=-1)(2.0, y=5.0) == 2


def test_vmap_leaves_an_untouched_default_alone():
    function = nnx.vmap(lambda x, scale=2.0, y=None: x * scale + y, in_axes=1)
    assert_close(function(jnp.ones((1, 2)), y=jnp.array([[1.0, 2.0]])), [[3], [4]])
