"""Filters: ways to say which leaves of a graph are meant.

A filter is a type, a tag, `...` or True (all), None or False (none), a list or tuple of filters (any of them), or a
function of a path and a value.
"""

import builtins
import dataclasses
import typing
from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType

from jaxweave._core.foreign import check_filter, from_flax
from jaxweave._core.paths import Key, Path, spell

Predicate = Callable[[Path, typing.Any], bool]
Filter = type | str | bool | EllipsisType | Predicate | Sequence["Filter"] | None
Item = tuple[Path, typing.Any]


@dataclasses.dataclass(frozen=True)
class Everything:
    """Matches every leaf."""

    def __call__(self, path: Path, x: object) -> bool:
        return True


@dataclasses.dataclass(frozen=True)
class Nothing:
    """Matches no leaf."""

    def __call__(self, path: Path, x: object) -> bool:
        return False


@dataclasses.dataclass(frozen=True)
class OfType:
    """Matches instances of a type."""

    type: builtins.type

    def __call__(self, path: Path, x: object) -> bool:
        return isinstance(x, self.type)


@dataclasses.dataclass(frozen=True)
class WithTag:
    """Matches Variables whose `tag` metadata is this, such as the key and count of one random stream."""

    tag: str

    def __call__(self, path: Path, x: object) -> bool:
        return bool(getattr(x, "tag", None) == self.tag)


@dataclasses.dataclass(frozen=True)
class PathContains:
    """Matches leaves with `key` in their path, or unless `exact`, in the text of one of its keys."""

    key: Key
    exact: bool = True

    def __call__(self, path: Path, x: object) -> bool:
        return self.key in path if self.exact else any(str(self.key) in str(key) for key in path)


@dataclasses.dataclass(frozen=True, init=False)
class PathIn:
    """Matches the leaves at exactly these paths."""

    paths: frozenset[Path]

    def __init__(self, *paths: Path) -> None:
        object.__setattr__(self, "paths", frozenset(paths))

    def __call__(self, path: Path, x: object) -> bool:
        return path in self.paths


@dataclasses.dataclass(frozen=True, init=False)
class _Combination:
    predicates: tuple[Predicate, ...]

    def __init__(self, *filters: Filter) -> None:
        object.__setattr__(self, "predicates", tuple(map(to_predicate, filters)))


class Any(_Combination):
    """Matches what at least one of the filters matches."""

    def __call__(self, path: Path, x: object) -> bool:
        return any(predicate(path, x) for predicate in self.predicates)


class All(_Combination):
    """Matches what all the filters match."""

    def __call__(self, path: Path, x: object) -> bool:
        return all(predicate(path, x) for predicate in self.predicates)


class Not(_Combination):
    """Matches what the filter does not."""

    def __init__(self, filter: Filter, /) -> None:
        super().__init__(filter)

    def __call__(self, path: Path, x: object) -> bool:
        return not self.predicates[0](path, x)


def to_predicate(filter: Filter) -> Predicate:
    """Any filter, as a function of a path and a value."""
    if filter is ... or filter is True:
        return Everything()
    if filter is None or filter is False:
        return Nothing()
    if isinstance(filter, str):
        return WithTag(filter)
    check_filter(filter)
    if isinstance(filter, type):
        return OfType(filter)
    if isinstance(filter, list | tuple):
        return Any(*filter)
    if callable(filter):
        return filter
    raise ValueError(f"{filter!r} is not a filter. Use a type, a tag, `...`, a tuple of filters or a function.")


def to_predicates(filters: Sequence[Filter]) -> list[Predicate]:
    """Filters of which the first match wins."""
    predicates = list(map(to_predicate, filters))
    catch_all = [isinstance(predicate, Everything) for predicate in predicates]
    if catch_all != sorted(catch_all):
        raise ValueError("`...` or True matches everything, so it can only be the last filter.")
    return predicates


def ignores_values(predicate: Predicate) -> bool:
    """Whether the answer is fixed by a GraphDef. A user's function may also look at shapes and dtypes."""
    if isinstance(predicate, _Combination):
        return all(map(ignores_values, predicate.predicates))
    return isinstance(predicate, Everything | Nothing | OfType | WithTag | PathContains | PathIn)


def partition(items: Iterable[Item], filters: Sequence[Filter], *, exhaustive: bool) -> list[list[Item]]:
    """One group for each filter, in which an item joins the first that matches it."""
    groups: list[tuple[Predicate, list[Item]]] = [(predicate, []) for predicate in to_predicates(filters)]
    for item in items:
        for predicate, group in groups:
            if predicate(*item):
                group.append(item)
                break
        else:
            if from_flax(item[1]) is not item[1]:
                raise TypeError(f"The Variable at {spell(item[0])} is flax's. Filter that State with flax's functions.")
            if exhaustive:
                raise ValueError(
                    f"Non-exhaustive filters: none matches the {type(item[1]).__name__} at {spell(item[0])}. "
                    "Add `...` as the last filter to collect the rest."
                )
    return [group for _, group in groups]
