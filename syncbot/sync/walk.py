"""Carrying the fork's tree along upstream's commits, as far as it goes. All trees here are without the kept paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from syncbot.git.merge import Merged
from syncbot.git.trees import Node
from syncbot.model.history import CommitId, TreeId
from syncbot.sync import lines, moved
from syncbot.sync.context import SyncContext
from syncbot.sync.upstream import Position

# A rename or a move that upstream splits over several commits leaves the conflicting file alone in the later ones.
_STEPS_TRIED_ANYWAY = 4
_STRIDE = 16


@dataclass(frozen=True)
class Stop:
    """The fork's tree once it holds upstream up to `commit`."""

    commit: CommitId
    tree: TreeId


@dataclass(frozen=True)
class Conflict:
    commit: CommitId
    """What cannot be merged."""
    merged: Merged


@dataclass(frozen=True)
class Route:
    stops: tuple[Stop, ...] = ()
    conflict: Conflict | None = None


def leap(context: SyncContext, position: Position, ours: TreeId, steps: Sequence[CommitId]) -> Route:
    """Go as far as possible, for a strategy that needs only the last stop. One merge is tried first."""
    if not steps:
        return Route()
    if (direct := _merge(context, position, ours, steps[-1])).clean:
        return Route((Stop(steps[-1], direct.tree),))
    route = _stride(context, position, ours, steps)
    if not route.stops:
        return route
    last = route.stops[-1]
    if route.conflict and (direct := _merge(context, position, ours, last.commit)).clean:
        return Route((Stop(last.commit, direct.tree),), route.conflict)
    return Route((_restore(context, position, ours, last, direct),), route.conflict)


def walk(context: SyncContext, position: Position, ours: TreeId, steps: Sequence[CommitId]) -> Route:
    """Go as far as possible, with a stop at every step that merges."""
    route = _step(context, position, ours, steps)
    if route.conflict and route.stops and (direct := _merge(context, position, ours, steps[-1])).clean:
        return Route((*route.stops, Stop(steps[-1], direct.tree)))
    if len(route.stops) < 2:
        return route
    *earlier, last = route.stops
    direct = _merge(context, position, ours, last.commit)
    return replace(route, stops=(*earlier, _restore(context, position, ours, last, direct)))


def carry(context: SyncContext, base: TreeId, ours: TreeId, theirs: TreeId) -> Merged:
    """A merge that follows moved code. If it still conflicts, the conflict is git's own."""
    merged = context.merger.merge(base, ours, theirs)
    sides = None if merged.clean else moved.follow(context.trees, base, ours, theirs, merged.paths)
    if sides and (followed := context.merger.merge(base, *sides)).clean:
        return followed
    return merged


def _merge(context: SyncContext, position: Position, ours: TreeId, commit: CommitId) -> Merged:
    return context.merger.merge(context.base(position, commit), ours, context.theirs(commit))


def _stride(context: SyncContext, position: Position, ours: TreeId, steps: Sequence[CommitId]) -> Route:
    """Most of a long way merges in stretches. Only a stretch that conflicts is taken step by step."""
    stops: tuple[Stop, ...] = ()
    while len(steps) > _STRIDE:
        stretch = steps[:_STRIDE]
        if (merged := _merge(context, position, ours, stretch[-1])).clean:
            stops = (Stop(stretch[-1], merged.tree),)
        elif (route := _step(context, position, ours, stretch)).conflict:
            break
        else:
            stops = route.stops
        position, ours, steps = context.upstream.advance(position, stretch[-1]), stops[-1].tree, steps[_STRIDE:]
    rest = _step(context, position, ours, steps)
    return Route(rest.stops or stops, rest.conflict)


def _step(context: SyncContext, position: Position, ours: TreeId, steps: Sequence[CommitId]) -> Route:
    """Past a conflict, later steps are tried from the last stop, since upstream may roll the cause back."""
    stops: list[Stop] = []
    conflict, stuck_for = None, 0
    hopeless: set[tuple[str, Node | None]] = set()
    suspects: Sequence[str] = ()
    for commit in steps:
        theirs = context.theirs(commit)
        stuck_for += bool(conflict)
        is_long_shot = stuck_for > _STEPS_TRIED_ANYWAY and commit != steps[-1]
        if is_long_shot and any((path, context.trees.find(theirs, path)) in hopeless for path in suspects):
            continue
        sides = context.base(position, commit), ours, theirs
        merged = context.merger.merge(*sides) if is_long_shot else carry(context, *sides)
        if merged.clean:
            position, ours = context.upstream.advance(position, commit), merged.tree
            stops.append(Stop(commit, ours))
            conflict, stuck_for, hopeless = None, 0, set()
        else:
            conflict, suspects = conflict or Conflict(commit, merged), merged.paths
            hopeless.update((path, context.trees.find(theirs, path)) for path in suspects)
    return Route(tuple(stops), conflict)


def _restore(context: SyncContext, position: Position, ours: TreeId, stop: Stop, direct: Merged) -> Stop:
    """Put back patches that upstream took and then rolled back. Stepping drops them, where one merge would not."""
    trees, theirs = context.trees, context.theirs(stop.commit)
    conflicted = {*direct.paths, *direct.named, *(stage.path for stage in direct.stages)}
    differences = [change for change in trees.diff(stop.tree, direct.tree) if change.path not in conflicted]
    if not differences:
        return stop
    base, restored = context.base(position, stop.commit), {}
    carried = {path: lines.change(trees, old, new) for path, old, new in trees.diff(theirs, stop.tree)}
    for path, stepped, merged in differences:
        gained = lines.change(trees, stepped, merged)
        added = [line for line, count in gained.items() if count > 0 and not lines.is_blank(line)]
        upstreams = lines.change(trees, trees.file(base, path), trees.file(theirs, path))
        undoes_a_move = any(count * carried.get(path, {}).get(line, 0) < 0 for line, count in gained.items())
        is_there = any(all(bag.get(line, 0) > 0 for line in added) for bag in (upstreams, *carried.values()))
        if (stepped or trees.file(ours, path)) and not undoes_a_move and not (added and is_there):
            restored[path] = merged
    return Stop(stop.commit, trees.edit(stop.tree, restored))
