"""`eval_shape`."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxweave._core.compat import graph_mode
from jaxweave._graph.build import build
from jaxweave._graph.flatten import flatten
from jaxweave._transforms.arguments import Arguments, invoke, wraps
from jaxweave._transforms.boundary import Labelled
from jaxweave._transforms.escapes import Escapes

R = TypeVar("R")


@graph_mode
def eval_shape(f: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """The result of `f`, with a `jax.ShapeDtypeStruct` for each array. Nothing is computed and no argument changes."""
    wraps("eval_shape", f)
    graph = flatten(Arguments(args, kwargs), arguments=True)

    def traced(inputs: Labelled) -> tuple[Any, Labelled]:
        inside = build(graph.graphdef, inputs.values)
        escapes = Escapes("eval_shape", inside)
        result = flatten(invoke(f, inside.root), arguments=True)
        escapes.check_tracers(result.graphdef)
        return result.graphdef, Labelled.everything(result)

    graphdef, shapes = jax.eval_shape(traced, Labelled.everything(graph))
    abstract: R = build(graphdef, shapes.values).root
    return abstract
