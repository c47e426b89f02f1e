"""Lines of a patch vanished in a person's merge. Had upstream made the same change?"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise

from syncbot.git.trees import Node
from syncbot.model.history import CommitId
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.fates.ownership import OwnedLine
from syncbot.sync.fates.similar import squeezed
from syncbot.sync.fates.trail import Trails
from syncbot.sync.fates.transitions import ParentDiff


class UpstreamsChanges:
    """What upstream did at any of the steps that one merge brought in."""

    def __init__(self, context: SyncContext, trails: Trails, diff: ParentDiff) -> None:
        self._context = context
        self._trails = trails
        self._diff = diff
        self._ever_changed = cache(self._list_ever_changed)
        self._rewritten = cache(self._list_rewritten)

    def took(self, owned: Sequence[OwnedLine]) -> list[OwnedLine]:
        """Of one patch's lines in one file, those that upstream made its own."""
        path = owned[0].path
        taken = [line for line in owned if self._has_taken(line)]
        added = [line.text for line in owned if line.essential and line.sign > 0]
        is_file_gone = not self._context.trees.file(self._diff.after, path)
        if added and len(taken) < len(owned) and is_file_gone:
            for change in self._net_changes:
                if all(change.get(text, 0) > 0 for text in added):
                    return list(owned)
        rest = {(line.text, line.sign) for line in set(owned).difference(taken) if line.essential}
        elsewhere = self._taken_after_a_move(path, rest) if rest else set()
        return taken + [line for line in owned if (line.text, line.sign) in elsewhere]

    def _taken_after_a_move(self, path: str, wanted: set[tuple[bytes, int]]) -> set[tuple[bytes, int]]:
        """The fork's changes to a file that upstream made in another, once it had moved their code there."""
        reader, found = self._context.lines, set()
        before, _, base, theirs = self._diff.files(self._context.trees, path)
        for hunk in reader.hunks(base, before):
            change = lines.signed(hunk.net)
            if change.isdisjoint(wanted) or self._trails.is_home(hunk.neighbours, theirs):
                continue
            for each in self._trails.follow(hunk.neighbours, path, base, self._steps):
                if (
                    each.path != path
                    and not each.has_moved
                    and change <= lines.signed(reader.change(each.old, each.new))
                ):
                    found |= change
        return found

    def _has_taken(self, line: OwnedLine) -> bool:
        if (_unformatted(line.text), line.sign) not in self._ever_changed(line.path):
            return False
        return line.sign > 0 or line.text not in self._rewritten(line.path)

    def _list_ever_changed(self, path: str) -> set[tuple[bytes, int]]:
        found = set()
        total: Counter[bytes] = Counter()
        for old, new in pairwise(self._versions(path)):
            change = self._context.lines.change(old, new)
            touched = list(map(_unformatted, change))
            for text, count in zip(touched, change.values(), strict=True):
                total[text] += count
            found |= {(text, 1 if total[text] > 0 else -1) for text in touched if total[text]}
        return found

    def _list_rewritten(self, path: str) -> set[bytes]:
        """Lines that upstream did not remove but replaced, with others than the fork had."""
        before, _, base, theirs = self._diff.files(self._context.trees, path)
        forks, hunks = self._context.lines.bag(before), self._context.lines.hunks(base, theirs)
        return {text for hunk in hunks if any(each not in forks for each in hunk.added) for text in hunk.removed}

    def _versions(self, path: str) -> list[Node | None]:
        _, _, base, theirs = self._diff.files(self._context.trees, path)
        between = self._context.versions(path, self._steps).values() if self._steps else ()
        return [base, *between, theirs]

    @cached_property
    def _steps(self) -> Sequence[CommitId]:
        upstream, since, until = self._context.upstream, self._diff.since, self._diff.until.commit
        return upstream.steps(since, until) if until and until in upstream and since.held else []

    @cached_property
    def _net_changes(self) -> list[lines.Bag]:
        changes = self._context.trees.diff(self._diff.base, self._diff.theirs)
        return [self._context.lines.change(old, new) for _, old, new in changes if new]


def _unformatted(text: bytes) -> bytes:
    return squeezed(text) or text
