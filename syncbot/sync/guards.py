"""Histories on which no strategy may build until a person has decided something."""

from collections.abc import Sequence

from syncbot.git.repository import EMPTY_TREE
from syncbot.model.history import CommitId
from syncbot.model.sync import Blocker
from syncbot.sync import blockers
from syncbot.sync.position.history import History, Role
from syncbot.sync.situation import Situation
from syncbot.sync.upstream import list_commits
from syncbot.sync.workbench import Workbench


def obstacle(situation: Situation, last_seen: CommitId | None) -> Blocker | None:
    bench, history = situation.bench, situation.history
    if not situation.onto:
        return None
    only_proposed = _disowned(bench, _held_by_sync_branch_alone(situation))
    withdrawn = only_proposed or _withdrawn(situation, last_seen)
    if withdrawn and bench.target.rule.strategy != "reset":
        return blockers.rewritten(bench, withdrawn, bool(situation.person), is_only_proposed=bool(only_proposed))
    # With nothing of upstream's in the way, a replay can begin at its first commit.
    has_room = bench.trees.find(situation.ours, bench.view.into) is None or situation.ours == EMPTY_TREE
    if not history.position.held and not withdrawn and not (bench.target.rule.strategy == "replay" and has_room):
        return blockers.unrelated(bench)
    return None


def _withdrawn(situation: Situation, last_seen: CommitId | None) -> CommitId | None:
    """A commit that the fork holds, or may hold, and upstream has disowned."""
    upstream, releases = situation.bench.upstream, situation.bench.target.releases
    if not all(map(upstream.is_current, held := situation.history.position.held)):
        return _disowned(situation.bench, held)
    if (
        last_seen
        and last_seen not in upstream
        and last_seen not in releases
        and _may_hold(situation.history, last_seen)
    ):
        return last_seen
    return None


def _disowned(bench: Workbench, held: Sequence[CommitId]) -> CommitId | None:
    aside = [commit for commit in held if not bench.upstream.is_current(commit)]
    released = bench.upstream.ancestors(bench.target.releases) if aside else ()
    return next((commit for commit in aside if commit not in released), None)


def _held_by_sync_branch_alone(situation: Situation) -> list[CommitId]:
    """Bringing the fork's branch in line cannot take out what it never had."""
    person, onto, fork, history = situation.person, situation.onto, situation.fork, situation.history
    if not (person and onto and fork) or onto == fork:
        return []
    unlanded = set(list_commits(situation.bench.objects, [onto], [fork]))
    positions = (
        each for event in history.events if event.commit.id not in unlanded for each in (event.since, event.until)
    )
    landed = {commit for position in (*positions, history.position_of(fork)) for commit in position.held}
    return [commit for commit in history.position_of(person).held if commit not in landed]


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
