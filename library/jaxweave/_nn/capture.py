"""Collects what a model's Modules record during one call."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

from jaxweave._core.levels import check_writable
from jaxweave._core.paths import Path, spell
from jaxweave._core.state import State, from_flat_state, to_flat_state
from jaxweave._core.variable import Perturbation, Variable, raw
from jaxweave._nn.containers import Dict, List
from jaxweave._nn.module import CAPTURES, Module, iter_modules
from jaxweave.errors import StructureError

VariableType = type[Variable[Any]]
Holders = dict[VariableType, Variable[dict[str, Any]]]


def capture(
    fn: Callable[..., Any],
    *var_types: VariableType,
    init: Mapping[Any, Any] | None = None,
    method_outputs: VariableType | None = None,
) -> Callable[..., Any]:
    """Makes `fn` return `(result, *states)`, with a State for each type of what was sown or perturbed in the call.

    `fn` is a Module, a method of one, or a function that takes one first. Without it, this is a decorator. Nothing that
    is recorded stays on the model. `init` gives the values for `perturb`. With `method_outputs`, every public method
    and `__call__` sows its result.
    """
    if _is_variable_type(first := fn):
        return lambda fn: capture(fn, first, *var_types, init=init, method_outputs=method_outputs)
    if not all(map(_is_variable_type, var_types)):
        raise TypeError(f"capture takes types of Variable, such as Intermediate, not {var_types}.")

    def captured(*args: Any, **kwargs: Any) -> Any:
        candidates = (fn, getattr(fn, "__self__", None), *args[:1])
        model = next((each for each in candidates if isinstance(each, Module)), None)
        if model is None:
            raise TypeError("capture takes a Module, a method of one, or a function whose first argument is one.")
        modules = {path: each for path, each in iter_modules(model) if not _only_holds(each)}
        holders = _new_holders(modules, var_types, init or {})
        for module in modules.values():
            check_writable(module, "what is captured")
        before = [(module, type(module), vars(module).get(CAPTURES)) for module in modules.values()]
        try:
            for path, module in modules.items():
                vars(module)[CAPTURES] = tuple(holders[path].values())
                if method_outputs is not None:
                    types: tuple[type, type] = type(module), method_outputs
                    object.__setattr__(module, "__class__", _sowing_outputs(*types))
            result = _rebound(fn, model)(*args, **kwargs)
        finally:
            for module, cls, outer in before:
                object.__setattr__(module, "__class__", cls)
                vars(module).pop(CAPTURES, None)
                if outer is not None:  # An enclosing capture goes on.
                    vars(module)[CAPTURES] = outer
        return (result, *(_records(holders, cls) for cls in var_types)) if var_types else result

    return captured


def _is_variable_type(value: Any) -> TypeGuard[VariableType]:
    return isinstance(value, type) and issubclass(value, Variable)


def _only_holds(module: Module) -> bool:
    """A container records nothing, and a Dict would take an attribute for an item."""
    return isinstance(module, Dict) or type(module) is List


def _new_holders(
    modules: dict[Path, Module], var_types: tuple[VariableType, ...], init: Mapping[Any, Any]
) -> dict[Path, Holders]:
    holders: dict[Path, Holders] = {path: {cls: cls.from_metadata({}, {}) for cls in var_types} for path in modules}
    for path, leaf in to_flat_state(init):
        if path[:-1] not in holders:
            raise StructureError(f"capture: init has {spell(path)}, but the model has no Module to hold it.")
        cls = type(leaf) if isinstance(leaf, Variable) else Perturbation
        holders[path[:-1]].setdefault(cls, cls.from_metadata({}, {})).get_raw_value()[path[-1]] = raw(leaf)
    return holders


def _records(holders: dict[Path, Holders], cls: VariableType) -> State:
    return from_flat_state(
        ((*path, name), cls.from_metadata(value, {}))
        for path, own in holders.items()
        for name, value in own[cls].get_raw_value().items()
    )


def _rebound(fn: Any, model: Module) -> Any:
    """A method that was taken from the model before its methods were made to sow would not."""
    if inspect.ismethod(fn) and fn.__self__ is model:
        current = getattr(model, fn.__name__, None)
        if getattr(current, "__wrapped__", None) is fn.__func__:
            return current
    return fn


@functools.lru_cache(maxsize=256)
def _sowing_outputs(cls: type, variable_type: type[Variable[Any]]) -> type:
    """A subclass for the length of a call. Patching the class itself would reach other models and other threads."""

    def sowing(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method, updated=())
        def wrapper(self: Module, /, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            self.sow(variable_type, name, result)
            return result

        return wrapper

    methods = {
        name: sowing(name, method)
        for name, method in inspect.getmembers_static(cls, _is_method)
        if name == "__call__" or not (name.startswith("_") or hasattr(Module, name))
    }
    return type(cls.__name__, (cls,), methods)


def _is_method(member: Any) -> bool:
    """A function or a transformed one, and not a static method."""
    return callable(member) and hasattr(type(member), "__get__") and not isinstance(member, staticmethod)
