"""Following a piece of upstream's code through its steps, from file to file, by the lines around it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from syncbot.git.trees import Change, Node
from syncbot.model.history import CommitId
from syncbot.sync import lines
from syncbot.sync.context import SyncContext

_NEIGHBOURS = 3

Landmarks = frozenset[bytes]


class Sighting(NamedTuple):
    """A step that changes the code's file, or moves the code."""

    step: CommitId
    path: str
    old: Node | None
    new: Node | None
    has_moved: bool
    """Then `old` is the file that it left."""


def around(texts: Sequence[bytes], span: slice) -> Landmarks:
    near = (*texts[max(0, span.start - _NEIGHBOURS) : span.start], *texts[span.stop : span.stop + _NEIGHBOURS])
    return frozenset(text for text in near if not lines.is_only_syntax(text))


def is_home(context: SyncContext, landmarks: Landmarks, node: Node | None) -> bool:
    """Whether a file has most of the landmarks."""
    file = context.lines.bag(node)
    return 2 * sum(text in file for text in landmarks) > len(landmarks)


def changes_in(context: SyncContext, step: CommitId) -> Iterator[Change]:
    return context.trees.diff(context.theirs(context.objects.commit(step).parent), context.theirs(step))


def trail(
    context: SyncContext, landmarks: Landmarks, path: str, old: Node | None, steps: Sequence[CommitId]
) -> Iterator[Sighting]:
    """`old` is the file at `path` before the steps."""
    while steps:
        for step, new in context.versions(path, steps).items():
            if new == old:
                continue
            has_left = is_home(context, landmarks, old) and not is_home(context, landmarks, new)
            home = _new_home(context, landmarks, step) if has_left else None
            if home:
                yield Sighting(step, home.path, old, home.new, has_moved=True)
                path, old, steps = home.path, home.new, steps[steps.index(step) + 1 :]
                break
            yield Sighting(step, path, old, new, has_moved=False)
            old = new
        else:
            return


def _new_home(context: SyncContext, landmarks: Landmarks, step: CommitId) -> Change | None:
    for change in changes_in(context, step):
        if is_home(context, landmarks, change.new) and not is_home(context, landmarks, change.old):
            return change
    return None
