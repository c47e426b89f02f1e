"""Telling a sync by its content, after a merge button took away its ancestry and its message.

Words, not lines, find the likeliest upstream commit, since hooks may have reformatted the sync. A merge then has to
confirm it. In doubt the answer is no: that costs a conflict at worst, where a wrong yes would skip upstream's changes.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from syncbot.git.objects import Commit
from syncbot.git.trees import Change, Node
from syncbot.model.history import CommitId, TreeId
from syncbot.sync import lines
from syncbot.sync.lines import Bag
from syncbot.sync.upstream import Position
from syncbot.sync.workbench import Workbench

_WORD = re.compile(rb"""[\w\x80-\xff]+|[^\w\s"',()]""")
_RECORD = re.compile(r"([0-9a-f]{40}) ([0-9a-f]{40}) ([0-9a-f]{40})")
_STEPS_TO_FIRST_SIGN = 20
_STEPS_BETWEEN_SIGNS = 200
_GUESSES = 3
_LONGEST_LINE = 200
"""No formatter leaves a longer one, so it is data, and counts as one word."""


class Found(NamedTuple):
    """The fork's commits from `first` to `last` are a sync to `upstream`."""

    first: CommitId
    last: CommitId
    upstream: CommitId

    @classmethod
    def parse(cls, text: str) -> "Found | None":
        record = _RECORD.fullmatch(text)
        return cls(*map(CommitId, record.groups())) if record else None


class _Guess(NamedTuple):
    distance: int
    """How many words the fork's change and upstream's differ by."""
    steps: int
    signs: int
    """How many of those steps brought the two closer."""


class Recogniser:
    def __init__(self, bench: Workbench, last_seen: CommitId | None) -> None:
        self._bench = bench
        self._last_seen = last_seen if last_seen and last_seen in bench.upstream else None
        self._steps = cache(self._list_steps)
        self._changes = cache(self._list_changes)
        self._words = cache(self._count_words)
        self._identities: set[tuple[str, str]] | None = None

    def is_copy(self, commit: Commit, position: Position) -> bool:
        """Whether it looks like an upstream commit that was rebased."""
        if self._identities is None:
            untaken = self._proposed - self._bench.upstream.ancestors(position.held)
            self._identities = {(each.author, each.subject) for each in map(self._bench.objects.commit, untaken)}
        return (commit.author, commit.subject) in self._identities

    def find(self, run: Sequence[Commit], position: Position, are_copies: bool) -> Found | None:
        if not position.held or not all(commit in self._bench.upstream for commit in position.held):
            return None
        steps = self._steps(position)
        if not steps:
            return None
        view = self._bench.view
        before, after = view.without_kept(self._bench.tree(run[0].parents[0])), view.without_kept(run[-1].tree)
        count = 0
        for guess in sorted(self._guesses(position, steps, before, after))[:_GUESSES]:
            commit = steps[guess.steps - 1]
            # What the bot never proposed, and is no more than one step, is a patch that upstream went on to take.
            is_plausible = commit in self._proposed or (guess.signs > 1 and not are_copies)
            may_override = commit in self._proposed and guess.signs > 1 and not are_copies
            if is_plausible and self._holds(position, commit, before, after, may_override):
                count = guess.steps
                break
        if count or self._bench.tree(run[0].parents[0]) == run[-1].tree:
            count = self._extend(position, steps, count, after)
        return Found(run[0].id, run[-1].id, steps[count - 1]) if count else None

    @cached_property
    def _proposed(self) -> set[CommitId]:
        return self._bench.upstream.ancestors([self._last_seen]) if self._last_seen else set()

    def _list_steps(self, position: Position) -> list[CommitId]:
        """After a rewrite it is the old history that a sync may have come from."""
        is_withdrawn = self._last_seen and not self._bench.upstream.is_current(self._last_seen)
        is_release = self._last_seen in self._bench.target.releases and position.commit == self._last_seen
        return self._bench.upstream.steps(position, self._last_seen if is_withdrawn and not is_release else None)

    def _list_changes(self, previous: Position, commit: CommitId) -> list[Change]:
        return list(self._bench.trees.diff(self._bench.base(previous, commit), self._bench.theirs(commit)))

    def _count_words(self, old: Node | None, new: Node | None) -> Bag:
        added: list[bytes] = []
        removed: list[bytes] = []
        for line, count in lines.change(self._bench.trees, old, new).items():
            is_prose = len(line) <= _LONGEST_LINE and not line.startswith(b"\0")
            (added if count > 0 else removed).extend((_WORD.findall(line) if is_prose else [line]) * abs(count))
        return lines.minus(Counter(added), Counter(removed))

    def _guesses(
        self, position: Position, steps: Sequence[CommitId], before: TreeId, after: TreeId
    ) -> Iterator[_Guess]:
        touched = {change.path: change for change in self._bench.trees.diff(before, after)}
        unexplained: dict[str, Bag] = {}
        strayed: dict[str, Node | None] = {}
        distance, signs, patience = 0, 0, _STEPS_TO_FIRST_SIGN if touched else 0
        for number, commit in enumerate(steps, 1):
            if patience <= 0:
                return
            changes, earlier = self._changes(position, commit), distance
            is_sign, position = False, Position((commit,))
            for path, old, new in changes:
                if path not in touched:
                    # A file that the fork's change left alone counts as one word, until upstream rolls it back.
                    was_clean = strayed.setdefault(path, old) == old
                    distance += was_clean - (strayed[path] == new)
                    continue
                own = self._words(touched[path].old, touched[path].new)
                rest = unexplained.get(path) or unexplained.setdefault(path, dict(own))
                for word, count in self._words(old, new).items():
                    left = rest.get(word, 0)
                    rest[word] = left - count
                    distance += abs(left - count) - abs(left)
                    is_sign |= count * own.get(word, 0) > 0
            signs += is_sign
            if distance < earlier:
                yield _Guess(distance, number, signs)
                patience = _STEPS_BETWEEN_SIGNS
            elif changes and not is_sign:
                patience -= not signs or distance > earlier

    def _holds(self, position: Position, commit: CommitId, before: TreeId, after: TreeId, may_override: bool) -> bool:
        """Whether `after` has all that upstream changed up to `commit`, and got some of it since `before`.

        With `may_override`, a person may have settled conflicts with the fork's patches in any way.
        """
        bench, trees = self._bench, self._bench.trees
        base, theirs = bench.base(position, commit), bench.theirs(commit)
        merged, has_evidence = bench.merger.merge(base, after, theirs), False
        for path, old, new in trees.diff(base, theirs):
            was, now = trees.file(before, path), trees.file(after, path)
            conflicts = path in merged.paths
            if now == new or (not conflicts and now and trees.file(merged.tree, path) == now):
                has_evidence |= now != was
                continue
            wanted = self._words(old, new)
            if conflicts and wanted and self._is_same_edit(Change(path, was, now), Change(path, old, new)):
                has_evidence = True
            elif conflicts and may_override and was != old:
                continue
            elif now == old or not any(_covers(self._words(start, now), wanted) for start in (was, old)):
                return False
        return has_evidence

    def _is_same_edit(self, ours: Change, theirs: Change) -> bool:
        """The same words changed in lines that begin alike, or upstream's lines added beside the fork's."""
        mine, upstreams = (lines.change(self._bench.trees, each.old, each.new) for each in (ours, theirs))
        if mine and mine == {line: count for line, count in upstreams.items() if count > 0}:
            return True
        now, wanted = (lines.bag(self._bench.trees, each.new) for each in (ours, theirs))
        if any(count < 0 and now[line] > wanted[line] for line, count in upstreams.items()):
            return False
        starts = [{word for line in bag for word in _WORD.findall(line)[:1]} for bag in (mine, upstreams)]
        return self._words(ours.old, ours.new) == self._words(theirs.old, theirs.new) and starts[0] >= starts[1]

    def _extend(self, position: Position, steps: Sequence[CommitId], count: int, after: TreeId) -> int:
        """Steps that were proposed and change nothing in the fork, such as those in kept paths, came along."""
        position = Position((steps[count - 1],)) if count else position
        for number, commit in enumerate(steps[count:], count + 1):
            if commit not in self._proposed or number > count + _STEPS_TO_FIRST_SIGN:
                break
            merged = self._bench.merger.merge(self._bench.base(position, commit), after, self._bench.theirs(commit))
            if merged.clean and merged.tree == after:
                count, position = number, Position((commit,))
        return count


def _covers(change: Bag, wanted: Bag) -> bool:
    return all(change.get(word, 0) / count >= 1 for word, count in wanted.items())
