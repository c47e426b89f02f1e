"""Pytree: the base of every object whose attributes are part of a graph, and how plain JAX sees one."""

import abc
import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import jax

from jaxweave._core.compat import ARRAY_TYPES
from jaxweave._core.copying import rebind_closures
from jaxweave._core.display import Displayed, Parts
from jaxweave._core.foreign import REF_ADVICE
from jaxweave._core.levels import Reference, check_writable
from jaxweave._core.marks import MARKS, Marked, annotated_marks
from jaxweave._core.paths import Key, sorted_slots
from jaxweave._core.statics import ATOMS, Static


class Pytree(Reference, Displayed, metaclass=abc.ABCMeta):
    """An object with identity whose attributes are walked by `split` and by the transforms. It is also a JAX pytree.

    An attribute is data if it holds an array, a Variable or another Pytree, however deep in containers. The rest is
    static. Subclass with `pytree=False` to be a leaf to plain JAX.
    """

    _is_pytree = True
    _annotated_marks: ClassVar[dict[str, bool]] = {}

    def __init_subclass__(cls, *, pytree: bool | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if any(vars(base).get("__slots__") for base in cls.__mro__ if base is not Reference):
            raise TypeError(f"{cls.__name__} has __slots__, which would hide attributes from the graph. Remove them.")
        cls._annotated_marks = annotated_marks(cls)
        if pytree is not None:
            cls._is_pytree = pytree
        if cls._is_pytree:
            jax.tree_util.register_pytree_with_keys(cls, _flatten_with_keys, _unflatten)

    def __setattr__(self, name: str, value: Any) -> None:
        declared = next((vars(base)[name] for base in type(self).__mro__ if name in vars(base)), None)
        if hasattr(type(declared), "__set__"):
            object.__setattr__(self, name, value)
            return
        field = getattr(type(self), "__dataclass_fields__", {}).get(name)
        if field and "static" in field.metadata and not isinstance(value, Marked):
            value = Marked(value, not field.metadata["static"])
        if name in self._annotated_marks and not isinstance(value, Marked):
            value = Marked(value, self._annotated_marks[name])
        assign(self, name, value)

    def __delattr__(self, name: str) -> None:
        check_writable(self, repr(name))
        object.__delattr__(self, name)
        _set_mark(self, name, False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """What `deepcopy` does by itself, with a chance to rebind closures before the attributes are copied."""
        recipe: Any = (*self.__reduce_ex__(4), None)
        make, args, state = recipe[:3]
        twin: Self = make(*copy.deepcopy(args, memo))
        memo[id(self)] = twin
        rebind_closures(self, memo)
        if (state := copy.deepcopy(state, memo)) is None:
            return twin
        if restore := getattr(type(self), "__setstate__", None):
            restore(twin, state)
        else:
            vars(twin).update(state)
        return twin

    def _display(self) -> Parts:
        return Parts.call(self, attributes(self).items())


class Object(Pytree, pytree=False):
    """A Pytree that plain JAX treats as a leaf."""


def attributes(node: Pytree) -> dict[Key, Any]:
    """A copy of what the user stored on `node`."""
    return {key: value for key, value in vars(node).items() if key != MARKS}


def assign(node: Pytree, key: Key, value: Any) -> None:
    """Stores an attribute, or an item of a List or Dict, and takes note of a `data` or `static` around it."""
    check_writable(node, repr(key))
    if isinstance(value.value if isinstance(value, Marked) else value, jax.Ref):
        raise TypeError(f"{type(node).__name__}.{key} cannot be a jax Ref. {REF_ADVICE}")
    if isinstance(value, Marked):
        has_data = is_data(value.value)
        if has_data and not value.is_data:
            raise ValueError(f"{type(node).__name__}.{key} is marked static but holds data. Remove the mark.")
        _set_mark(node, key, value.is_data and not has_data)
        value = value.value
    vars(node)[key] = value


def remove(node: Pytree, key: Key) -> Any:
    """Takes an entry out, in a form that `assign` would put back with its mark."""
    check_writable(node, repr(key))
    value = vars(node).pop(key)
    if key not in vars(node).get(MARKS, ()):
        return value
    _set_mark(node, key, False)
    return Marked(value, True)


def _set_mark(node: Pytree, key: Key, marked: bool) -> None:
    marks = vars(node).pop(MARKS, frozenset())
    if marks := marks | {key} if marked else marks - {key}:
        vars(node)[MARKS] = marks


def _contents(value: Any) -> Iterator[Any]:
    """What a value is made of, through containers and pytrees but not through Modules and Variables."""
    pending, seen = [value], {}
    while pending:
        value = pending.pop()
        if isinstance(value, Reference) or not jax.tree_util.is_tree_node(type(value)):
            yield value
        elif id(value) not in seen:
            seen[id(value)] = value
            pending += value.values() if isinstance(value, Mapping) else one_level(value)[1]


def one_level(tree: Any) -> tuple[list[Any], list[Any], Any]:
    """The key paths, children and treedef of a registered pytree, without a look inside the children."""
    answers = iter([False])
    items, treedef = jax.tree_util.tree_flatten_with_path(tree, is_leaf=lambda _: next(answers, True))
    return [path[0] for path, _ in items], [child for _, child in items], treedef


def is_data(value: Any, /) -> bool:
    """Whether an attribute with this value is data without being marked so."""
    return type(value) not in ATOMS and any(isinstance(part, (Reference, *ARRAY_TYPES)) for part in _contents(value))


@dataclasses.dataclass
class _Container:
    """Shows JAX a plain container the way it sees a Module, so that `[Linear(), relu]` has only arrays for leaves."""

    items: list[Any] | tuple[Any, ...] | dict[Key, Any]


def _for_jax(value: Any) -> Any:
    if type(value) not in (list, tuple, dict):
        return value
    parts = list(_contents(value))
    # Bare arrays can be mapped to anything, and could not be told from statics afterwards.
    if any(isinstance(part, ARRAY_TYPES) for part in parts) or not any(isinstance(part, Reference) for part in parts):
        return value
    return _Container(value)


def _flatten_with_keys(node: Pytree | _Container) -> tuple[list[tuple[Any, Any]], Static]:
    if isinstance(node, Pytree):
        cls: type = type(node)
        entries, marks = attributes(node), vars(node).get(MARKS, ())
    else:
        cls, marks = type(node.items), ()
        entries = node.items if isinstance(node.items, dict) else dict(enumerate(node.items))
    keys = tuple(entries)
    dynamic = tuple(keys[slot] for slot in sorted_slots(keys) if keys[slot] in marks or is_data(entries[keys[slot]]))
    static = entries.keys() - dynamic
    statics = tuple((key, entries[key]) for key in keys if key in static)
    return [(_jax_key(cls, key), _for_jax(entries[key])) for key in dynamic], Static((cls, keys, dynamic, statics))


def _jax_key(cls: type, key: Key) -> Any:
    if isinstance(key, str) and cls is not dict:
        return jax.tree_util.GetAttrKey(key)
    return jax.tree_util.DictKey(key) if issubclass(cls, Mapping) else jax.tree_util.SequenceKey(key)


def _unflatten(aux: Any, children: Iterable[Any]) -> Any:
    cls, keys, dynamic, statics = aux.value
    entries = dict.fromkeys(keys) | dict(statics) | dict(zip(dynamic, children, strict=True))
    if not issubclass(cls, Pytree):
        return entries if cls is dict else cls(entries.values())
    node = Reference.__new__(cls)
    vars(node).update(entries)
    if marks := frozenset(key for key in dynamic if not is_data(entries[key])):
        vars(node)[MARKS] = marks
    return node


jax.tree_util.register_pytree_with_keys(_Container, _flatten_with_keys, _unflatten)
