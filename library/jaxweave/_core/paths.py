"""Paths through a graph: their order, and how messages spell them."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

Key = Any
Path = tuple[Key, ...]


def rank(key: Key) -> tuple[Any, ...]:
    """Sorts keys of any mix of types: numbers by value, then strings, then the rest."""
    if isinstance(key, int | float):
        return (0, key)
    if isinstance(key, str):
        return (1, key)
    if isinstance(key, tuple):
        return (2, *map(rank, key))
    return (3, type(key).__name__, repr(key))


def sorted_slots(keys: Sequence[Key]) -> Sequence[int]:
    """The positions of `keys`, in the order that graphs and states are walked in."""
    return keys if type(keys) is range else _sorted_slots(tuple(keys))


@functools.lru_cache(maxsize=512)
def _sorted_slots(keys: tuple[Key, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(keys)), key=list(map(rank, keys)).__getitem__))


def as_index(key: Key) -> Key:
    """Undoes what checkpoint formats do to list indices: '3' becomes 3. Other keys are kept."""
    if isinstance(key, str) and key.removeprefix("-").isdecimal() and str(int(key)) == key:
        return int(key)
    return key


def spell(path: Iterable[Key]) -> str:
    """Writes a path the way code would reach it: `layers[0].kernel`."""
    steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]" for key in path)
    return "".join(steps).removeprefix(".") or "the root"
