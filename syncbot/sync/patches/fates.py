"""What became of each patch, in words."""

import re
from collections import defaultdict
from collections.abc import Collection

from syncbot.git.merge import Merged
from syncbot.model.history import CommitId
from syncbot.model.names import some
from syncbot.model.sync import Fate, Patch
from syncbot.sync import lines, trailers
from syncbot.sync.context import SyncContext
from syncbot.sync.patches.ledger import Account, Ledger
from syncbot.sync.patches.marks import Mark
from syncbot.sync.patches.shifts import Shift, shifts
from syncbot.sync.position.history import History
from syncbot.sync.upstream import list_commits

_CONFLICT = re.compile(rb"^<{7,} .*?\n(.*?)^\|{7,}.*?\n(.*?)^={7,}\r?$", re.MULTILINE | re.DOTALL)


class Fates:
    """The fork's patches after its history and then `last`, the sync that is being prepared."""

    def __init__(self, context: SyncContext, history: History, last: Shift | None) -> None:
        self._context = context
        self._ledger = Ledger(context)
        for shift in (*shifts(context, history.events), *filter(None, [last])):
            self._ledger.enter(shift)
        self._living: dict[CommitId, list[Mark]] = defaultdict(list)
        for mark in self._ledger.marks:
            if mark.essential:
                self._living[mark.patch].append(mark)
        # A replayed message is upstream's, which has no say in this.
        messages = (commit.message for commit in history.commits if not commit.by_bot)
        drops = (value for message in messages for value in trailers.values(message, trailers.DROP))
        self._dropped = tuple(name.lower() for value in drops for name in re.findall(r"\b[0-9a-fA-F]{7,40}\b", value))

    def patches(self, conflicting: Collection[CommitId] = ()) -> tuple[Patch, ...]:
        return tuple(self._patch(account, conflicting) for account in self._ledger.accounts.values())

    def paths(self, patch: CommitId) -> set[str]:
        """Where the patch is now."""
        return {mark.path for mark in self._living[patch]}

    def hit_by(self, merged: Merged) -> tuple[CommitId, ...]:
        """The patches in the conflicts of a merge into the candidate, oldest first."""
        trees, marks, hit = self._context.trees, self._ledger.marks, set()
        renamed = [mark for path in marks.paths() if not trees.find(merged.tree, path) for mark in marks.at(path)]
        for path in {*merged.paths, *merged.named}:
            disputed = self._disputed(merged, path)
            here = marks.at(path) or [mark for mark in marks if mark.path.startswith(f"{path}/")]
            named = [mark for mark in (*here, *renamed) if (mark.line, mark.sign) in disputed]
            # Lines that no patch owns, such as a hook's, are not held against the file's patches.
            unnamed = () if disputed else here
            hit |= {mark.patch for mark in [mark for mark in named if mark.essential] or named or unnamed}
        return tuple(patch for patch in self._ledger.accounts if patch in hit)

    def _disputed(self, merged: Merged, path: str) -> set[tuple[bytes, int]]:
        text = self._context.trees.text(self._context.trees.file(merged.tree, path)) or b""
        disputed = set()
        for ours, base in ((set(ours.splitlines()), set(base.splitlines())) for ours, base in _CONFLICT.findall(text)):
            disputed |= {(line, 1) for line in ours - base} | {(line, -1) for line in base - ours}
        return {(line, sign) for line, sign in disputed if not lines.is_blank(line)}

    def _patch(self, account: Account, conflicting: Collection[CommitId]) -> Patch:
        commit, living = account.commit, self._living[account.commit.id]
        if account.lost:
            return self._lost(account, is_partial=bool(living))
        if commit.id in conflicting:
            return Patch(commit.id, commit.subject, Fate.CONFLICTING)
        if moved := [mark.path for mark in living if mark.moved_from]:
            return Patch(commit.id, commit.subject, Fate.MOVED, f"to {some(moved)}")
        if living or not account.end:
            return Patch(commit.id, commit.subject, Fate.INTACT)
        by = account.end.by if account.end.fate is Fate.SUPERSEDED else None
        return Patch(commit.id, commit.subject, account.end.fate, f"by {by.id[:8]}" if by else "")

    def _lost(self, account: Account, is_partial: bool) -> Patch:
        commit, by = account.commit, next(iter(account.lost.values())).by
        where = some(mark.path for mark in account.lost)
        detail = f"{'partly ' * is_partial}dropped from {where}{f' by {by.id[:8]}' if by else ''}"
        acknowledged = commit.id.startswith(self._dropped)
        if not acknowledged:
            detail += (
                f". Apply it again, or accept the loss with a commit on syncbot/{self._context.target.name}: "
                f'git commit --allow-empty -m "Drop a patch" --trailer "{trailers.DROP}: {commit.id[:12]}"'
            )
        return Patch(commit.id, commit.subject, Fate.LOST, detail, acknowledged)


def merged_upstream(context: SyncContext, history: History, reached: CommitId | None) -> list[Patch]:
    """Patches that upstream merged as they are. They are its own commits now, so the ledger never sees them."""
    upstream = context.upstream
    aside = [
        commit for commit in history.position.held if upstream.is_current(commit) and not upstream.is_on_line(commit)
    ]
    if not aside:
        return []
    synced = [event.other for event in history.events if event.commit.id in history.claims and event.other in upstream]
    line = [commit for commit in upstream.ancestors(aside) if upstream.is_on_line(commit)]
    commits = map(context.objects.commit, list_commits(context.objects, aside, [*line, *filter(None, synced)]))
    taken = upstream.ancestors([reached]) if reached and reached not in aside else set()
    return [
        Patch(commit.id, commit.subject, Fate.UPSTREAMED if commit.id in taken else Fate.INTACT)
        for commit in commits
        if len(commit.parents) == 1
    ]
