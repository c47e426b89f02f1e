"""Checking against the tree what a trailer or a match of content says about the fork's position.

The bot's own commits are audited, and a merge of upstream is a person's word. But a commit that was cherry-picked,
squashed or rebased has only a claim, and believing a wrong one would skip upstream's changes for ever.
"""

from collections.abc import Sequence
from typing import NamedTuple

from syncbot.git.objects import Commit
from syncbot.model.history import CommitId, TreeId
from syncbot.model.sync import Proposed
from syncbot.sync import trailers
from syncbot.sync.context import SyncContext
from syncbot.sync.position import proposals
from syncbot.sync.position.history import Event, History, Role
from syncbot.sync.upstream import Position


class MissingSteps(NamedTuple):
    claimed_by: CommitId
    """The newest of the fork's commits that passes for holding them."""
    steps: tuple[CommitId, ...]
    paths: tuple[str, ...]


def missing_steps(
    context: SyncContext, history: History, tip: CommitId, proposed: Sequence[Proposed]
) -> MissingSteps | None:
    """Upstream's steps that the fork passes for holding, and of which `tip` has nothing."""
    events = _unproven(context, history)
    if not events or history.position.vacant:
        return None
    missing = _absent(context, events, context.tree(tip))
    since_then = history.commits[history.commits.index(events[0].commit) :] if missing else []
    for commit in since_then:
        # What a candidate lacked when it was tested and reviewed, a person left out on the sync branch.
        for candidate in proposals.landed_by(context, commit, proposed):
            for step in _absent(context, events, commit.tree):
                if context.upstream.holds(Position((candidate.reached,)), step):
                    missing.pop(step, None)
    steps = tuple(step for step in missing if not history.is_dropped(step))
    if not steps:
        return None
    return MissingSteps(events[-1].commit.id, steps, tuple(sorted({path for step in steps for path in missing[step]})))


def _unproven(context: SyncContext, history: History) -> list[Event]:
    """The syncs with only a claim that syncbot has not built on yet, oldest first."""
    found: list[Event] = []
    for event in reversed(history.events):
        commit = event.commit
        if event.role is not Role.SYNC or event.since.held == event.until.held:
            continue
        is_known = bool(event.since.held) and all(map(context.upstream.is_current, event.since.held + event.until.held))
        is_proven = commit.by_bot or len(commit.parents) > 1 or history.is_resolution(commit)
        if is_proven or not is_known or history.is_dropped(commit.id):
            break
        found.insert(0, event)
        if _is_whole_candidate(context, commit):
            break
    return found


def _is_whole_candidate(context: SyncContext, commit: Commit) -> bool:
    """Whether it is a squash of a candidate, for which syncbot has checked all that came before."""
    named = any(claim.sync for claim in trailers.claims(commit.message))
    return named and not context.upstream.replayed_in(commit)


def _absent(context: SyncContext, events: Sequence[Event], tree: TreeId) -> dict[CommitId, list[str]]:
    """The steps of these syncs that a tree has nothing of, with their paths."""
    since, until, trees = events[0].since, events[-1].until.held[0], context.trees
    ours = context.view.without_kept(tree)
    undone = set()
    for event in events:
        for path, old, _ in trees.diff(context.tree(event.before), event.commit.tree):
            if trees.file(ours, path) == old:
                undone.add(path)
    lacking, conflicting = _merged_again(context, since, ours, until)
    suspects = lacking | (conflicting & undone)
    if not suspects:
        return {}
    # A file that the syncs did change, in a way that conflicts, holds a person's or a hook's version of the change.
    before = context.tree(events[0].before)
    untouched = {path for path in conflicting if trees.file(ours, path) == trees.file(before, path)}
    without_a_trace = suspects | untouched
    found, position = {}, since
    for step in context.upstream.steps(since, until):
        paths = {change.path for change in trees.diff(context.base(position, step), context.theirs(step))}
        if paths & suspects and paths <= without_a_trace:
            step_lacks, step_conflicts = _merged_again(context, position, ours, step)
            if paths <= step_lacks | step_conflicts and (step_lacks or paths & undone):
                found[step] = sorted(paths)
        position = context.upstream.advance(position, step)
    return found


def _merged_again(context: SyncContext, position: Position, ours: TreeId, step: CommitId) -> tuple[set[str], set[str]]:
    """The paths that merging would change, and those in which it would conflict."""
    merged = context.merger.merge(context.sides(position, ours, step))
    conflicting = set(merged.paths)
    return {change.path for change in context.trees.diff(ours, merged.tree)} - conflicting, conflicting
