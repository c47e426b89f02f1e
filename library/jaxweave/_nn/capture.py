"""Collects what a model's Modules record during one call."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jaxweave._core.filters import Filter, Item, partition
from jaxweave._core.levels import check_writable
from jaxweave._core.paths import Path, spell
from jaxweave._core.state import from_flat_state, to_flat_state
from jaxweave._core.variable import Perturbation, Variable
from jaxweave._nn.containers import Dict, List
from jaxweave._nn.module import CAPTURING, Module, iter_modules
from jaxweave.errors import StructureError


def capture(
    fn: Callable[..., Any],
    *var_types: Filter,
    init: Mapping[Any, Any] | None = None,
    method_outputs: type[Variable[Any]] | None = None,
) -> Callable[..., Any]:
    """Makes `fn` return `(result, *states)`, with a State for each type of what was sown or perturbed in the call.

    `fn` is a Module, a method of one, or a function that takes one first. Nothing that is recorded stays on it.
    `init` gives the values for `perturb`. With `method_outputs`, every public method and `__call__` sows its result.
    """

    def captured(*args: Any, **kwargs: Any) -> Any:
        candidates = (fn, getattr(fn, "__self__", None), *args[:1])
        model = next((each for each in candidates if isinstance(each, Module)), None)
        if model is None:
            raise TypeError("capture takes a Module, a method of one, or a function whose first argument is one.")
        modules = {
            path: each for path, each in iter_modules(model) if not isinstance(each, Dict) and type(each) is not List
        }
        for module in modules.values():
            check_writable(module, "what is captured")
        # They belong to an enclosing capture, if any.
        outer = [(module, type(module), _take_records(module)) for module in modules.values()]
        try:
            given = _start(modules, init or {}, method_outputs)
            result = _rebound(fn, model)(*args, **kwargs)
            # A Perturbation is an Intermediate too, but one that was given comes back only under its own type.
            records = [(path, v) for path, v in _records(model) if path not in given or type(v) in var_types]
        finally:
            for module, cls, entries in outer:
                _take_records(module)
                vars(module).update(entries)
                object.__setattr__(module, "__class__", cls)
        states = map(from_flat_state, partition(records, var_types, exhaustive=False))
        return (result, *states) if var_types else result

    return captured


def _start(
    modules: dict[Path, Module], init: Mapping[Any, Any], method_outputs: type[Variable[Any]] | None
) -> set[Path]:
    """Makes the Modules record apart from their attributes. Returns the paths that `init` filled."""
    for module in modules.values():
        vars(module)[CAPTURING] = True
        if method_outputs is not None:
            types: tuple[type, type] = type(module), method_outputs
            object.__setattr__(module, "__class__", _sowing_outputs(*types))
    given = to_flat_state(init)
    for path, leaf in given:
        owner = modules.get(path[:-1])
        if owner is None:
            raise StructureError(f"capture: init has {spell(path)}, but the model has no Module to hold it.")
        vars(owner)[f"{CAPTURING}{path[-1]}"] = leaf.replace() if isinstance(leaf, Variable) else Perturbation(leaf)
    return set(given.paths)


def _rebound(fn: Any, model: Module) -> Any:
    """A method that was taken from the model before its methods were made to sow would not."""
    if inspect.ismethod(fn) and fn.__self__ is model:
        current = getattr(model, fn.__name__, None)
        if getattr(current, "__wrapped__", None) is fn.__func__:
            return current
    return fn


def _is_record(key: Any) -> bool:
    return isinstance(key, str) and key.startswith(CAPTURING)


def _take_records(module: Module) -> dict[str, Any]:
    return {key: vars(module).pop(key) for key in list(filter(_is_record, vars(module)))}


def _records(model: Module) -> Iterator[Item]:
    for path, module in iter_modules(model):
        for key, value in vars(module).items():
            if _is_record(key) and key != CAPTURING:
                yield (*path, key.removeprefix(CAPTURING)), value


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
