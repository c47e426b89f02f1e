"""Carrying a patch after code that upstream moved to another file, which git's renames do not follow.

A hunk moves only if its code left the old file, and exactly one new place fits it better than any lookalike that was
there before. The result is then merged by git, like any other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from syncbot.git.trees import Node, Trees
from syncbot.model.history import TreeId
from syncbot.sync.lines import edits, is_blank

_CONTEXT = 10
_LEAST_EVIDENCE = 2

Lines = Sequence[bytes]


class _Fit(NamedTuple):
    path: str
    start: int
    above: Lines
    """The context that is the same here as in the old place."""
    below: Lines


@dataclass(frozen=True)
class _Hunk:
    path: str
    start: int
    above: Lines
    removed: Lines
    added: Lines
    below: Lines

    def fits(self, path: str, lines: Lines) -> Iterator[_Fit]:
        size = len(self.removed)
        for start in self._starts(lines):
            if tuple(lines[start : start + size]) == self.removed:
                above = _common(self.above[::-1], lines[max(0, start - _CONTEXT) : start][::-1])[::-1]
                below = _common(self.below, lines[start + size : start + size + _CONTEXT])
                yield _Fit(path, start, above, below)

    def evidence(self, fit: _Fit) -> list[bytes]:
        return [line for line in (*fit.above, *self.removed, *fit.below) if not is_blank(line)]

    def is_anchored(self, fit: _Fit) -> bool:
        """Whether the lines that the hunk touches came along. A blank line or the file's end parts it from the rest."""
        edge = self.removed or self.added
        touches_above = bool(self.above) and not is_blank(self.above[-1]) and not is_blank(edge[0])
        touches_below = bool(self.below) and not is_blank(self.below[0]) and not is_blank(edge[-1])
        if (touches_above and not fit.above) or (touches_below and not fit.below):
            return False
        between = not all(map(is_blank, fit.above)) and not all(map(is_blank, fit.below))
        return bool(self.removed) or touches_above or touches_below or between

    def _starts(self, lines: Lines) -> list[int]:
        if self.removed:
            return [index for index, line in enumerate(lines) if line == self.removed[0]]
        after = {index + 1 for index, line in enumerate(lines) if self.above and line == self.above[-1]}
        return sorted(after | {index for index, line in enumerate(lines) if self.below and line == self.below[0]})


def follow(
    trees: Trees, base: TreeId, ours: TreeId, theirs: TreeId, conflicted: Collection[str]
) -> tuple[TreeId, TreeId] | None:
    """`ours` without the hunks whose code moved, and `theirs` with them. None if there are no such hunks."""
    changes = {change.path: change for change in trees.diff(base, theirs)}
    hunks = [
        hunk
        for path, change in changes.items()
        if change.old and (path in conflicted or not change.new)
        for hunk in _hunks(trees, path, change.old, trees.file(ours, path))
    ]
    if not hunks:
        return None
    best_lookalike = [_LEAST_EVIDENCE - 1] * len(hunks)
    found: list[list[_Fit]] = [[] for _ in hunks]
    for path, change in changes.items():
        old, new = trees.lines(change.old), trees.lines(change.new)
        for index, hunk in enumerate(hunks):
            lookalikes = (fit for fit in hunk.fits(path, old) if (fit.path, fit.start) != (hunk.path, hunk.start))
            best_lookalike[index] = max([best_lookalike[index], *(len(hunk.evidence(fit)) for fit in lookalikes)])
            found[index] += hunk.fits(path, new)
    moves: dict[_Hunk, _Fit] = {}
    for hunk, fits, bar in zip(hunks, found, best_lookalike, strict=True):
        match [fit for fit in fits if len(hunk.evidence(fit)) > bar]:
            case [fit] if fit.path != hunk.path and hunk.is_anchored(fit):
                if _has_left(hunk.evidence(fit), trees.lines(changes[hunk.path].new)):
                    moves[hunk] = fit
    if not moves:
        return None
    stay = _patched(trees, base, [(hunk.path, hunk.start, hunk) for hunk in hunks if hunk not in moves])
    arrive = _patched(trees, theirs, [(fit.path, fit.start, hunk) for hunk, fit in moves.items()])
    if stay is None or arrive is None:
        return None
    left = {hunk.path: stay.get(hunk.path, changes[hunk.path].old) for hunk in moves}
    return trees.edit(ours, left), trees.edit(theirs, arrive)


def _hunks(trees: Trees, path: str, base: Node, ours: Node | None) -> list[_Hunk]:
    if not ours or ours == base or ours.mode != base.mode:
        return []
    old, new = tuple(trees.lines(base)), tuple(trees.lines(ours))
    return [
        _Hunk(path, at.start, old[max(0, at.start - _CONTEXT) : at.start], old[at], new[to], old[at.stop :][:_CONTEXT])
        for at, to in (edits(old, new) if old and new else ())
    ]


def _has_left(evidence: Lines, remaining: Lines) -> bool:
    """A shim may keep a signature. If more stays, upstream made a copy and edited the original."""
    still_there = set(remaining)
    return 2 * sum(line in still_there for line in evidence) <= len(evidence)


def _patched(trees: Trees, tree: TreeId, placed: Sequence[tuple[str, int, _Hunk]]) -> dict[str, Node | None] | None:
    """The files with each hunk applied at its line, or None if two of them meet."""
    by_path = defaultdict(list)
    for path, start, hunk in placed:
        by_path[path].append((start, hunk))
    files: dict[str, Node | None] = {}
    for path, hunks in by_path.items():
        node = trees.file(tree, path)
        lines = trees.lines(node)
        assert node
        limit = len(lines) + 1
        for start, hunk in sorted(hunks, key=lambda each: -each[0]):
            if start + len(hunk.removed) >= limit:
                return None
            lines[start : start + len(hunk.removed)], limit = hunk.added, start
        if not all(line.endswith((b"\n", b"\r")) for line in lines[:-1]):
            return None
        files[path] = Node(node.mode, trees.objects.write("blob", b"".join(lines)))
    return files


def _common(one: Lines, other: Lines) -> Lines:
    shorter = min(len(one), len(other))
    return one[: next((index for index in range(shorter) if one[index] != other[index]), shorter)]
