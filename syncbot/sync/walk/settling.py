"""Walking on past the conflicts that a rule or a remembered resolution settles."""

from collections.abc import Callable, Sequence

from syncbot.model.history import CommitId, TreeId
from syncbot.sync.conflicts.settle import ConflictHelp, settle
from syncbot.sync.context import SyncContext
from syncbot.sync.upstream import Position
from syncbot.sync.walk.route import Conflict, Route, Stop

Walker = Callable[[Position, TreeId, Sequence[CommitId]], Route]


def settling(
    context: SyncContext, outside: ConflictHelp, go: Walker, position: Position, ours: TreeId, steps: Sequence[CommitId]
) -> Route:
    """A step is settled only when nothing else gets past it, so no rule decides what merging could."""
    stops: list[Stop] = []
    while steps:
        route = go(position, ours, steps)
        stops += route.stops
        if not route.conflict:
            break
        for stop in route.stops:
            position, ours = context.upstream.advance(position, stop.commit), stop.tree
        step = route.conflict.commit
        settlement = settle(context, outside, context.sides(position, ours, step), step)
        if not settlement.merged.clean:
            # A person may have resolved all of it in one merge before.
            if step == steps[-1]:
                return Route(tuple(stops), Conflict(step, settlement.merged, (settlement,)))
            ahead = settle(context, outside.looking_ahead, context.sides(position, ours, steps[-1]), steps[-1])
            if not ahead.merged.clean:
                return Route(tuple(stops), Conflict(step, settlement.merged, (settlement, ahead)))
            step, settlement = steps[-1], ahead
        stops.append(Stop(step, settlement.merged.tree, settlement.decisions))
        position, ours = context.upstream.advance(position, step), settlement.merged.tree
        steps = steps[steps.index(step) + 1 :]
    return Route(tuple(stops))
