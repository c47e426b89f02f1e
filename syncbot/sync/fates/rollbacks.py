"""Patches that upstream took, and takes out again in the steps that are about to land."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from syncbot.git.trees import Node
from syncbot.model.history import CommitId, TreeId
from syncbot.model.sync import Fate
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.fates.tracker import PatchRecord
from syncbot.sync.fates.trail import Landmarks, around, changes_in, is_home, trail
from syncbot.sync.fates.transitions import ParentDiff

_LINES_THAT_MARK_A_NEW_FILE = 6


class Rollback(NamedTuple):
    step: CommitId
    path: str


class _Hunk(NamedTuple):
    """Its lines are sorted and not blank, since diffs differ in where they place a hunk among like lines."""

    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]


class _Taken(NamedTuple):
    """A hunk of a patch that upstream took."""

    hunk: _Hunk
    path: str
    """Where it was just before."""
    neighbours: Landmarks
    """The lines around it, by which it is known wherever upstream moves it."""

    @property
    def landmarks(self) -> Landmarks:
        """A new file has no neighbours, and is known by its own lines."""
        return self.neighbours or frozenset(self.hunk.added[:_LINES_THAT_MARK_A_NEW_FILE])


class Rollbacks:
    """`steps` lead on from upstream's `base`, and leave the fork at `result`."""

    def __init__(self, context: SyncContext, base: TreeId, steps: Sequence[CommitId], result: TreeId) -> None:
        self._context = context
        self._trees = context.trees
        self._base, self._steps, self._result = base, steps, result

    def of(self, record: PatchRecord) -> Rollback | None:
        rollbacks = (self._follow(taken) for taken in self._taken_hunks(record)) if self._steps else ()
        return next(filter(None, rollbacks), None)

    def _taken_hunks(self, record: PatchRecord) -> Iterator[_Taken]:
        """As they differed from upstream when it took them, which a later patch or a person may have changed."""
        context = self._context
        taken: dict[tuple[ParentDiff, str], set[tuple[bytes, int]]] = defaultdict(set)
        for line, ending in record.endings.items():
            for diff in ending.transition.diffs if ending.fate is Fate.UPSTREAMED else ():
                taken[diff, line.path].add((line.text, line.sign))
        for (diff, path), own in taken.items():
            upstreams, forks = (
                context.lines.contents(self._trees.file(tree, path)) for tree in (diff.base, diff.before)
            )
            for at, to in context.differ.edits(upstreams, forks):
                hunk = _Hunk(_sorted(upstreams[at]), _sorted(forks[to]))
                if not own.isdisjoint(lines.signed(_net(hunk))):
                    yield _Taken(hunk, path, around(forks, to))

    def _follow(self, taken: _Taken) -> Rollback | None:
        path = self._first_path(taken)
        sightings = list(trail(self._context, taken.landmarks, path, self._trees.file(self._base, path), self._steps))
        rollback = None
        for each in (each for each in sightings if not each.has_moved):
            if self._changes_by(taken, each.new, each.old) and not self._moves_alone(taken.hunk, each.step):
                rollback = Rollback(each.step, each.path)
            elif self._changes_by(taken, each.old, each.new):
                rollback = None
        if not rollback:
            return None
        # The merge may have kept the patch, or a person applied it again.
        last = sightings[-1]
        return None if self._changes_by(taken, last.new, self._trees.file(self._result, last.path)) else rollback

    def _first_path(self, taken: _Taken) -> str:
        """Upstream may have moved the code in an earlier sync."""
        context, landmarks = self._context, taken.landmarks
        if is_home(context, landmarks, self._trees.file(self._base, taken.path)):
            return taken.path
        for path, (node, text) in self._changed_files.items():
            # The first look spares splitting most files into lines.
            if any(landmark in text for landmark in landmarks) and is_home(context, landmarks, node):
                return path
        return taken.path

    def _moves_alone(self, hunk: _Hunk, step: CommitId) -> bool:
        """Whether the step puts added lines elsewhere, without the code around them."""
        changes = changes_in(self._context, step)
        return not hunk.removed and any(
            _contains(self._context.lines.change(old, new), hunk) for _, old, new in changes
        )

    def _changes_by(self, taken: _Taken, old: Node | None, new: Node | None) -> bool:
        """Whether the hunk is applied from one version to the other."""
        context, hunk = self._context, taken.hunk
        if not _contains(context.lines.change(old, new), hunk):
            return False
        before, after = context.lines.contents(old), context.lines.contents(new)
        for at, to in context.differ.edits(before, after):
            found = _Hunk(_sorted(before[at]), _sorted(after[to]))
            if hunk.added and hunk.removed and _contains(_net(found), hunk):
                return True
            # Lines that come or go along with the code around them, or in another place, are not this hunk.
            if found == hunk and (not taken.neighbours or not taken.neighbours.isdisjoint(around(after, to))):
                return True
        return False

    @cached_property
    def _changed_files(self) -> dict[str, tuple[Node, bytes]]:
        """The text files that any step changes, as they are in the base."""
        paths = {change.path for step in self._steps for change in changes_in(self._context, step)}
        nodes = {path: self._trees.file(self._base, path) for path in sorted(paths)}
        return {path: (node, text) for path, node in nodes.items() if node and (text := self._trees.text(node))}


def _sorted(texts: Sequence[bytes]) -> tuple[bytes, ...]:
    return tuple(sorted(text for text in texts if not lines.is_blank(text)))


def _net(hunk: _Hunk) -> lines.Bag:
    return lines.minus(Counter(hunk.added), Counter(hunk.removed))


def _contains(change: Mapping[bytes, int], hunk: _Hunk) -> bool:
    wanted = _net(hunk)
    return bool(wanted) and all(change.get(text, 0) / count >= 1 for text, count in wanted.items())
