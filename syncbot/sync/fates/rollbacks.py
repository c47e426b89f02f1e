"""Patches that upstream took, and takes out again in the steps that are about to land."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from syncbot.git.trees import Change, Node
from syncbot.model.history import CommitId, TreeId
from syncbot.model.sync import Fate
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.fates.tracker import PatchRecord
from syncbot.sync.fates.transitions import ParentDiff

_NEIGHBOURS = 3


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
    neighbours: frozenset[bytes]
    """The lines around it, by which it is known wherever upstream moves it."""

    @property
    def landmarks(self) -> frozenset[bytes]:
        """A new file has no neighbours, and is known by its own lines."""
        return self.neighbours or frozenset(self.hunk.added[: 2 * _NEIGHBOURS])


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
                    yield _Taken(hunk, path, _around(forks, to))

    def _follow(self, taken: _Taken) -> Rollback | None:
        """Go through the steps that change the hunk's file, and on to another file when its code moves."""
        path, steps = self._first_path(taken), self._steps
        old, rollback = self._trees.file(self._base, path), None
        versions = iter(self._context.versions(path, steps).items())
        while version := next(versions, None):
            step, new = version
            if home := self._new_home(taken, step, old, new):
                path, new, steps = home.path, home.new, steps[steps.index(step) :]
                versions = iter(list(self._context.versions(path, steps).items())[1:])
            elif self._changes_by(taken, new, old):
                rollback = Rollback(step, path)
            elif self._changes_by(taken, old, new):
                rollback = None
            old = new
        # The merge may have kept the patch, or a person applied it again.
        kept = self._context.lines.change(old, self._trees.file(self._result, path))
        return None if _contains(kept, taken.hunk) else rollback

    def _first_path(self, taken: _Taken) -> str:
        """Upstream may have moved the code in an earlier sync."""
        if self._is_home(taken, self._trees.file(self._base, taken.path)):
            return taken.path
        files = self._changed_files.items()
        homes = (path for path, (node, text) in files if _mentions(text, taken) and self._is_home(taken, node))
        return next(homes, taken.path)

    def _new_home(self, taken: _Taken, step: CommitId, old: Node | None, new: Node | None) -> Change | None:
        """The change by which a step puts the hunk's code in another file."""
        has_left = self._is_home(taken, old) and not self._is_home(taken, new)
        is_alone = not taken.hunk.removed and self._changes_by(taken, new, old)
        if not has_left and not is_alone:
            return None
        for change in self._changes_in(step):
            has_come = self._is_home(taken, change.new) and not self._is_home(taken, change.old)
            if has_come or (is_alone and _contains(self._context.lines.change(change.old, change.new), taken.hunk)):
                return change
        return None

    def _is_home(self, taken: _Taken, node: Node | None) -> bool:
        """Whether a file has most of the lines around the hunk."""
        return 2 * len(self._context.lines.bag(node).keys() & taken.landmarks) > len(taken.landmarks)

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
            if found == hunk and (not taken.neighbours or not taken.neighbours.isdisjoint(_around(after, to))):
                return True
        return False

    def _changes_in(self, step: CommitId) -> Iterator[Change]:
        context = self._context
        return self._trees.diff(context.theirs(context.objects.commit(step).parent), context.theirs(step))

    @cached_property
    def _changed_files(self) -> dict[str, tuple[Node, bytes]]:
        """The text files that any step changes, as they are in the base."""
        paths = {change.path for step in self._steps for change in self._changes_in(step)}
        nodes = {path: self._trees.file(self._base, path) for path in sorted(paths)}
        return {path: (node, text) for path, node in nodes.items() if node and (text := self._trees.text(node))}


def _mentions(text: bytes, taken: _Taken) -> bool:
    """A quick look that spares splitting most files into lines."""
    return any(landmark in text for landmark in taken.landmarks)


def _around(texts: Sequence[bytes], span: slice) -> frozenset[bytes]:
    near = (*texts[max(0, span.start - _NEIGHBOURS) : span.start], *texts[span.stop : span.stop + _NEIGHBOURS])
    return frozenset(text for text in near if not lines.is_only_syntax(text))


def _sorted(texts: Sequence[bytes]) -> tuple[bytes, ...]:
    return tuple(sorted(text for text in texts if not lines.is_blank(text)))


def _net(hunk: _Hunk) -> lines.Bag:
    return lines.minus(Counter(hunk.added), Counter(hunk.removed))


def _contains(change: Mapping[bytes, int], hunk: _Hunk) -> bool:
    wanted = _net(hunk)
    return bool(wanted) and all(change.get(text, 0) / count >= 1 for text, count in wanted.items())
