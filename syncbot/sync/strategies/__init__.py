"""The ways to put upstream's commits on a branch."""

from collections.abc import Callable

from syncbot.sync.situation import Built, Situation
from syncbot.sync.strategies import fast_forward, merge, rebase, replay, reset, squash

STRATEGIES: dict[str, Callable[[Situation], Built]] = {
    "merge": merge.build,
    "fast-forward": fast_forward.build,
    "squash": squash.build,
    "rebase": rebase.build,
    "replay": replay.build,
    "reset": reset.build,
}
