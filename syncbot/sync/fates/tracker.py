"""Following each patch, line by line, through the fork's history.

A patch owns every line that it adds or removes, until the fork stops differing from upstream in that line. The commit
at which that happens tells why. As in `git blame`, each branch has its own owners, and a merge joins them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from syncbot.git.objects import Commit
from syncbot.model.history import CommitId
from syncbot.model.sync import Fate
from syncbot.sync import lines
from syncbot.sync.context import SyncContext
from syncbot.sync.fates.ownership import OwnedLine, Ownership, by_patch_and_path, take
from syncbot.sync.fates.rework import find_rework, follow_moves, trimmed_lines
from syncbot.sync.fates.similar import squeezed
from syncbot.sync.fates.trail import Trails
from syncbot.sync.fates.transitions import ParentDiff, Transition
from syncbot.sync.fates.twins import Twins
from syncbot.sync.fates.upstreamed import UpstreamsChanges
from syncbot.sync.lines import EXISTS, REORDERED, Bag
from syncbot.sync.position.history import Role

_WORDS_OF_A_DISTINCTIVE_LINE = 4
"""Such a line mends a loss in whichever file it comes back."""


class Ending(NamedTuple):
    """Why a line stopped being the fork's."""

    fate: Fate
    transition: Transition

    @property
    def by(self) -> Commit | None:
        return self.transition.commit


@dataclass
class PatchRecord:
    commit: Commit
    endings: dict[OwnedLine, Ending] = field(default_factory=dict)
    """Of its essential lines, oldest first."""
    undone_by: Commit | None = None
    """For a revert, which owns no line: the commit that brought back what it reverted."""


class _Branch(NamedTuple):
    owners: Ownership
    transitions: int
    """A bit for each transition that led here."""


@dataclass
class _Parent:
    """One parent's view of a transition, as far as it has been worked out."""

    diff: ParentDiff
    owners: Ownership
    paths: dict[str, None]
    new: dict[str, Bag] = field(default_factory=dict)
    gone: list[OwnedLine] = field(default_factory=list)


class Tracker:
    def __init__(self, context: SyncContext, transitions: Sequence[Transition], tip: CommitId | None) -> None:
        """`tip` names the transition at which the fork stands, unless the last one is the sync being prepared."""
        self._context = context
        self._trees = context.trees
        self._trails = Trails(context)
        self._twins = Twins(context)
        self.records: dict[CommitId, PatchRecord] = {}
        self._branches: dict[CommitId | None, _Branch] = {None: _Branch(Ownership(), 0)}
        self._ended_in: dict[OwnedLine, int] = defaultdict(int)
        self._lost: dict[tuple[bytes, int], list[OwnedLine]] = defaultdict(list)
        self._taken: dict[tuple[bytes, int], OwnedLine] = {}
        self._reverted_by: dict[tuple[str, bytes, int], PatchRecord] = {}
        uses = Counter(diff.parent for transition in transitions for diff in transition.diffs)
        uses.update([None, tip])
        for number, transition in enumerate(transitions):
            branch = self._enter(transition, 1 << number)
            for diff in transition.diffs:
                uses[diff.parent] -= 1
                if not uses[diff.parent]:
                    del self._branches[diff.parent]
            if not transition.commit:
                self.owners = branch.owners
                return
            self._branches[transition.commit.id] = branch
        self.owners = self._branches[tip].owners

    def _enter(self, transition: Transition, bit: int) -> _Branch:
        self._bit, self._earlier = bit, 0
        parents = []
        for diff in transition.diffs:
            branch = self._branches[diff.parent]
            self._earlier |= branch.transitions
            paths = (path for path in diff.paths(self._trees, self._context.view.into) if self._counts(diff, path))
            parents.append(_Parent(diff, branch.owners.copy(), dict.fromkeys(paths)))
        owners = self._joined(transition, parents)
        authored = _in_all([parent.new for parent in parents])
        for parent in parents:
            if parent.gone:
                self._explain(transition, parent, owners, authored)
        self._credit(transition, parents[0], owners, authored)
        return _Branch(owners, self._earlier | bit)

    def _counts(self, diff: ParentDiff, path: str) -> bool:
        """Upstream's change to a kept path is no change of the fork's, unless a person's merge took it."""
        if not self._context.view.keeps(path):
            return True
        return self._trees.file(diff.before, path) != self._trees.file(diff.after, path)

    def _joined(self, transition: Transition, parents: Sequence[_Parent]) -> Ownership:
        """The lines that outlast the transition. A file is read only if that can tell something."""
        owners = parents[0].owners
        for path in dict.fromkeys(path for parent in parents for path in parent.paths):
            unchanged = next((parent for parent in parents if path not in parent.paths), None)
            read = []
            for parent in parents:
                if unchanged:
                    is_needed = not all(map(self._is_stale, parent.owners.lacking_in(unchanged.owners, path)))
                else:
                    # What the bot's merges add belongs to no patch.
                    is_needed = parent.owners.has_any(path) or not transition.by_bot
                if is_needed:
                    self._read(transition, parent, path)
                    read.append(parent)
            sources = [each.owners for each in (*filter(None, [unchanged]), *read)]
            survivors = [line for source in sources[1:] for line in source.lacking_in(sources[0], path)]
            if sources:
                owners.adopt(sources[0], path)
            for line in dict.fromkeys(survivors):
                if not (self._is_stale(line) and owners.with_text(path, line.text)):
                    owners.add(line)
        # Two branches may each have made the very same change.
        for parent in parents[1:]:
            for path in parent.owners.paths():
                if not any(path in each.paths for each in parents):
                    for line in parent.owners.lacking_in(owners, path):
                        if not self._is_stale(line):
                            owners.add(line)
        return owners

    def _is_stale(self, line: OwnedLine) -> bool:
        """Whether it has already moved or ended on the other side of the merge."""
        return bool(self._ended_in.get(line, 0) & self._earlier)

    def _read(self, transition: Transition, parent: _Parent, path: str) -> None:
        change = parent.new[path] = self._own_change(transition, parent, path)
        if path in parent.paths:
            remains = partial(self._still_differs, parent.diff)
            gone = parent.owners.cancel(path, change, remains, partial(self._claim, parent.diff))
            parent.gone += [line for line in gone if not self._is_stale(line)]

    def _claim(self, diff: ParentDiff, line: OwnedLine) -> int:
        return -1 if self._is_stale(line) else self._twins.is_at(diff, line.path, line)

    def _still_differs(self, diff: ParentDiff, line: OwnedLine) -> bool:
        _, after, _, theirs = diff.files(self._trees, line.path)
        return self._context.lines.change(theirs, after).get(line.text, 0) * line.sign > 0

    def _own_change(self, transition: Transition, parent: _Parent, path: str) -> Bag:
        before, after, base, theirs = parent.diff.files(self._trees, path)
        change = lines.minus(self._context.lines.change(before, after), self._context.lines.change(base, theirs))
        reorderings = len(parent.owners.with_text(path, REORDERED))
        if reorderings and after == theirs:
            change[REORDERED] = -reorderings
        elif transition.role is Role.PATCH and not change:
            change[REORDERED] = 1
        return change

    def _explain(self, transition: Transition, parent: _Parent, owners: Ownership, authored: dict[str, Bag]) -> None:
        """Find where each vanished line went, or record why it ended."""

        def succeed(successors: Iterable[OwnedLine]) -> None:
            for line in successors:
                take(authored.get(line.path, {}), line.text, line.sign)
                if all(other.patch != line.patch or other.origin is not line.origin for other in same(line)):
                    owners.add(line)

        def same(line: OwnedLine) -> Sequence[OwnedLine]:
            return owners.with_text(line.path, line.text)

        for line in parent.gone:
            self._ended_in[line] |= self._bit
        for path in parent.paths.keys() - parent.new.keys():
            parent.new[path] = self._own_change(transition, parent, path)
        new = dict(sorted(parent.new.items()))
        by_upstream = transition.role in (Role.SYNC, Role.MERGE)
        moved = follow_moves(parent.gone, new, by_upstream, partial(self._twins.is_at, parent.diff))
        succeed(moved.values())
        gone = [line for line in parent.gone if line not in moved]
        if transition.role is Role.PATCH:
            self._end(gone, Fate.SUPERSEDED, transition)
            parent.gone = gone
            return
        if transition.role is not Role.FIX:
            gone = self._less_upstreams(transition, parent.diff, _without_relocations(gone))
        reworked = find_rework(self._context, parent.diff, gone, new, authored)
        succeed(reworked.successors)
        dropped = [line for line in gone if line not in reworked.carried]
        if transition.role is Role.FIX:
            return
        can_lose = transition.takes_upstream and bool(parent.diff.since.held)
        trimmed = trimmed_lines(self._context, parent.diff, dropped, parent.owners, reworked)
        for line in dropped:
            if not can_lose or line in reworked.overruled or line in trimmed:
                fate = Fate.SUPERSEDED
            else:
                fate = Fate.UPSTREAMED if line in reworked.reformatted else Fate.LOST
            self._end([line], fate, transition)

    def _less_upstreams(self, transition: Transition, diff: ParentDiff, gone: list[OwnedLine]) -> list[OwnedLine]:
        """End the lines that upstream took, and return the others."""
        upstreams, others = UpstreamsChanges(self._context, self._trails, diff), []
        for (_, path), group in by_patch_and_path(gone).items():
            # The bot's merges drop a line only for being upstream's, unless a rule or `merge=union` had a say.
            is_sure = transition.by_bot and not transition.rules_for(self._trees, path)
            is_sure = is_sure and not self._context.merger.is_union(path)
            taken = set(group if is_sure else (line for line in upstreams.took(group) if line.essential))
            fate = Fate.UPSTREAMED if transition.takes_upstream else Fate.SUPERSEDED
            self._end([line for line in group if line in taken], fate, transition)
            for line in group if taken else ():
                self._taken[line.text, line.sign] = line
            others += [line for line in group if line not in taken]
        return others

    def _end(self, ended: Iterable[OwnedLine], fate: Fate, transition: Transition) -> None:
        for line in ended:
            if line.essential:
                self.records[line.patch].endings[line] = Ending(fate, transition)
                if fate is Fate.LOST:
                    self._lost[squeezed(line.text), line.sign].append(line)

    def _credit(self, transition: Transition, parent: _Parent, owners: Ownership, authored: dict[str, Bag]) -> None:
        """Make a person's commit the owner of the lines that it wrote. A merge is a patch only if it wrote any."""
        commit = transition.commit
        if not commit or transition.by_bot or transition.role is Role.FIX:
            return
        if transition.role is Role.PATCH:
            if parent.paths:
                self._open(commit, transition, owners, authored)
            if parent.paths and not any(authored.values()):
                self._reverted_by |= {
                    (each.path, each.text, each.sign): self.records[commit.id] for each in parent.gone
                }
            return
        authored = {path: change for path, change in authored.items() if self._is_authored(commit, parent.diff, path)}
        _cancel_relocations(authored)
        self._revive(owners, authored)
        by_author: dict[Commit, dict[str, Bag]] = {resolver: {} for resolver in transition.resolvers.values()}
        for path, change in authored.items():
            if lines.signed(change):
                by_author.setdefault(transition.resolvers.get(path, commit), {})[path] = change
        for author, changes in by_author.items():
            self._open(author, transition, owners, changes)

    def _revive(self, owners: Ownership, authored: dict[str, Bag]) -> None:
        """A merge that keeps a line after upstream took it and rolled it back keeps the patch, and writes nothing."""
        for path, change in authored.items():
            for text, sign in lines.signed(change) & self._taken.keys():
                line = self._taken.pop((text, sign))
                self.records[line.patch].endings.pop(line, None)
                owners.add(line.continued(path, text, by_upstream=True))
                take(change, text, sign)

    def _is_authored(self, commit: Commit, diff: ParentDiff, path: str) -> bool:
        """An import is no patch for the files that it leaves out, nor the first one for the fork's other files."""
        if len(commit.parents) > 1:
            return True
        before, after, _, theirs = diff.files(self._trees, path)
        return bool(before or after) if diff.since.held else bool(after and theirs)

    def _open(self, commit: Commit, transition: Transition, owners: Ownership, changes: Mapping[str, Bag]) -> None:
        self.records.setdefault(commit.id, PatchRecord(commit))
        written = [(path, text, count) for path, change in changes.items() for text, count in change.items()]
        incidental = {path: self._incidental(transition.diffs[0], path, change) for path, change in changes.items()}
        essential = {
            (path, text) for path, text, _ in written if text not in incidental[path] and not lines.is_only_syntax(text)
        }
        for path, text, count in written:
            sign, is_essential = 1 if count > 0 else -1, not essential or (path, text) in essential
            for _ in range(abs(count)):
                owners.add(OwnedLine(commit.id, path, text, sign, is_essential))
            if is_essential:
                self._note_return(path, text, sign, transition)

    def _note_return(self, path: str, text: bytes, sign: int, transition: Transition) -> None:
        """A line that comes back mends a loss, and undoes a revert."""
        after = transition.diffs[0].after
        for lost in self._lost.get((squeezed(text), sign), ()) if self._lost else ():
            is_distinctive = len(text.split()) >= _WORDS_OF_A_DISTINCTIVE_LINE
            if lost.path == path or is_distinctive or not self._trees.file(after, lost.path):
                self.records[lost.patch].endings[lost] = Ending(Fate.SUPERSEDED, transition)
        if revert := self._reverted_by.pop((path, text, sign), None):
            revert.undone_by = transition.commit

    def _incidental(self, diff: ParentDiff, path: str, change: Bag) -> set[bytes]:
        """The old forms of rewritten lines, and the contents of a deleted file."""
        removed = {text for text, count in change.items() if count < 0 and text != EXISTS}
        if change.get(EXISTS):
            return removed | ({EXISTS} if change[EXISTS] > 0 and len(change) > 1 else set())
        if not removed or len(removed) == len(change):
            return set()
        before, after, _, theirs = diff.files(self._trees, path)
        hunks = self._context.lines.hunks(before if diff.base == diff.theirs else theirs, after)
        return removed - {text for hunk in hunks if not hunk.added for text in hunk.removed}


def _in_all(changes: Sequence[Mapping[str, Bag]]) -> dict[str, Bag]:
    """The lines that every one of these adds, or every one removes."""
    common = {path: dict(change) for path, change in changes[0].items()}
    for other in changes[1:]:
        common = {path: _in_both(change, other[path]) for path, change in common.items() if path in other}
    return common


def _in_both(one: Bag, other: Bag) -> Bag:
    return {text: min(count, other[text], key=abs) for text, count in one.items() if count * other.get(text, 0) > 0}


def _without_relocations(gone: list[OwnedLine]) -> list[OwnedLine]:
    """A line that a patch only moved to another file is still upstream's to change."""
    signs = {(line.patch, line.text, line.sign) for line in gone}
    undone = {line.patch for line in gone if line.text == EXISTS}
    return [line for line in gone if line.patch in undone or (line.patch, line.text, -line.sign) not in signs]


def _cancel_relocations(changes: Mapping[str, Bag]) -> None:
    """Upstream's edit to a file that the fork renamed shows as missing in one place and added in another."""
    missing = {text: change for change in changes.values() for text, count in change.items() if count < 0}
    for change in changes.values():
        for text in [text for text, count in change.items() if count > 0 and text in missing.get(text, ())]:
            times = min(change[text], -missing[text][text])
            take(change, text, 1, times)
            take(missing[text], text, -1, times)
