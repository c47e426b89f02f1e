"""Histories on which no strategy may build until a person has decided something."""

from syncbot.git.repository import EMPTY_TREE
from syncbot.model.history import CommitId
from syncbot.model.sync import Blocker
from syncbot.sync import blockers
from syncbot.sync.position.history import History, Role
from syncbot.sync.situation import Situation


def obstacle(situation: Situation, last_seen: CommitId | None) -> Blocker | None:
    bench, history = situation.bench, situation.history
    if not situation.onto:
        return None
    withdrawn = _withdrawn(situation, last_seen)
    if withdrawn and bench.target.rule.strategy != "reset":
        return blockers.rewritten(bench, withdrawn, has_sync_branch=bool(situation.person))
    # With nothing of upstream's in the way, a replay can begin at its first commit.
    has_room = bench.trees.find(situation.ours, bench.view.into) is None or situation.ours == EMPTY_TREE
    if not history.position.held and not withdrawn and not (bench.target.rule.strategy == "replay" and has_room):
        return blockers.unrelated(bench)
    return None


def _withdrawn(situation: Situation, last_seen: CommitId | None) -> CommitId | None:
    """A commit that the fork holds, or may hold, and upstream has disowned."""
    upstream, releases = situation.bench.upstream, situation.bench.target.releases
    if aside := [commit for commit in situation.history.position.held if not upstream.is_current(commit)]:
        released = upstream.ancestors(releases)
        return next((commit for commit in aside if commit not in released), None)
    if (
        last_seen
        and last_seen not in upstream
        and last_seen not in releases
        and _may_hold(situation.history, last_seen)
    ):
        return last_seen
    return None


def _may_hold(history: History, lost: CommitId) -> bool:
    """With upstream's old history gone, a commit since the last sync could be a part of it."""
    if lost in history.claims.values():
        # The trailer that names it was overruled by a later one, or is still waiting on the sync branch.
        return False
    for event in reversed(history.events):
        if event.role is Role.SYNC:
            later = history.events[history.events.index(event) :]
            return event.commit.by_bot and any(each.role is Role.PATCH for each in later)
    return bool(history.events)
