"""Lines of a patch vanished in a merge that a person made. Did upstream take them, or did the person rework them?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import product

from syncbot.git.merge import Merged
from syncbot.model.history import TreeId
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.lines import Bag
from syncbot.sync.patches.marks import Mark, Marks, take
from syncbot.sync.patches.shifts import Shift

_ALIKE = 0.6
_MOST_COMPARISONS = 10_000


class Inquest:
    def __init__(self, context: SyncContext, shift: Shift) -> None:
        self._context = context
        self._trees = context.trees
        self._shift = shift
        self._ever_changed = cache(self._list_ever_changed)
        self._rewritten = cache(self._list_rewritten)

    def is_gits_doing(self, path: str) -> bool:
        """Whether the file is just what git would have made of it."""
        merged, made = self._merged, self._trees.file(self._shift.after, path)
        return bool(made or merged.clean) and path not in merged.paths and self._trees.file(merged.tree, path) == made

    def upstream_took(self, marks: Sequence[Mark]) -> list[Mark]:
        """Of one patch's marks in one file, those that upstream made its own at some step."""
        path = marks[0].path
        taken = [
            mark
            for mark in marks
            if (mark.line, mark.sign) in self._ever_changed(path)
            and (mark.sign > 0 or mark.line not in self._rewritten(path))
        ]
        added = [mark.line for mark in marks if mark.essential and mark.sign > 0]
        if added and len(taken) < len(marks) and not self._trees.file(self._shift.after, path):
            for _, old, new in self._trees.diff(self._shift.base, self._shift.theirs):
                gained = lines.change(self._trees, old, new)
                if all(gained.get(line, 0) > 0 for line in added):
                    return list(marks)
        return taken

    def hand_over(self, gone: Sequence[Mark], new: dict[str, Bag], marks: Marks) -> list[Mark]:
        """Give new lines to the patches whose lines they replace. Returns the marks that nothing replaced."""
        by_path = defaultdict(list)
        for mark in gone:
            by_path[mark.path].append(mark)
        reworked: set[Mark] = set()
        for path, here in by_path.items():
            for old, fresh, sign in self._replacements(path, here, new.get(path, {})):
                reworked |= _bequeath(old, [(path, line) for line in fresh], sign, new, marks, in_place=True)
        for (path, here), sign in product(by_path.items(), (1, -1)):
            rest = [mark for mark in here if mark not in reworked and mark.sign == sign and _is_text(mark.line)]
            elsewhere = [(other, line) for other in new if rest and other != path for line in new[other]]
            reworked |= _bequeath(rest, elsewhere, sign, new, marks, in_place=False)
        return [mark for mark in gone if mark not in reworked]

    def _replacements(self, path: str, gone: list[Mark], new: Bag) -> Iterator[tuple[list[Mark], list[bytes], int]]:
        """Added lines are reworked on the fork's side. Removed ones change on upstream's, and may stay removed."""
        shift, owners = self._shift, defaultdict(list)
        for mark in gone:
            owners[mark.line, mark.sign].append(mark)
        sides = [(shift.before, shift.after, 1), (shift.theirs, shift.after, 1), (shift.base, shift.theirs, -1)]
        for before, after, sign in sides if new else ():
            old_lines, new_lines = self._contents(before, path), self._contents(after, path)
            for at, to in lines.edits(old_lines, new_lines):
                fresh = [line for line in new_lines[to] if new.get(line, 0) * sign > 0 and not lines.is_blank(line)]
                if fresh and (old := [mark for line in old_lines[at] for mark in owners.pop((line, sign), ())]):
                    yield old, fresh, sign

    @cached_property
    def _merged(self) -> Merged:
        return self._context.merger.merge(self._shift.base, self._shift.before, self._shift.theirs)

    @cached_property
    def _versions(self) -> list[TreeId]:
        """Upstream before the merge, and after each step that the merge brought in."""
        context, since, until = self._context, self._shift.since, self._shift.until.commit
        if not until or until not in context.upstream or not (base := context.upstream.base(since, until)):
            return [self._shift.base, self._shift.theirs]
        return [
            context.view.imported(tree) for tree in (base, *map(context.tree, context.upstream.steps(since, until)))
        ]

    def _list_ever_changed(self, path: str) -> set[tuple[bytes, int]]:
        first, *later = dict.fromkeys(self._trees.file(tree, path) for tree in self._versions)
        changes = (lines.change(self._trees, first, version) for version in later)
        return {(line, 1 if count > 0 else -1) for change in changes for line, count in change.items()}

    def _list_rewritten(self, path: str) -> set[bytes]:
        """Lines that upstream did not remove but replaced."""
        old, new = self._contents(self._versions[0], path), self._contents(self._versions[-1], path)
        return {line for at, to in lines.edits(old, new) if new[to] for line in old[at]}

    def _contents(self, tree: TreeId, path: str) -> list[bytes]:
        return lines.contents(self._trees, self._trees.file(tree, path))


def _is_text(line: bytes) -> bool:
    return not lines.is_blank(line) and not line.startswith(b"\0")


def _bequeath(
    old: Sequence[Mark],
    fresh: Sequence[tuple[str, bytes]],
    sign: int,
    new: dict[str, Bag],
    marks: Marks,
    in_place: bool,
) -> set[Mark]:
    """Each fresh line goes to the patch with the most similar old line. Returns the old marks that have heirs."""
    owners = {mark.patch for mark in old}
    compares = len(old) * len(fresh) <= _MOST_COMPARISONS and (len(owners) > 1 or not in_place)
    heirs, is_rewrite = set(), in_place
    for path, line in fresh if old else ():
        scores = [SequenceMatcher(None, mark.line.strip(), line.strip()).ratio() for mark in old] if compares else [0.0]
        is_alike = max(scores) >= _ALIKE
        if new[path].get(line, 0) * sign > 0 and (is_alike or in_place):
            like = old[scores.index(max(scores))]
            take(new[path], line, sign)
            moved_from = like.moved_from or (None if in_place else like.path)
            marks.add(Mark(like.patch, path, line, sign, sign > 0 or like.essential, moved_from))
            heirs.add(like.patch)
            is_rewrite &= not is_alike
    # Lines that resemble none of the old ones stand for them all.
    return {mark for mark in old if mark.patch in heirs or is_rewrite}
