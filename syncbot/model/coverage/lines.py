"""Measured lines, and how several measurements of the same code combine."""

import struct
import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

MAX_LINE_NUMBER = 2_000_000
MAX_LINES = 20_000_000
BLOCKS = "blocks:"
"""Starts the naming of arcs that are really Go's blocks: they can make a line partial, but it does not branch."""


class State(StrEnum):
    HIT = "hit"
    PARTIAL = "partial"
    MISS = "miss"


class Arcs(NamedTuple):
    """The ways out of one line, and how many were taken."""

    total: int
    taken: int
    naming: str = ""
    """Tools name arcs differently, and two names are comparable only under one naming. Empty if they have none."""
    missing: frozenset[str] = frozenset()

    def unite(self, other: "Arcs") -> "Arcs":
        if not self.naming:
            return max(self, other)
        missing = self.missing & other.missing
        return Arcs(self.total, self.total - len(missing), self.naming, missing)


class _Kind(IntEnum):
    """All that the totals need to know of a line, in a byte."""

    HIT = 0
    MISS = 1
    PARTIAL = 2
    BRANCH_HIT = 3
    BRANCH_MISS = 4
    BRANCH_PARTIAL = 5
    MASKED = 6
    """A hit with an untaken branch."""


_KINDS = tuple(_Kind)


@dataclass(frozen=True, eq=False, init=False, slots=True, weakref_slot=True)
class Mark:
    """All that is known of one line.

    A report has millions of lines and few distinct marks. So equal marks are one object, and comparing or counting
    them costs no more than it does for pointers.
    """

    ran: bool
    """It ran, says a report that has no branches for it."""
    arcs: tuple[Arcs, ...]
    """Sorted, with one entry for each naming and total."""
    state: State
    kind: _Kind

    def __new__(cls, ran: bool = False, arcs: tuple[Arcs, ...] = ()) -> "Mark":
        with _MAKING_A_MARK:
            if (mark := _MARKS.get((ran, arcs))) is None:
                mark = _MARKS[ran, arcs] = object.__new__(cls)
                fields = {"ran": ran, "arcs": arcs, "state": _state(ran, arcs), "kind": _kind(ran, arcs)}
                for name, value in fields.items():
                    object.__setattr__(mark, name, value)
        return mark

    def __reduce__(self) -> tuple[type["Mark"], tuple[bool, tuple[Arcs, ...]]]:
        """A copy is the same object too."""
        return Mark, (self.ran, self.arcs)


def _kind(ran: bool, arcs: tuple[Arcs, ...]) -> _Kind:
    state = _state(ran, arcs)
    if all(each.naming.startswith(BLOCKS) for each in arcs):
        return _Kind[state.name]
    return _Kind[f"BRANCH_{state.name}"] if state is _state(False, arcs) else _Kind.MASKED


def _state(ran: bool, arcs: tuple[Arcs, ...]) -> State:
    taken = max((each.taken for each in arcs), default=0)
    if ran or (arcs and taken == max(each.total for each in arcs)):
        return State.HIT
    return State.PARTIAL if taken else State.MISS


_MARKS: WeakValueDictionary[tuple[bool, tuple[Arcs, ...]], Mark] = WeakValueDictionary()
_MAKING_A_MARK = threading.Lock()
HIT, MISS = Mark(ran=True), Mark(ran=False)


@lru_cache(maxsize=1 << 14)
def unite_marks(one: Mark, other: Mark) -> Mark:
    """Commutative, associative and idempotent, so neither order nor repetition can change a merge."""
    kinds = {(arcs.naming, arcs.total): arcs for arcs in one.arcs}
    for arcs in other.arcs:
        kind = arcs.naming, arcs.total
        kinds[kind] = arcs.unite(kinds.get(kind, arcs))
    return Mark(one.ran or other.ran, tuple(kinds[kind] for kind in sorted(kinds)))


@dataclass(frozen=True)
class Totals:
    files: int = 0
    """Those with at least one measured line."""
    hits: int = 0
    misses: int = 0
    partials: int = 0
    branches: int = 0
    """Lines that branch, not arcs."""
    masked: int = field(default=0, compare=False)
    """Hits that have an untaken branch, because a report with no branch data ran them too."""

    @classmethod
    def of(cls, marks: Iterable[Mark]) -> "Totals":
        """For lines of one file."""
        # Counting bytes is several times as quick as counting objects.
        kinds = bytes([mark.kind for mark in marks])
        hits, misses, partials, branch_hits, branch_misses, branch_partials, masked = map(kinds.count, _KINDS)
        return cls(
            files=int(bool(kinds)),
            hits=hits + branch_hits + masked,
            misses=misses + branch_misses,
            partials=partials + branch_partials,
            branches=branch_hits + branch_misses + branch_partials + masked,
            masked=masked,
        )

    @classmethod
    def over(cls, parts: Iterable["Totals"]) -> "Totals":
        """Their sum, with no object made for each step."""
        rows = [(part.files, part.hits, part.misses, part.partials, part.branches, part.masked) for part in parts]
        return cls(*map(sum, zip(*rows, strict=True)))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.over([self, other])

    @property
    def lines(self) -> int:
        return self.hits + self.misses + self.partials

    @property
    def percent(self) -> Fraction | None:
        """A partial earns nothing."""
        return Fraction(100 * self.hits, self.lines) if self.lines else None


@dataclass(frozen=True)
class FileCoverage:
    """Twelve bytes a line: its number, and a pointer to its mark."""

    numbers: Sequence[int] = field(default_factory=lambda: array("I"))
    """Ascending."""
    marks: tuple[Mark, ...] = ()
    formats: frozenset[str] = frozenset()
    """Of the reports that it came from."""

    @classmethod
    def of(cls, marks: Mapping[int, Mark], formats: frozenset[str] = frozenset()) -> "FileCoverage":
        numbers = sorted(marks)
        in_order = marks.values() if numbers == list(marks) else map(marks.__getitem__, numbers)
        return cls(array("I", struct.pack(f"{len(numbers)}I", *numbers)), tuple(in_order), formats)

    def __iter__(self) -> Iterator[tuple[int, Mark]]:
        return zip(self.numbers, self.marks, strict=True)

    def at(self, number: int) -> Mark | None:
        index = bisect_left(self.numbers, number)
        return self.marks[index] if index < len(self.numbers) and self.numbers[index] == number else None

    def unite(self, other: "FileCoverage") -> "FileCoverage":
        formats = self.formats | other.formats
        if self.numbers == other.numbers:
            return FileCoverage(self.numbers, tuple(map(unite_marks, self.marks, other.marks)), formats)
        marks = dict(self)
        for number, mark in other:
            marks[number] = unite_marks(mark, marks.get(number, mark))
        return FileCoverage.of(marks, formats)

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.marks)


@dataclass(frozen=True)
class RawReport:
    """One report, by the paths that its tool wrote."""

    name: str
    files: Mapping[str, FileCoverage]
    sources: tuple[str, ...] = ()
    """Folders that those paths may be relative to."""
    title: str = ""
    """What the report calls itself, which may be the name of a module."""
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The groups that a file is listed under, outermost first. They also start its key in `files`."""

    def path_of(self, key: str) -> str:
        """The path as the tool wrote it."""
        groups = self.groups.get(key)
        return key.removeprefix("/".join(groups) + "/") if groups else key


@dataclass(frozen=True)
class Coverage:
    """What one or more reports measured, by the repository's own paths."""

    files: Mapping[str, FileCoverage] = field(default_factory=dict)
    unmatched: tuple[str, ...] = ()
    """Report paths that fit no tracked file, or several. Sorted."""
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    """Tracked files that are not measured, each with a path in `unmatched` that could mean it."""

    @cached_property
    def totals(self) -> Totals:
        return Totals.over(file.totals for file in self.files.values())
