"""Names for types of Variable, such as "params", which is how Linen's collections and checkpoints know them."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from jaxweave._core.variable import BatchStat, Cache, Intermediate, Param, Perturbation, Variable

T = TypeVar("T", bound=type[Variable[Any]])

_types: dict[str, type[Variable[Any]]] = {
    "params": Param,
    "batch_stats": BatchStat,
    "cache": Cache,
    "intermediates": Intermediate,
    "perturbations": Perturbation,
}


@overload
def register_variable_name(name: str, typ: T, *, overwrite: bool = False) -> T: ...
@overload
def register_variable_name(name: str, *, overwrite: bool = False) -> Callable[[T], T]: ...
def register_variable_name(name: str, typ: Any = None, *, overwrite: bool = False) -> Any:
    """Gives a type of Variable a name. Without `typ`, this decorates the class."""
    if typ is None:
        return lambda typ: register_variable_name(name, typ, overwrite=overwrite)
    if not overwrite and _types.get(name, typ) is not typ:
        raise ValueError(f"{name!r} is already the name of {_types[name].__name__}. To replace it, set overwrite=True.")
    _types[name] = typ
    return typ


def variable_type_from_name(
    name: str, /, *, base: type[Variable[Any]] = Variable, allow_register: bool = False
) -> type[Variable[Any]]:
    """The type with this name. With `allow_register`, an unknown name gets a new subclass of `base`."""
    if name not in _types:
        if not allow_register:
            raise ValueError(f"No type of Variable is named {name!r}. Use register_variable_name, or allow_register.")
        _types[name] = type(name, (base,), {})
    return _types[name]


def variable_name_from_type(typ: type[Variable[Any]], /, *, allow_register: bool = False) -> str:
    """The name of a type. With `allow_register`, one that has none gets the name of its class."""
    if name := next((name for name, known in _types.items() if known is typ), None):
        return name
    if not allow_register:
        raise ValueError(f"{typ.__name__} has no name. Use register_variable_name, or allow_register.")
    register_variable_name(typ.__name__, typ)
    return typ.__name__
