"""Replays what a function did to a copy of its arguments on the caller's own objects."""

import collections
from collections.abc import Sequence
from typing import Any

import jax

from jaxweave._core.copying import copy_statics
from jaxweave._core.variable import MISSING, raw, store_metadata, store_value
from jaxweave._graph.build import assemble, put_leaves
from jaxweave._graph.flatten import Graph
from jaxweave._graph.kinds import VARIABLE, Branch
from jaxweave._transforms.scope import Outcome
from jaxweave._transforms.writable import check_not_captured, check_unshared


@jax.tree_util.register_static
class Changes:
    """A recipe, made once while tracing, whose cost is in proportion to what changed.

    It holds no array and no object of the model. As a pytree with no leaves it can ride in a function's output, which
    is where it belongs: what a function changes may depend on the shapes it is given.
    """

    def __init__(self, outcome: Outcome, results: Sequence[int] | None = None, *, reused: bool = False) -> None:
        """`results` are the refs to hand back, by default the function's result. A `reused` recipe is cached."""
        graphdef, origins = outcome.graph.graphdef, outcome.origins
        self._layout = layout = graphdef.layout
        self._results = [outcome.part("result")] if results is None else results
        needed = set(outcome.edited)
        pending = [*self._results, *(ref for edited in outcome.edited for ref in layout.nodes[edited].uses())]
        while pending:
            if (ref := pending.pop()) not in needed:
                needed.add(ref)
                pending += () if ref < 0 or ref in origins else layout.nodes[ref].uses()
        new = needed - origins.keys()
        written = sorted(outcome.written)
        self._made = [ref for ref in layout.leaves if ref in new]
        self.leaves = [*written, *self._made]  # The refs whose values must come out of the transform, in this order.
        self._written = [origins[ref] for ref in written]
        self._kept = [(ref, origins[ref]) for ref in needed if ref in origins]
        self._relabelled = [ref for ref in outcome.edited if layout.nodes[ref].kind is VARIABLE]
        self._changed = [origins[ref] for ref in (*written, *outcome.edited)]
        self._mutated = {position: origins[ref] for position, ref in enumerate(written) if ref in outcome.mutated}
        self._refilled = [origins[ref] for ref in outcome.edited if isinstance(layout.nodes[ref].kind, Branch)]
        self._assembled = [ref for ref in layout.order if ref in new or ref in outcome.edited]
        self._statics = {ref: graphdef.statics[~ref] for ref in new if ref < 0}
        # Each call must get a set or a config of its own, as it would from running the function.
        self._copied = [~k for k in graphdef.volatile if reused and ~k in new]
        self._statics |= self._copies()
        # The usual step only writes Variables and returns one array or None, which takes no pool.
        self._returns_array = self._made == self._results[:1] and layout.nodes[self._made[0]].kind is not VARIABLE
        returns_none = self._results[0] in self._statics and self._statics[self._results[0]] is None
        self._is_simple = (self._returns_array or returns_none) and not (outcome.edited or self._mutated)
        self.only_returns_array = self._returns_array and not self._changed

    def values(self, outcome: Outcome) -> list[Any]:
        """What `apply` needs, taken from the inside."""
        return [raw(outcome.graph.pool[ref]) for ref in self.leaves]

    def apply(self, caller: Graph, values: Sequence[Any]) -> Any:
        """Updates the caller's objects and returns the function's result."""
        if not self._is_simple:
            return self.apply_all(caller, values)[0]
        if self._written:
            check_not_captured(caller, self._changed)
            self._write(caller, values)
        return values[-1] if self._returns_array else None

    def _write(self, caller: Graph, values: Sequence[Any]) -> None:
        collections.deque(map(store_value, map(caller.pool.__getitem__, self._written), values), maxlen=0)

    def apply_all(self, caller: Graph, values: Sequence[Any]) -> list[Any]:
        pool: Any = _SparsePool(self._statics)
        for ref, origin in self._kept:
            pool[ref] = caller.pool[origin]
        if self._changed:
            check_not_captured(caller, self._changed)
        if self._refilled or self._mutated:
            check_unshared(caller, self._refilled, self._mutated.values())
            values = list(values)
            for position, origin in self._mutated.items():
                values[position] = _edited(raw(caller.pool[origin]), values[position])
        if self._written:
            self._write(caller, values)
        if self._copied:
            pool.update(self._copies())
        for ref in self._relabelled:
            aux = self._layout.nodes[ref].aux
            store_metadata(pool[ref], () if aux is None else pool[aux])
        if self._made:
            put_leaves(self._layout, pool, zip(self._made, values[len(self._written) :], strict=True))
        if self._assembled:
            assemble(self._layout, pool, self._assembled)
        return [pool[ref] for ref in self._results]

    def _copies(self) -> dict[int, Any]:
        return dict(zip(self._copied, copy_statics([self._statics[ref] for ref in self._copied]), strict=True))


def _edited(old: Any, new: Any) -> Any:
    """Repeats an edit in place on the caller's dict or list, so that an enclosing transform knows it for one."""
    if isinstance(old, dict):
        old.clear()
        old.update(new)
    elif isinstance(old, list):
        old[:] = new
    else:
        return new
    return old


class _SparsePool(dict[int, Any]):
    def __missing__(self, ref: int) -> Any:
        return MISSING
