"""Make the branch upstream's again, but for the kept paths. What it held stays under a backup ref."""

from dataclasses import replace

from syncbot.model.history import CommitId
from syncbot.model.sync import Fate, Patch
from syncbot.sync.situation import Built, Situation
from syncbot.sync.strategies import merge
from syncbot.sync.walk import Route, Stop


def build(situation: Situation) -> Built:
    bench, goal = situation.bench, situation.goal
    if situation.person:
        built = merge.build(situation)
        return replace(built, backups=_backups(situation, built.head))
    # A person's commit that landed with the last sync is not dropped by merely running again.
    is_as_landed = situation.onto == situation.pending
    is_there = situation.history.position.held == (goal,) and (is_as_landed or situation.ours == bench.theirs(goal))
    if is_there or (not situation.steps and goal != bench.upstream.tip):
        return Built(situation.onto)
    head, tree = goal, situation.whole(bench.theirs(goal))
    if tree != bench.tree(goal):
        head = bench.objects.write_commit(tree, [goal], situation.message("Keep the fork's own paths over", goal))
    route, backups = Route((Stop(goal, bench.theirs(goal)),)), _backups(situation, head)
    patches = tuple(_excused(patch, *backups) for patch in situation.fates(route, by_bot=False).patches())
    return Built(head, route, patches=patches, backups=backups)


def _backups(situation: Situation, head: CommitId | None) -> dict[str, CommitId]:
    bench, fork = situation.bench, situation.fork
    if not fork or not head or bench.upstream.is_current(fork):
        return {}
    bench.objects.save(head)
    last = bench.objects.commit(fork)
    is_only_kept_paths = last.by_bot and all(map(bench.upstream.is_current, last.parents)) and len(last.parents) == 1
    if (is_only_kept_paths and not situation.person) or bench.objects.repository.is_ancestor(fork, head):
        return {}
    return {f"refs/syncbot/backups/{bench.target.name}/{fork[:12]}": fork}


def _excused(patch: Patch, backup: str = "") -> Patch:
    """Dropping patches is what this strategy is asked for."""
    if patch.fate is not Fate.LOST:
        return patch
    return replace(patch, detail=f"dropped by the reset, and saved under {backup}", acknowledged=True)
