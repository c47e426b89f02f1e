"""Commits and the changes between them.

Paths and messages are decoded as UTF-8 with `surrogateescape`, so that any bytes survive the trip back to git.
"""

from dataclasses import dataclass
from typing import NewType

CommitId = NewType("CommitId", str)
TreeId = NewType("TreeId", str)


@dataclass(frozen=True)
class CommitSummary:
    commit: CommitId
    subject: str
    author: str = ""


@dataclass(frozen=True)
class Candidate:
    """What gets tested, and what lands if it passes."""

    base: CommitId | None
    """The tip of the target branch that `head` was built on. None when the branch does not exist yet."""
    head: CommitId


@dataclass(frozen=True)
class Hunk:
    """Lines that differ, with no context. When a count is 0, its start is the line before the gap, as in git."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int


@dataclass(frozen=True)
class Entry:
    """A file, symlink or submodule in a tree."""

    path: str
    mode: str
    object: str

    @property
    def is_regular(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class FileChange:
    """`old` is None for a new file and `new` is None for a deleted one. Their paths differ after a rename."""

    old: Entry | None
    new: Entry | None
    hunks: tuple[Hunk, ...] = ()
    binary: bool = False

    @property
    def path(self) -> str:
        entry = self.new or self.old
        assert entry
        return entry.path

    @property
    def added_lines(self) -> list[int]:
        return [line for hunk in self.hunks for line in range(hunk.new_start, hunk.new_start + hunk.new_count)]
