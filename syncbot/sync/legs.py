"""Telling the audit which commits of a candidate are the bot's, and what they claim to hold."""

from collections.abc import Iterator
from dataclasses import replace

from syncbot.model.history import CommitId
from syncbot.model.sync import Leg
from syncbot.sync.fork_state import Built, ForkState
from syncbot.sync.position.history import Role
from syncbot.sync.upstream import Position


def legs(state: ForkState, built: Built) -> tuple[Leg, ...]:
    """Those under people's commits on the sync branch, and then the one that this run built."""
    earlier = tuple(_under_peoples_commits(state))
    position, target = state.history.position, state.context.target
    reached = built.route.stops[-1].commit if built.route.stops else position.commit
    if not built.head or built.head == state.onto or not reached:
        return earlier
    leg = _leg(state, state.onto, built.head, position, reached)
    if not state.onto and not target.strategy.imports:
        leg = replace(leg, before=target.seed, drops_patches=True, is_new_branch=True)
    elif target.strategy.drops_patches and not state.person:
        leg = replace(leg, drops_patches=True)
    return (*earlier, leg)


def _under_peoples_commits(state: ForkState) -> Iterator[Leg]:
    if not state.person or state.context.target.strategy.drops_patches:
        return
    upstream, landed = state.context.upstream, state.history.ancestors(state.fork)
    leg: Leg | None = None
    for event in state.history.events:
        commit, reached = event.commit, event.until.commit
        is_known = all(each in upstream for each in event.since.held + event.until.held)
        if commit.id in landed or event.role is not Role.SYNC or not commit.by_bot or not is_known or not reached:
            continue
        if leg and leg.after == event.before:
            leg = replace(leg, after=commit.id, reached=reached)
            continue
        if leg:
            yield leg
        leg = _leg(state, event.before, commit.id, event.since, reached)
    if leg:
        yield leg


def _leg(state: ForkState, before: CommitId | None, after: CommitId, position: Position, reached: CommitId) -> Leg:
    held = () if position.vacant else position.held
    replaces_held = bool(held) and not state.context.upstream.is_current(held[0])
    return Leg(before, after, held, reached, state.fork, replaces_held)
