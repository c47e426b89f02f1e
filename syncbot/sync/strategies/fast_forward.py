"""Upstream's own commits, and nothing else."""

from dataclasses import replace

from syncbot.model.history import CommitId
from syncbot.sync import blockers
from syncbot.sync.position.history import Role
from syncbot.sync.situation import Built, Situation
from syncbot.sync.strategies import merge
from syncbot.sync.walk import Route, Stop


def build(situation: Situation) -> Built:
    bench, onto, steps = situation.bench, situation.onto, situation.steps
    if not steps or not onto:
        return Built(onto)
    if not bench.upstream.is_current(onto):
        return _off_upstream(situation)
    ahead = bench.upstream.descendants(onto, steps)
    last = next((commit for commit in reversed(ahead) if not _changed_kept_paths(situation, commit)), None)
    route = Route((Stop(last, bench.theirs(last)),) if last else ())
    beyond = ahead[ahead.index(last) + 1 :] if last else ahead
    blocker = blockers.kept_path(bench, beyond[0], _changed_kept_paths(situation, beyond[0])) if beyond else None
    return Built(last or onto, route, blocker)


def _off_upstream(situation: Situation) -> Built:
    """A merge button, or a commit on the sync branch, is no patch of the fork's and should not stop the sync."""
    history, is_ancestor = situation.history, situation.bench.objects.repository.is_ancestor
    patches = tuple(event.commit.id for event in history.events if event.role is Role.PATCH)
    if situation.person and situation.fork:
        patches = tuple(patch for patch in patches if is_ancestor(patch, situation.fork))
    if (patches and situation.fork) or not history.events:
        return Built(situation.fork, blocker=blockers.diverged(situation.bench, situation.steps[0], patches))
    note = "The branch has left upstream's own history, so upstream is merged and not fast-forwarded."
    return replace(merge.build(situation), notes=(note,))


def _changed_kept_paths(situation: Situation, commit: CommitId) -> tuple[str, ...]:
    theirs = situation.bench.view.kept(situation.bench.tree(commit))
    return tuple(sorted({path for path, _ in theirs.items() ^ situation.kept.items()}))
