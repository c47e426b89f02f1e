"""Copies of a model that share its Variables and differ in their settings."""

import inspect
import textwrap
from typing import Any, TypeVar

from jaxweave._core.compat import graph_mode
from jaxweave._core.filters import Filter
from jaxweave._graph.split import clone
from jaxweave._nn.module import matching, set_attributes

A = TypeVar("A")


@graph_mode
def view(node: A, /, *, only: Filter = ..., raise_if_not_found: bool = True, **kwargs: Any) -> A:
    """A copy that shares the Variables of `node`, in another mode: `view(model, deterministic=True)`.

    Each Module that has a `set_view` method is given the keywords that the method takes.
    """
    copy, unused = clone(node, variables=False), set(kwargs)
    for module in matching(copy, only):
        if set_view := getattr(type(module), "set_view", None):
            parameters = inspect.signature(set_view).parameters
            takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
            given = {name: value for name, value in kwargs.items() if takes_all or name in parameters}
            unused -= given.keys() - set(set_view(module, **given) or ())
    if raise_if_not_found and unused:
        raise ValueError(f"No selected Module has a set_view method that takes {sorted(unused)}.")
    return copy


@graph_mode
def view_info(node: Any, /, *, only: Filter = ...) -> str:
    """The keywords that `view` takes for this graph, by the class that takes them."""
    classes = {type(module) for module in matching(node, only) if hasattr(type(module), "set_view")}
    return "\n".join(map(_described, sorted(classes, key=lambda cls: cls.__name__)))


def _described(cls: Any) -> str:
    _, *parameters = inspect.signature(cls.set_view).parameters.values()
    lines = [*map(str, parameters), textwrap.indent(inspect.getdoc(cls.set_view) or "", "  ")]
    return f"{cls.__name__}:\n" + textwrap.indent("\n".join(lines).rstrip(), "  ")


@graph_mode
def with_attributes(node: A, /, *, only: Filter = ..., raise_if_not_found: bool = True, **attributes: Any) -> A:
    """A copy that shares the Variables of `node`, with each attribute set on the selected Modules that have it."""
    copy = clone(node, variables=False)
    set_attributes(copy, only, raise_if_not_found, attributes)
    return copy
