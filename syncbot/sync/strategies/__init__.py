"""The ways to put upstream's commits on a branch, and what the rest of the bot needs to know about each."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from syncbot.sync.fork_state import Built, ForkState


@dataclass(frozen=True)
class Strategy:
    module: str
    """The file in this folder that has its `build` function."""
    follows_upstream: bool = False
    """The branch stays on upstream's own history, so it takes no hook fixes and no merge button."""
    drops_patches: bool = False
    """It rewrites the branch, so it can follow a rewritten upstream, and cannot share its branch."""
    imports: bool = False
    """It copies upstream's files, so it needs no shared history and may put them elsewhere."""
    is_linear: bool = False
    """It makes no merge commits, and neither does a person who resolves its conflicts."""
    is_one_commit: bool = False
    """A host should land it with the squash button."""

    def builder(self) -> "Callable[[ForkState], Built]":
        """Loaded on demand, since a run with nothing to do reads only the traits."""
        build: Callable[[ForkState], Built] = import_module(f"{__name__}.{self.module}").build
        return build


STRATEGIES = {
    "merge": Strategy("merge"),
    "fast-forward": Strategy("fast_forward", follows_upstream=True),
    "squash": Strategy("squash", is_linear=True, is_one_commit=True),
    "rebase": Strategy("rebase"),
    "replay": Strategy("replay", imports=True, is_linear=True),
    "reset": Strategy("reset", follows_upstream=True, drops_patches=True),
}
