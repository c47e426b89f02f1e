"""The hunks by which the fork's version of a file differs from upstream's, with the lines around them."""

from dataclasses import dataclass

from syncbot.git.trees import Node
from syncbot.sync.context import SyncContext

CONTEXT = 10
EDGE = b"\n"
"""Stands before a file's first line and after its last, so that the ends of a file count as blank lines."""

Lines = tuple[bytes, ...]


@dataclass(frozen=True, eq=False)
class ForkHunk:
    path: str
    file: Lines
    """Upstream's version, between two `EDGE`s."""
    start: int
    removed: Lines
    added: Lines

    @property
    def above(self) -> Lines:
        return self.file[max(0, self.start - CONTEXT) : self.start]

    @property
    def below(self) -> Lines:
        end = self.start + len(self.removed)
        return self.file[end : end + CONTEXT]

    def may_merge_with(self, text: bytes) -> bool:
        """Whether another version has this place untouched, or patched alike. Otherwise git is sure to conflict."""
        padded = EDGE * 2 + text + EDGE
        versions = (b"".join([EDGE, self.above[-1], *middle, self.below[0]]) for middle in (self.removed, self.added))
        return any(version in padded for version in versions)


def padded_lines(context: SyncContext, node: Node | None) -> Lines:
    return (EDGE, *context.trees.lines(node), EDGE)


def fork_hunks(context: SyncContext, path: str, base: Node | None, ours: Node | None) -> list[ForkHunk]:
    """Empty unless both are text files."""
    if ours == base or not context.trees.text(base) or not context.trees.text(ours):
        return []
    old, new = padded_lines(context, base), padded_lines(context, ours)
    old_lines, new_lines = old[1:-1], new[1:-1]
    edits = context.differ.edits(old_lines, new_lines)
    return [ForkHunk(path, old, at.start + 1, old_lines[at], new_lines[to]) for at, to in edits]
