"""Optimizer: the state of an optax-style transformation, as part of a graph."""

from typing import Any, Generic, Protocol, TypeVar

import jax
import jax.numpy as jnp

from jaxweave._core.filters import Filter, to_predicate
from jaxweave._core.levels import check_writable
from jaxweave._core.paths import Path
from jaxweave._core.pytree import Pytree
from jaxweave._core.state import State, map_state, nest
from jaxweave._core.variable import MISSING, Variable, raw
from jaxweave._graph.edit import write_leaves
from jaxweave._graph.flatten import Graph, flatten
from jaxweave._graph.locate import locate
from jaxweave._graph.split import as_pure
from jaxweave.errors import StructureError

M = TypeVar("M")


class GradientTransformation(Protocol):
    """Anything with optax's two functions."""

    @property
    def init(self) -> Any: ...

    @property
    def update(self) -> Any: ...


class OptState(Variable[Any]):
    """Any state of an optimizer."""


class OptArray(OptState):
    """State that belongs to no one parameter, such as Adam's count."""


class OptVariable(OptState):
    """State for one parameter, whose metadata it shares, such as Adam's moments."""


def apply_updates(params: Any, updates: Any) -> Any:
    """Adds `updates` to `params` and keeps their dtypes."""

    def add(param: Any, update: Any) -> Any:
        return param if update is None else jnp.asarray(param + update).astype(jnp.result_type(param))

    return jax.tree.map(add, params, updates)


class Optimizer(Pytree, Generic[M]):
    """Trains the Variables of a model that `wrt` selects. It does not hold the model.

    Attributes: `step`, the number of updates so far; `tx`; and `opt_state`, whose arrays are in OptState Variables.
    """

    def __init__(self, model: M, tx: GradientTransformation, *, wrt: Filter = MISSING) -> None:
        if wrt is MISSING:
            raise TypeError("Optimizer needs `wrt`, the Variables to train. The usual choice is wrt=Param.")
        self.step = OptState(jnp.zeros((), jnp.uint32))
        self.tx = tx
        self.wrt = wrt
        graph = flatten(model)
        params = {path: graph.pool[ref] for ref, path in self._selected(graph).items()}

        def per_parameter(path: Path, value: Any) -> OptVariable:
            metadata = params[path].get_metadata() if isinstance(params.get(path), Variable) else {}
            return OptVariable.from_metadata(value, {k: v for k, v in metadata.items() if not k.startswith("on_")})

        self.opt_state = jax.tree.map(
            lambda part: map_state(per_parameter, part) if isinstance(part, State) else OptArray(part),
            tx.init(nest((path, raw(leaf)) for path, leaf in params.items())),
            is_leaf=lambda part: isinstance(part, State),
        )

    def _selected(self, graph: Graph) -> dict[int, Path]:
        predicate = to_predicate(self.wrt)
        return {ref: path for ref, path in graph.layout.paths.items() if predicate(path, graph.pool[ref])}

    def update(self, model: M, grads: Any, /, **kwargs: Any) -> Any:
        """Takes one step, in place, and returns the updates. Keywords go to `tx.update`."""
        check_writable(self.step, "the optimizer's step")
        graph = flatten(model)
        selected, given = self._selected(graph), dict(locate(graph.layout, grads))
        if missing := [ref for ref in selected if given.get(ref) is None]:
            raise StructureError(
                f"There is no gradient for {graph.layout.describe(missing[0])}. "
                "Give grad the optimizer's filter: argnums=DiffState(0, optimizer.wrt)."
            )
        params = nest((path, raw(graph.pool[ref])) for ref, path in selected.items())
        gradients = nest((path, raw(given[ref])) for ref, path in selected.items())
        treedef: Any
        variables, treedef = jax.tree.flatten(self.opt_state, is_leaf=lambda part: isinstance(part, Variable))
        updates, state = self.tx.update(gradients, as_pure(self.opt_state), params, **as_pure(kwargs))
        values = treedef.flatten_up_to(state)
        write_leaves(graph, dict(locate(graph.layout, apply_updates(params, updates))))
        for variable, value in zip(variables, values, strict=True):
            variable.set_raw_value(value)
        self.step.set_raw_value(self.step.get_raw_value() + 1)
        return updates
