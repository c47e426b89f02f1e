"""Between nested mappings and flat ones whose keys are paths."""

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from jaxweave._core.filters import Item
from jaxweave._core.paths import Path, spell
from jaxweave.errors import StructureError

__all__ = ["empty_node", "flatten_mapping", "flatten_to_sequence", "unflatten_mapping"]

IsLeaf = Callable[[Path, Mapping[Any, Any]], bool]


class _Marker(enum.Enum):
    EMPTY = "empty"


empty_node = _Marker.EMPTY


def _items(path: Path, value: Any, is_leaf: IsLeaf | None, keep_empty_nodes: bool) -> Iterator[Item]:
    if not isinstance(value, Mapping) or (is_leaf is not None and is_leaf(path, value)):
        yield path, value
    elif value:
        for key, child in value.items():
            yield from _items((*path, key), child, is_leaf, keep_empty_nodes)
    elif keep_empty_nodes and path:
        yield path, empty_node


def flatten_to_sequence(xs: Mapping[Any, Any], /, *, is_leaf: IsLeaf | None = None) -> list[Item]:
    """The (path, leaf) pairs, in the mapping's own order. `is_leaf(path, mapping)` can keep a mapping whole."""
    return list(_items((), xs, is_leaf, keep_empty_nodes=False))


def flatten_mapping(
    xs: Mapping[Any, Any], /, *, keep_empty_nodes: bool = False, is_leaf: IsLeaf | None = None, sep: str | None = None
) -> dict[Any, Any]:
    """A dict from paths to leaves. `sep` joins each path into a string. An empty mapping may be `empty_node`."""
    items = list(_items((), xs, is_leaf, keep_empty_nodes))
    flat = {path if sep is None else sep.join(map(str, path)): leaf for path, leaf in items}
    if len(flat) < len(items):
        raise StructureError(f"Two paths give the same string when they are joined by {sep!r}. Use another `sep`.")
    return flat


def unflatten_mapping(
    xs: Mapping[Any, Any] | Iterable[tuple[Any, Any]], /, *, sep: str | None = None
) -> dict[Any, Any]:
    """The inverse of `flatten_mapping` and of `flatten_to_sequence`."""
    root: dict[Any, Any] = {}
    for key, leaf in xs.items() if isinstance(xs, Mapping) else xs:
        if sep is None and isinstance(key, str):
            raise TypeError(f"The key {key!r} is a string and not a path. Say with `sep` how to split it.")
        *above, last = key if sep is None else key.split(sep)
        branch = root
        for step in above:
            if not isinstance(branch := branch.setdefault(step, {}), dict):
                raise StructureError(f"{spell((*above, last))} lies below {step!r}, which is already a leaf.")
        branch[last] = {} if leaf is empty_node else leaf
    return root
