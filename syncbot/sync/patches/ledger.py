"""Following each patch, line by line, through the fork's history.

A patch opens a mark for every line that it adds or removes. A mark closes when the fork stops differing from upstream
in that line, and the commit that closes it tells why. Each commit is read once, and only in the files that it changed
in another way than upstream did.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from syncbot.git.objects import Commit
from syncbot.model.history import CommitId
from syncbot.model.sync import Fate
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.lines import EXISTS, REORDERED, Bag
from syncbot.sync.patches.inquest import Inquest
from syncbot.sync.patches.marks import Mark, Marks, grouped, take
from syncbot.sync.patches.shifts import Shift
from syncbot.sync.position.history import Role


@dataclass(frozen=True)
class End:
    fate: Fate
    by: Commit | None


@dataclass
class Account:
    commit: Commit
    end: End | None = None
    """How the last of its essential marks closed, other than by being lost."""
    lost: dict[Mark, End] = field(default_factory=dict)


class Ledger:
    def __init__(self, context: SyncContext) -> None:
        self._context = context
        self._trees = context.trees
        self.marks = Marks()
        self.accounts: dict[CommitId, Account] = {}
        self._lost: dict[tuple[bytes, int], list[Mark]] = defaultdict(list)

    def enter(self, shift: Shift) -> None:
        paths = [path for path in shift.paths(self._trees, self._context.view.into) if self._counts(shift, path)]
        # What the bot's merges add belongs to no patch, so unless a mark closes there is no need to read it.
        first = [path for path in paths if self.marks.any_at(path) or not shift.by_bot]
        new = {path: self._own_change(shift, path) for path in first}
        gone = [mark for path, change in new.items() for mark in self.marks.cancel(path, change)]
        if gone:
            new |= {path: self._own_change(shift, path) for path in paths if path not in new}
            gone = self.marks.follow(gone, new, by_upstream=shift.role in (Role.SYNC, Role.MERGE))
        if shift.role is Role.PATCH:
            self._close(gone, End(Fate.SUPERSEDED, shift.commit))
            if paths:
                self._open(shift, new)
        elif shift.role is Role.FIX:
            Inquest(self._context, shift).hand_over(gone, new, self.marks)
        elif shift.by_bot:
            self._close(gone, End(Fate.UPSTREAMED, shift.commit))
        else:
            self._judge(shift, gone, new)

    def _counts(self, shift: Shift, path: str) -> bool:
        """Upstream's change to a kept path is no change of the fork's, unless a person's merge took it."""
        if not self._context.view.keeps(path):
            return True
        return self._trees.file(shift.before, path) != self._trees.file(shift.after, path)

    def _own_change(self, shift: Shift, path: str) -> Bag:
        change = shift.own_change(self._trees, path)
        if shift.role is Role.PATCH:
            return change or {REORDERED: 1}
        is_upstreams = self._trees.file(shift.after, path) == self._trees.file(shift.theirs, path)
        if shift.role is Role.SYNC and is_upstreams and (count := self.marks.count(path, REORDERED)):
            change[REORDERED] = -count
        return change

    def _judge(self, shift: Shift, gone: list[Mark], new: dict[str, Bag]) -> None:
        """A person's merge may do anything to a patch, and may be a patch itself."""
        inquest, doubtful = Inquest(self._context, shift), []
        takes_upstream = shift.since.held != shift.until.held
        for (_, path), group in grouped(_without_relocations(gone)).items():
            took = group if inquest.is_gits_doing(path) else inquest.upstream_took(group)
            taken = {mark for mark in took if mark.essential}
            self._close(taken, End(Fate.UPSTREAMED if takes_upstream else Fate.SUPERSEDED, shift.commit))
            doubtful += [mark for mark in group if mark not in taken]
        dropped = inquest.hand_over(doubtful, new, self.marks)
        self._close(dropped, End(Fate.LOST if takes_upstream and shift.since.held else Fate.SUPERSEDED, shift.commit))
        new = {path: change for path, change in new.items() if self._is_authored(shift, path)}
        _cancel_relocations(new)
        if any(not lines.is_blank(line) for change in new.values() for line in change):
            self._open(shift, new)

    def _is_authored(self, shift: Shift, path: str) -> bool:
        """An import is no patch for the files that it leaves out, nor the first one for the fork's other files."""
        if not shift.commit or len(shift.commit.parents) > 1:
            return True
        before, after, theirs = (self._trees.file(tree, path) for tree in (shift.before, shift.after, shift.theirs))
        return bool(before or after) if shift.since.held else bool(after and theirs)

    def _open(self, shift: Shift, new: dict[str, Bag]) -> None:
        if not shift.commit:
            return
        self.accounts[shift.commit.id] = Account(shift.commit)
        opened = []
        for path, change in new.items():
            incidental = self._incidental(shift, path, change)
            for line, count in change.items():
                sign, essential = 1 if count > 0 else -1, line not in incidental and not lines.is_blank(line)
                opened += [Mark(shift.commit.id, path, line, sign, essential) for _ in range(abs(count))]
        has_essentials = any(mark.essential for mark in opened)
        for mark in opened:
            mark.essential |= not has_essentials
            self.marks.add(mark)
            if mark.essential and (lost := self._lost.get((mark.line, mark.sign))):
                account = self.accounts[lost[-1].patch]
                del account.lost[lost.pop()]
                account.end = End(Fate.SUPERSEDED, shift.commit)

    def _incidental(self, shift: Shift, path: str, change: Bag) -> set[bytes]:
        removed = {line for line, count in change.items() if count < 0 and line != EXISTS}
        if change.get(EXISTS):
            return removed | ({EXISTS} if change[EXISTS] > 0 and len(change) > 1 else set())
        if not removed or len(removed) == len(change):
            return set()
        old, new = (lines.contents(self._trees, self._trees.file(tree, path)) for tree in (shift.before, shift.after))
        return removed - {line for at, to in lines.edits(old, new) if not new[to] for line in old[at]}

    def _close(self, marks: Iterable[Mark], end: End) -> None:
        for mark in marks:
            if mark.essential and end.fate is Fate.LOST:
                self.accounts[mark.patch].lost[mark] = end
                self._lost[mark.line, mark.sign].append(mark)
            elif mark.essential:
                self.accounts[mark.patch].end = end


def _without_relocations(gone: list[Mark]) -> list[Mark]:
    """A line that a patch only moved to another file is still upstream's to change."""
    signs = {(mark.patch, mark.line, mark.sign) for mark in gone}
    undone = {mark.patch for mark in gone if mark.line == EXISTS}
    return [mark for mark in gone if mark.patch in undone or (mark.patch, mark.line, -mark.sign) not in signs]


def _cancel_relocations(new: dict[str, Bag]) -> None:
    """Upstream's edit to a file that the fork renamed shows as missing in one place and added in another."""
    missing = {line: change for change in new.values() for line, count in change.items() if count < 0}
    for change in new.values():
        for line in [line for line, count in change.items() if count > 0 and line in missing.get(line, ())]:
            times = min(change[line], -missing[line][line])
            take(change, line, 1, times)
            take(missing[line], line, -1, times)
