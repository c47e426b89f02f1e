"""What `jit` and `pmap` share: they compile once, so the work around each call is what there is to save."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from jaxweave._core.holdings import is_reference
from jaxweave._core.levels import HOME, current_level
from jaxweave._core.statics import Static
from jaxweave._core.wrapper import Wrapper
from jaxweave._graph.flatten import Graph
from jaxweave._graph.graphdef import GraphDef
from jaxweave._graph.kinds import OBJECT, VARIABLE
from jaxweave._graph.layout import Layout
from jaxweave._graph.match import Pattern
from jaxweave._transforms.arguments import (
    Arguments,
    check_selection,
    enter,
    given_count,
    hide,
    hide_at,
    positional,
    wrapped_modules,
    wraps,
)
from jaxweave._transforms.boundary import Boundary, Grouping, Receipt
from jaxweave._transforms.scope import Scope
from jaxweave._transforms.specs import depends_on_values
from jaxweave._transforms.writable import check_not_captured

# Enough for a model that alternates between a few modes. Beyond it a call is flattened, which is slower but as right.
_REMEMBERED = 4
_SELF = "(the function)"


@dataclasses.dataclass(frozen=True)
class Selection:
    """Some of a function's arguments, by position and by name."""

    numbers: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.numbers or self.names)

    def refs(self, layout: Layout) -> list[int]:
        args, kwargs = (layout.children[ref] for ref in layout.nodes[0].children)
        by_number = [args.get(number + len(args) if number < 0 else number) for number in self.numbers]
        return [ref for ref in (*by_number, *map(kwargs.get, self.names)) if ref is not None]


class Plan:
    """The static argument of the JAX function: how to rebuild the arguments from groups of arrays."""

    __slots__ = ("graphdef", "grouping", "prefix", "resend")

    def __init__(self, graphdef: GraphDef[Any], grouping: Grouping, prefix: Arguments, resend: list[int]) -> None:
        self.graphdef, self.grouping, self.prefix, self.resend = graphdef, grouping, prefix, resend

    def __hash__(self) -> int:
        return id(self.graphdef.signature)

    def __eq__(self, other: Any) -> bool:
        if type(other) is not Plan or other.graphdef.signature is not self.graphdef.signature:
            return False
        return other.grouping is self.grouping or other.grouping.homes == self.grouping.homes


class Prepared(NamedTuple):
    graph: Callable[[], Graph]
    values: Sequence[Any]
    plan: Plan
    kept: tuple[Sequence[Any], ...]
    donated: tuple[Sequence[Any], ...]


class Staged(Wrapper):
    """A function that JAX compiles as `(plan, kept groups, donated groups) -> (receipt, groups)`."""

    def __init__(
        self,
        fun: Callable[..., Any],
        boundary: Boundary,
        transform: Callable[[Callable[..., Any], tuple[Any, ...]], Any],
        static: Selection,
        donated: Selection,
    ) -> None:
        wraps(boundary.name, fun)(self)
        check_selection(f"{boundary.name}: a static argument", fun, static.numbers, static.names)
        check_selection(f"{boundary.name}: a donated argument", fun, donated.numbers, donated.names)
        self._boundary, self._static, self._donated = boundary, static, donated
        self._from_the_end = any(number < 0 for number in (*static.numbers, *donated.numbers))
        self._specs = specs = boundary.specs()
        self._share = share = boundary.optional and specs == (None,) and not donated
        self._replan = depends_on_values(boundary.inputs)
        self._is_module = bool(wrapped_modules(fun))
        self._rewrites = bool(static) or self._is_module
        # Replaced as a whole and never edited, so threads need no lock.
        self._recent: tuple[tuple[Pattern, Plan], ...] = ()
        self._body = body = _call_module if self._is_module else fun

        def traced(plan: Plan, kept: Any, donated: Any) -> tuple[Receipt, Any]:
            scope = Scope(boundary.name, plan.graphdef, plan.grouping.collect((*kept, *donated)), share=share)
            outcome = scope.close(scope.run(body), resend=plan.resend)
            leaves = plan.graphdef.layout.leaves
            before = {ref: specs[home % len(specs)] for ref, home in zip(leaves, plan.grouping.homes, strict=True)}
            after = boundary.after(outcome, plan.prefix, before)
            if boundary.optional:
                after = dict.fromkeys(outcome.graph.layout.leaves) | after
            return boundary.send_back(outcome, after, reused=True)

        traced.__name__ = traced.__qualname__ = getattr(fun, "__name__", type(fun).__name__)
        self._compiled = transform(traced, specs)
        if self._is_module:  # Then nothing of the function is compiled in, and it can be exchanged.
            del vars(self)["__wrapped__"]
            self._blank = copy.copy(self)
        self._take(fun)

    def _take(self, fun: Callable[..., Any]) -> None:
        super()._take(fun)
        # Beside the Modules that it wraps, a function is rebuilt around their copies as a stored one is.
        self._passed = fun if is_reference(fun) else (functools.partial(operator.call, fun), *wrapped_modules(fun))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        graph, _, plan, kept, donated = call = self._prepare(args, kwargs)
        if plan.resend and current_level() is not HOME:  # Afterwards would be too late for what is donated.
            check_not_captured(graph(), plan.resend)
        try:
            receipt, groups = self._compiled(plan, kept, donated)
        except TypeError:
            self._check_values(call)
            raise
        except (ValueError, jax.errors.JaxRuntimeError) as error:
            if "donat" in str(error):
                self._check_donation(call)
            raise
        if receipt.changes.only_returns_array:
            return receipt.grouping.collect(groups)[0]
        return receipt.redeem(graph(), groups)

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
        """Runs at every call, so it makes its named tuples without their `__new__`, which is Python."""
        if kwargs or self._rewrites:
            args, kwargs = self._rewritten(args, kwargs)
        root, recent = tuple.__new__(Arguments, (args, kwargs)), self._recent
        for entry in recent:
            pattern, plan = entry
            if found := pattern.match(root):
                graphdef, values, graph = found
                if entry is not recent[0]:
                    self._recent = (entry, *(other for other in recent if other is not entry))
                if self._replan:
                    plan = self._plan(graph())
                elif graphdef is not plan.graphdef:
                    plan = Plan(graphdef, plan.grouping, plan.prefix, plan.resend)
                break
        else:
            graph, values, plan = self._learn(args, kwargs)
        if self._share:  # Then there is one group, and it is kept.
            return tuple.__new__(Prepared, (graph, values, plan, (values,), ([],)))
        groups, count = plan.grouping.deal(values), len(self._specs)
        return tuple.__new__(Prepared, (graph, values, plan, groups[:count], groups[count:]))

    def _rewritten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments in their positions, with the static ones hidden and a Module that is the function added."""
        if kwargs and not self._static:
            args, kwargs = self._boundary.positional(self.fun, args, kwargs)
        if kwargs and self._from_the_end:
            args, kwargs = positional(self.fun, args, kwargs, given_count(self.fun, kwargs))
        if self._static:
            args = hide_at(args, self._static.numbers)
            kwargs = {key: hide(arg, key) if key in self._static.names else arg for key, arg in kwargs.items()}
        if self._is_module:
            kwargs = {**kwargs, _SELF: self._passed}
        return args, kwargs

    def _learn(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Callable[[], Graph], list[Any], Plan]:
        graph = enter(args, kwargs, share=self._share)
        plan = self._plan(graph)
        others = [entry for entry in self._recent if entry[1].graphdef != graph.graphdef]
        self._recent = ((Pattern(graph.graphdef), plan), *others[: _REMEMBERED - 1])
        return lambda: graph, graph.values(), plan

    def _plan(self, graph: Graph) -> Plan:
        layout, args = graph.layout, graph.root.args
        prefix = self._prefix(args)
        if self._is_module:
            prefix = prefix._replace(kwargs=dict.fromkeys(graph.root.kwargs, prefix.kwargs) | {_SELF: None})
        before = self._boundary.before(graph, prefix)
        below = {ref for start in self._donated.refs(layout) for _, ref in layout.walk(start)}
        homes = [self._specs.index(spec) + (ref in below) * len(self._specs) for ref, spec in before.items()]
        # A donated buffer is deleted, so a Variable or Module that held it needs a new one even if nothing changed.
        owned, pending = set(), [ref for ref in below if ref >= 0 and layout.nodes[ref].kind in (OBJECT, VARIABLE)]
        while pending:
            if (ref := pending.pop()) >= 0 and ref not in owned:
                owned.add(ref)
                pending += layout.nodes[ref].children
        resend = [ref for ref in layout.leaves if ref in owned and ref in below]
        return Plan(graph.graphdef, Grouping(homes, 2 * len(self._specs)), prefix, resend)

    def _prefix(self, args: tuple[Any, ...]) -> Arguments:
        """As in JAX, shardings skip the static arguments, and axes do not."""
        if not self._boundary.optional:
            return self._boundary.prefix(len(args))
        prefix = self._boundary.prefix(sum(type(arg) is not Static for arg in args))
        specs = iter(prefix.args)
        return prefix._replace(args=tuple(None if type(arg) is Static else next(specs) for arg in args))

    def _check_donation(self, call: Prepared) -> None:
        """XLA refuses to run if a donated buffer is passed twice, but cannot say whose it is."""
        layout = call.plan.graphdef.layout
        donated = {id(leaf) for leaf in jax.tree.leaves(call.donated) if isinstance(leaf, jax.Array)}
        holders: dict[int, int] = {}
        for ref, value in zip(layout.leaves, call.values, strict=True):
            for leaf in jax.tree.leaves(value):
                if id(leaf) in donated and (first := holders.setdefault(id(leaf), ref)) != ref:
                    raise ValueError(
                        f"{self._boundary.name}: {layout.describe(first)} and {layout.describe(ref)} hold the same "
                        "array, so it cannot be donated. A clone shares the arrays of its source: use "
                        "clone(model, arrays=True), or jnp.copy for one array."
                    ) from None

    def _check_values(self, call: Prepared) -> None:
        """JAX knows an argument only by its place in a group, so one that it cannot take is named here."""
        layout = call.plan.graphdef.layout
        for ref, value in zip(layout.leaves, call.values, strict=True):
            for leaf in jax.tree.leaves(value):
                try:
                    jax.typeof(leaf)
                except TypeError:
                    raise TypeError(
                        f"{self._boundary.name}: {layout.describe(ref)} holds a {type(leaf).__name__}, "
                        "which is not a valid JAX type. Make it a static argument, or an attribute of a Module."
                    ) from None


def _call_module(*args: Any, **kwargs: Any) -> Any:
    """A Module that is itself the function is passed like an argument, so that its state is not frozen."""
    passed = kwargs.pop(_SELF)
    return (passed[0] if type(passed) is tuple else passed)(*args, **kwargs)
