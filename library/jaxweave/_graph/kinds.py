"""The kinds of node in a graph, and how each is taken apart and put together."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jaxweave._core.as_tree import one_level
from jaxweave._core.compat import ARRAY_TYPES
from jaxweave._core.levels import set_level
from jaxweave._core.paths import Key, rank
from jaxweave._core.pytree import Pytree
from jaxweave._core.state import State
from jaxweave._core.statics import ATOMS
from jaxweave._core.variable import Variable

# Static data of the node itself or None, the keys of its children, and the children.
Contents = tuple[Any, Sequence[Key], Sequence[Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Kind:
    """A kind of leaf, and the base of the kinds that have children."""

    name: str  # Of the constant that holds it, which is how it is pickled.
    identity: bool = False  # Whether two references to one node are told from two equal nodes.
    mutable: bool = False

    def __reduce__(self) -> str:
        return self.name


class Branch(Kind):
    def read(self, node: Any) -> Contents:
        raise NotImplementedError

    def empty(self, cls: type, level: object) -> Any:
        """A node that can be pointed at before it is filled, which is what allows cycles."""
        return cls.__new__(cls)  # type: ignore[call-overload]

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        raise NotImplementedError

    def make(self, cls: type, aux: Any, keys: Sequence[Key], values: list[Any], level: object) -> Any:
        node = self.empty(cls, level)
        self.fill(node, aux, keys, values)
        return node


class _Tuple(Branch):
    def read(self, node: Any) -> Contents:
        return None, getattr(node, "_fields", range(len(node))), node

    def make(self, cls: type, aux: Any, keys: Sequence[Key], values: list[Any], level: object) -> Any:
        return tuple.__new__(cls, values)


class _List(Branch):
    def read(self, node: Any) -> Contents:
        return None, range(len(node)), tuple(node)

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        node[:] = values


class _Dict(Branch):
    def entries(self, node: Any) -> Any:
        return node

    def read(self, node: Any) -> Contents:
        entries = self.entries(node)
        keys = tuple(entries)
        # 1, 1.0 and True are one key to `==`, and so to a Layout. As static data they are told apart.
        aux = None if set(map(type, keys)) <= {str} else tuple(sorted(keys, key=rank))
        return aux, keys, tuple(entries.values())

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        if aux is not None:
            keys = list(map({key: key for key in aux}.__getitem__, keys))
        entries = self.entries(node)
        entries.clear()
        entries.update(zip(keys, values, strict=True))


class _DefaultDict(_Dict):
    def read(self, node: Any) -> Contents:
        aux, keys, values = super().read(node)
        return (node.default_factory, aux), keys, values

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        node.default_factory = aux[0]
        super().fill(node, aux[1], keys, values)


class _State(_Dict):
    def entries(self, node: Any) -> Any:
        return node.raw_mapping

    def empty(self, cls: Any, level: object) -> Any:
        return cls._over({})


class _Object(_Dict):
    def entries(self, node: Any) -> Any:
        return vars(node)

    def read(self, node: Any) -> Contents:
        if Mapping in type(node).__mro__:  # Several times faster than `isinstance`.
            return super().read(node)
        entries = vars(node)
        return None, tuple(entries), tuple(entries.values())

    def empty(self, cls: type, level: object) -> Any:
        node: Any = object.__new__(cls)
        set_level(node, level)
        return node


class _Registered(Branch):
    def read(self, node: Any) -> Contents:
        keys, children, treedef = one_level(node)
        return treedef, tuple(map(_plain_key, keys)), children

    def make(self, cls: type, aux: Any, keys: Sequence[Key], values: list[Any], level: object) -> Any:
        return aux.unflatten(values)

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        """A pytree can only be made anew, so `node` takes over the attributes of a new one."""
        state: Any = object.__getstate__(aux.unflatten(values))
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for name, value in {**(attributes or {}), **slots}.items():
            object.__setattr__(node, name, value)


class _Partial(Branch):
    """JAX counts a Partial's function as static data, where it could not follow the model."""

    def read(self, node: Any) -> Contents:
        return None, (*range(len(node.args)), *node.keywords, "func"), (*node.args, *node.keywords.values(), node.func)

    def empty(self, cls: type, level: object) -> Any:
        return cls(object)  # A Partial cannot be made without a callable. `fill` replaces it.

    def fill(self, node: Any, aux: Any, keys: Sequence[Key], values: list[Any]) -> None:
        keywords = dict(zip(keys, values, strict=True))
        args = tuple(keywords.pop(key) for key in keys if type(key) is int)
        node.__setstate__((keywords.pop("func"), args, keywords, None))


def _plain_key(key: Any) -> Key:
    return next((getattr(key, name) for name in ("name", "key", "idx") if hasattr(key, name)), key)


STATIC = Kind("STATIC")
ARRAY = Kind("ARRAY")
# A leaf outside any Module, or one marked as data. As in JAX, it need not be an array.
VALUE = Kind("VALUE")
VARIABLE = Kind("VARIABLE", identity=True, mutable=True)
TUPLE = _Tuple("TUPLE")
LIST = _List("LIST", identity=True, mutable=True)
DICT = _Dict("DICT", identity=True, mutable=True)
DEFAULT_DICT = _DefaultDict("DEFAULT_DICT", identity=True, mutable=True)
STATE = _State("STATE", identity=True, mutable=True)
OBJECT = _Object("OBJECT", identity=True, mutable=True)
PYTREE = _Registered("PYTREE", identity=True, mutable=True)
FROZEN_PYTREE = _Registered("FROZEN_PYTREE", identity=True)
PARTIAL = _Partial("PARTIAL", identity=True)

_BUILT_IN: dict[type, Kind] = dict.fromkeys((*ATOMS, float), STATIC) | {
    tuple: TUPLE,
    list: LIST,
    dict: DICT,
    collections.OrderedDict: DICT,
    collections.defaultdict: DEFAULT_DICT,
    jax.tree_util.Partial: PARTIAL,
}


def kind_of(cls: type) -> Kind:
    """The kind of a class's instances inside a Module."""
    if kind := _BUILT_IN.get(cls):
        return kind
    for bases, kind in ((Variable, VARIABLE), (Pytree, OBJECT), (ARRAY_TYPES, ARRAY), (State, STATE)):
        if issubclass(cls, bases):
            return kind
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return TUPLE
    if not jax.tree_util.is_tree_node(cls):
        return STATIC
    frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    return FROZEN_PYTREE if frozen or issubclass(cls, tuple | list | dict | functools.partial) else PYTREE
