"""`jvp` and `vjp`: the products of a Jacobian with a vector."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxweave._core.compat import either_mode
from jaxweave._core.operators import unwrap
from jaxweave._core.variable import MISSING, raw, unhook
from jaxweave._graph.build import build
from jaxweave._graph.flatten import Graph
from jaxweave._graph.locate import one_value_each
from jaxweave._transforms.arguments import enter, wraps
from jaxweave._transforms.boundary import Labelled
from jaxweave._transforms.grad import of_leaves


@either_mode
def jvp(
    f: Callable[..., Any] | None = None, primals: Any = MISSING, tangents: Any = MISSING, *, has_aux: bool = False
) -> Any:
    """`jax.jvp` for functions of Modules. What the function changes is kept.

    The tangent of a Module is a like Module, or a State of the Variables that move. Without `primals` and `tangents`,
    this gives a function of the two.
    """
    if f is None:
        return functools.partial(jvp, has_aux=has_aux)
    wrap = wraps("jvp", f)
    if primals is MISSING:
        return wrap(lambda primals, tangents: jvp(f, primals, tangents, has_aux=has_aux))
    if not all(isinstance(each, tuple | list) for each in (primals, tangents)) or len(primals) != len(tangents):
        raise TypeError("jvp takes the primals and the tangents as two tuples of one length.")
    graph = enter(tuple(primals), {}, share=False)
    given = one_value_each(graph.layout, {"args": tangents})
    refs = [ref for ref, tangent in given.items() if tangent is not None and _is_inexact(graph, ref)]
    traced, inputs = of_leaves("jvp", f, graph, refs, has_aux)
    moves = Labelled(inputs.labels, [raw(given[ref]) for ref in refs])
    value, tangent, (changes, outputs) = jax.jvp(traced, (inputs,), (moves,), has_aux=True)
    aux = changes.apply(graph, outputs)
    return (value, tangent, aux) if has_aux else (value, tangent)


def _is_inexact(graph: Graph, ref: int) -> bool:
    return any(jnp.issubdtype(jax.typeof(leaf).dtype, jnp.inexact) for leaf in jax.tree.leaves(graph.pool[ref]))


@either_mode
def vjp(
    f: Callable[..., Any] | None = None, *primals: Any, has_aux: bool = False, reduce_axes: Sequence[Any] = ()
) -> Any:
    """`jax.vjp` for functions of Modules. What the function changes is kept.

    The cotangent of a Module is a like Module, with a cotangent in every Variable. Without `primals`, this gives a
    function of them.
    """
    if f is None:
        return functools.partial(vjp, has_aux=has_aux, reduce_axes=reduce_axes)
    wrap = wraps("vjp", f)
    if not primals:
        return wrap(lambda first, *rest: vjp(f, first, *rest, has_aux=has_aux, reduce_axes=reduce_axes))
    graph = enter(primals, {}, share=False)
    traced, inputs = of_leaves("vjp", f, graph, graph.layout.leaves, has_aux)
    value, pull, (changes, outputs) = jax.vjp(traced, inputs, has_aux=True, reduce_axes=reduce_axes)
    aux = changes.apply(graph, outputs)
    pullback = jax.tree_util.Partial(_pull_back, graph.graphdef, pull)  # type: ignore[no-untyped-call]
    return (value, pullback, aux) if has_aux else (value, pullback)


def _pull_back(graphdef: Any, pull: Callable[[Any], Any], cotangent: Any) -> Any:
    (cotangents,) = pull(unwrap(cotangent))
    mirrored = build(graphdef, cotangents.values)
    for ref in mirrored.layout.variables:
        unhook(mirrored.pool[ref])
    return mirrored.root.args
