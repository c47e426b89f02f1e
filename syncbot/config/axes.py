"""GitHub's rules for a matrix: axes, `exclude` and `include`."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from syncbot.config.document import Location
from syncbot.config.section import listed, suggestion

MAX_JOBS = 256
# `exclude` may bring a larger product under the limit, so the product itself needs only a bound on our work.
_MAX_PRODUCT = 1 << 16
_LISTS = ("include", "exclude")

Complaint = tuple[Location, str]


@dataclass
class MatrixCell:
    """One combination. Only `own` values are in its name, and no `include` entry changes them."""

    own: dict[str, Any]
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        return self.own | self.extras

    @property
    def words(self) -> list[str]:
        return list(_leaves(self.own))


def cells(matrix: Mapping[str, Any]) -> list[MatrixCell]:
    """The combinations of a matrix that has no `faults`, in GitHub's order."""
    axes = _axes(matrix)
    if not axes and not _entries(matrix, "include"):
        return [MatrixCell({})]
    product = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())) if axes else ()
    excluded = _entries(matrix, "exclude")
    kept = [MatrixCell(own) for own in product if not any(_matches(own, entry) for entry in excluded)]
    added = []
    for entry in _entries(matrix, "include"):
        wanted = {key: value for key, value in entry.items() if key in axes}
        matched = [cell for cell in kept if _matches(cell.own, wanted)]
        for cell in matched:
            cell.extras |= {key: value for key, value in entry.items() if key not in axes}
        if not matched:
            added.append(MatrixCell(entry))
    return kept + added


def faults(matrix: Mapping[str, Any]) -> list[Complaint]:
    if found := list(_malformed(matrix)):
        return found
    count = math.prod(map(len, _axes(matrix).values()))
    if count <= _MAX_PRODUCT:
        count = len(cells(matrix))
    if count > MAX_JOBS:
        return [((), f"this matrix makes {count:,} jobs, and the limit is {MAX_JOBS}.")]
    return [] if count else [(("exclude",), "'exclude' leaves no job to run.")]


def mentions(matrix: Mapping[str, Any], key: str) -> Iterator[tuple[Location, Any]]:
    """Each value that an axis or an `include` entry gives `key`, and where."""
    for index, value in enumerate(_axes(matrix).get(key, ())):
        yield (key, index), value
    for index, entry in enumerate(_entries(matrix, "include")):
        if isinstance(entry, dict) and key in entry:
            yield ("include", index, key), entry[key]


def _malformed(matrix: Mapping[str, Any]) -> Iterator[Complaint]:
    axes = _axes(matrix)
    for key, values in axes.items():
        if not values:
            yield (key,), f"the axis '{key}' has no values."
    for name in _LISTS:
        for index, entry in enumerate(_entries(matrix, name)):
            if not isinstance(entry, dict) or not entry:
                yield (name, index), f"each entry of '{name}' takes keys with values."
            elif name == "exclude":
                for key in entry.keys() - axes.keys():
                    advice = suggestion(key, axes) if axes else "This matrix has none."
                    yield (name, index, key), f"'exclude' names '{key}', which is not an axis. {advice}"


def _axes(matrix: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {key: _entries(matrix, key) for key in matrix if key not in _LISTS}


def _entries(matrix: Mapping[str, Any], key: str) -> list[Any]:
    return list(listed(matrix.get(key)) or ())


def _matches(value: Any, wanted: Any) -> bool:
    """Leaf by leaf, so that part of an object matches it. Case is ignored, but 3.10 is not 3.1."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and _matches(value[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) >= len(wanted) and all(map(_matches, value, wanted))
    return not isinstance(value, dict | list) and str(value or "").casefold() == str(wanted or "").casefold()


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value:
        yield str(value)
