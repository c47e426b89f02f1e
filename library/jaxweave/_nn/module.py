"""Module: the base class of layers and models."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from jaxweave._core.compat import graph_mode
from jaxweave._core.filters import Filter, to_predicate
from jaxweave._core.paths import Key, Path
from jaxweave._core.pytree import Pytree
from jaxweave._core.variable import Param, Variable
from jaxweave._graph.iterate import iter_children, post_order
from jaxweave._graph.split import clone

A = TypeVar("A")


class Module(Pytree):
    """A plain, mutable Python object that holds Variables, other Modules and static configuration."""

    def sow(
        self,
        variable_type: type[Variable[Any]],
        name: str,
        value: Any,
        reduce_fn: Callable[[Any, Any], Any] = lambda values, value: (*values, value),
        init_fn: Callable[[], Any] = tuple,
    ) -> bool:
        """Records `value` in the Variable `name`, by default at the end of a tuple. Collect it with `pop`."""
        if not hasattr(self, name):
            setattr(self, name, variable_type(reduce_fn(init_fn(), value)))
            return True
        variable = getattr(self, name)
        if type(variable) is not variable_type:
            raise ValueError(
                f"Cannot sow into {type(self).__name__}.{name}: it is a {type(variable).__name__}, "
                f"not a {variable_type.__name__}. Use another name."
            )
        variable.set_raw_value(reduce_fn(variable.get_raw_value(), value))
        return True

    def iter_modules(self) -> Iterator[tuple[Path, "Module"]]:
        return iter_modules(self)

    def iter_children(self) -> Iterator[tuple[Key, "Module"]]:
        return ((key, child) for key, child in iter_children(self) if isinstance(child, Module))

    def set_attributes(self, *filters: Filter, raise_if_not_found: bool = True, **attributes: Any) -> None:
        """Sets each attribute on every Module that has it, among this one and those below that match a filter."""
        modules = _matching(self, filters or ...)
        writes = [(module, name) for module in modules for name in attributes if _takes(module, name, attributes[name])]
        if raise_if_not_found and (unused := attributes.keys() - {name for _, name in writes}):
            raise ValueError(f"No selected Module has the attributes {sorted(unused)}.")
        for module, name in writes:
            setattr(module, name, attributes[name])

    def train(self, **attributes: Any) -> None:
        """Turns on dropout and batch statistics, here and below."""
        mode = {"deterministic": False, "use_running_average": False} | attributes
        self.set_attributes(raise_if_not_found=False, **mode)

    def eval(self, **attributes: Any) -> None:
        """Turns off dropout and uses running statistics, here and below."""
        mode = {"deterministic": True, "use_running_average": True} | attributes
        self.set_attributes(raise_if_not_found=False, **mode)


def configure(layer: Module, **options: Any) -> None:
    """Sets the options that differ from the class's defaults. The rest would only lengthen every repr and jit call."""
    for name, value in options.items():
        if getattr(type(layer), name) is not value:
            setattr(layer, name, value)


def _takes(module: Module, name: str, value: Any) -> bool:
    """Whether `name` is a setting of the Module. A method or a layer that has the name of a switch is none."""
    if name not in vars(module) and not hasattr(type(module), name):
        return False
    current = inspect.getattr_static(module, name, None)
    if isinstance(current, property):
        return current.fset is not None
    if isinstance(current, Variable):
        return not isinstance(current, Param)
    is_code = callable(current) or isinstance(current, Pytree | classmethod | functools.partialmethod)
    return not (is_code and isinstance(value, bool))


def _matching(node: Any, filter: Filter) -> list[Module]:
    if filter is ...:
        return [module for _, module in post_order(node) if isinstance(module, Module)]
    predicate = to_predicate(filter)
    return [module for path, module in iter_modules(node) if predicate(path, module)]


@graph_mode
def iter_modules(module: Any, /) -> Iterator[tuple[Path, Module]]:
    """The path and value of every Module in a graph: children first, shared ones once."""
    return ((tuple(path), node) for path, node in post_order(module) if isinstance(node, Module))


@graph_mode
def view(node: A, /, *, only: Filter = ..., raise_if_not_found: bool = True, **kwargs: Any) -> A:
    """A copy that shares the Variables of `node`, in another mode: `view(model, deterministic=True)`.

    Each Module that has a `set_view` method is given the keywords that the method takes.
    """
    copy, unused = clone(node, variables=False), set(kwargs)
    for module in _matching(copy, only):
        if set_view := getattr(type(module), "set_view", None):
            parameters = inspect.signature(set_view).parameters
            takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
            given = {name: value for name, value in kwargs.items() if takes_all or name in parameters}
            unused -= given.keys() - set(set_view(module, **given) or ())
    if raise_if_not_found and unused:
        raise ValueError(f"No selected Module has a set_view method that takes {sorted(unused)}.")
    return copy
