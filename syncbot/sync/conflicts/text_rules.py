"""The rules that settle a conflict by looking at its three sides alone."""

from syncbot.git.hunks import Differ, common_ends
from syncbot.git.markers import Versions
from syncbot.sync.lines import is_only_syntax

_Edit = tuple[int, int, tuple[bytes, ...]]
"""Where in the base it starts and ends, and the lines that go there."""


def union(conflict: Versions) -> bytes:
    """The fork's lines and then upstream's. Lines that both start or end with are written once."""
    ours, theirs = conflict.ours.splitlines(keepends=True), conflict.theirs.splitlines(keepends=True)
    head, tail = common_ends(ours, theirs)
    first, second = b"".join(ours[: len(ours) - tail]), b"".join(theirs[head:])
    if first and second and not first.endswith(b"\n"):
        first += b"\r\n" if b"\r\n" in conflict.ours + conflict.theirs else b"\n"
    return first + second


def adjacent(differ: Differ, conflict: Versions) -> bytes | None:
    """Both sides' edits, if they only touch: they share no line and no point of insertion."""
    base = conflict.base.splitlines(keepends=True)
    ours, theirs = (_edits(differ, base, side) for side in (conflict.ours, conflict.theirs))
    only_ours, only_theirs = ours - theirs, theirs - ours
    if any(_collide(one, other) for one in only_ours for other in only_theirs):
        return None
    # Among lines of the same text a diff cannot tell which one was edited, and a line that both add would be doubled.
    if _removed(base, only_ours) & _removed(base, only_theirs) or _added(only_ours) & _added(only_theirs):
        return None
    merged: list[bytes] = []
    position = 0
    for start, end, added in sorted(ours | theirs):
        merged += [*base[position:start], *added]
        position = end
    merged += base[position:]
    if not all(line.endswith((b"\n", b"\r")) for line in merged[:-1]):
        return None
    return b"".join(merged)


def _edits(differ: Differ, base: list[bytes], side: bytes) -> set[_Edit]:
    new = side.splitlines(keepends=True)
    return {(at.start, at.stop, tuple(new[to])) for at, to in differ.edits(base, new)}


def _collide(one: _Edit, other: _Edit) -> bool:
    (start, end, _), (other_start, other_end, _) = one, other
    return (start < other_end and other_start < end) or start == end == other_start == other_end


def _removed(base: list[bytes], edits: set[_Edit]) -> set[bytes]:
    return {line for start, end, _ in edits for line in base[start:end] if line.strip()}


def _added(edits: set[_Edit]) -> set[bytes]:
    return {line for _, _, added in edits for line in added if not is_only_syntax(line)}
