"""How each commit changed the difference between the fork and upstream."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from syncbot.git.objects import Commit
from syncbot.git.repository import EMPTY_TREE
from syncbot.git.trees import Trees, leaf, subtree
from syncbot.model.history import CommitId, TreeId
from syncbot.sync import lines, trailers
from syncbot.sync.context import SyncContext
from syncbot.sync.lines import Bag
from syncbot.sync.position.history import Event, Role
from syncbot.sync.upstream import Position


@dataclass(frozen=True)
class Shift:
    """The fork went from `before` to `after`. Of that, the change from `base` to `theirs` is not its own."""

    commit: Commit | None
    role: Role
    by_bot: bool
    before: TreeId
    after: TreeId
    base: TreeId = EMPTY_TREE
    theirs: TreeId = EMPTY_TREE
    since: Position = field(default_factory=Position)
    until: Position = field(default_factory=Position)

    def paths(self, trees: Trees, folder: str) -> Iterator[str]:
        """The files under `folder` that may have changed in another way than upstream's did."""
        sides = [subtree(trees.find(side, folder)) for side in (self.before, self.after, self.base, self.theirs)]
        return _unexplained(trees, sides, folder and folder + "/")

    def own_change(self, trees: Trees, path: str) -> Bag:
        before, after, base, theirs = (trees.file(t, path) for t in (self.before, self.after, self.base, self.theirs))
        return lines.minus(lines.change(trees, before, after), lines.change(trees, base, theirs))


@dataclass(frozen=True)
class _Row:
    """Commits of the bot that follow one another, as one event."""

    event: Event
    promised: str | None
    """The tree that `rebase` was laying the patches out to reach."""

    @classmethod
    def of(cls, event: Event) -> "_Row":
        said = trailers.values(event.commit.message, trailers.SERIES_TREE) if len(event.commit.parents) > 1 else []
        return cls(event, next(iter(said), None))

    @property
    def is_whole(self) -> bool:
        return self.promised in (None, self.event.commit.tree)

    def joined(self, event: Event, before: TreeId) -> "_Row | None":
        is_copy = bool(trailers.values(event.commit.message, trailers.COPY_OF))
        if before != self.event.commit.tree or not (is_copy or self.is_whole):
            return None
        promised = _Row.of(event).promised if self.is_whole else self.promised
        return _Row(replace(event, before=self.event.before, since=self.event.since), promised)

    def shift(self, context: SyncContext) -> Shift:
        """Only a person can have cut a series short, and the patches that it lacks did not go upstream."""
        return replace(_of_sync(context, self.event), by_bot=self.is_whole)


def shifts(context: SyncContext, events: Sequence[Event]) -> Iterator[Shift]:
    graph = {event.commit.id: index for index, event in enumerate(events)}
    waiting: _Row | None = None
    for event in events:
        before, commit = context.tree(event.before), event.commit
        base = _merge_base(context, events, graph, event) if event.role is Role.MERGE else None
        if event.role is Role.MERGE and (base is None or (base, context.tree(event.other)) == (before, commit.tree)):
            continue
        # A row of the bot's syncs counts as one, so years of them cost no more than the last.
        is_bots_sync = event.role is Role.SYNC and commit.by_bot
        if waiting and is_bots_sync and (longer := waiting.joined(event, before)):
            waiting = longer
            continue
        if waiting:
            yield waiting.shift(context)
        waiting = _Row.of(event) if is_bots_sync else None
        if base:
            theirs = context.tree(event.other)
            yield Shift(commit, event.role, commit.by_bot, before, commit.tree, base, theirs, event.since, event.until)
        elif event.role is not Role.SYNC:
            yield Shift(commit, event.role, commit.by_bot, before, commit.tree)
        elif not is_bots_sync:
            yield _of_sync(context, event)
    if waiting:
        yield waiting.shift(context)


def sync_shift(context: SyncContext, before: TreeId, after: TreeId, since: Position, commit: CommitId) -> Shift:
    """A sync by the bot to upstream's `commit`."""
    until = context.upstream.advance(since, commit)
    if commit not in context.upstream or (since.commit and since.commit not in context.upstream):
        # Upstream's side is gone, so all of the change is put down to it.
        return Shift(None, Role.SYNC, True, before, after, before, after, since, until)
    base = context.view.imported(context.upstream.base(since, commit) or EMPTY_TREE)
    return Shift(None, Role.SYNC, True, before, after, base, context.view.imported(context.tree(commit)), since, until)


def _of_sync(context: SyncContext, event: Event) -> Shift:
    assert event.other
    shift = sync_shift(context, context.tree(event.before), event.commit.tree, event.since, event.other)
    return replace(shift, commit=event.commit, by_bot=event.commit.by_bot)


def _merge_base(
    context: SyncContext, events: Sequence[Event], graph: dict[CommitId, int], merge: Event
) -> TreeId | None:
    """None for a merge of more than two, in which git allows no conflict. Most bases are among the fork's commits."""
    one, other = merge.before, merge.other
    if len(merge.commit.parents) > 2 or not one or not other:
        return None
    if one in graph and other in graph:
        reached = {graph[one]: 1, graph[other]: 2}
        queue = sorted(-index for index in reached)
        while queue:
            index = -heapq.heappop(queue)
            if reached[index] == 3:
                if all(reached[-rest] == 3 for rest in queue):
                    return events[index].commit.tree
                break
            for parent in (graph[each] for each in events[index].commit.parents if each in graph):
                if parent not in reached:
                    heapq.heappush(queue, -parent)
                reached[parent] = reached.get(parent, 0) | reached[index]
    return context.merger.common_tree(one, other)


def _unexplained(trees: Trees, sides: Sequence[TreeId], prefix: str) -> Iterator[str]:
    for name in sorted({*trees.differing(*sides[:2]), *trees.differing(*sides[2:])}):
        nodes = [trees.read(side).get(name) for side in sides]
        if nodes[:2] != nodes[2:]:
            files = list(map(leaf, nodes))
            if files[:2] != files[2:] and (files[0] != files[1] or files[2] != files[3]):
                yield prefix + name
            yield from _unexplained(trees, list(map(subtree, nodes)), f"{prefix}{name}/")
