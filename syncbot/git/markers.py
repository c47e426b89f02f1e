"""Reading the conflict markers of our own merges."""

import re
from typing import NamedTuple

MARKER_SIZE = 41
"""Far longer than git's 7, so that no line of a real file, such as a heading's underline, passes for a marker."""

_CONFLICT = re.compile(
    rb"^<{%d} [^\n]*\n(.*?)^\|{%d} [^\n]*\n(.*?)^={%d}\r?\n(.*?)^>{%d} [^\n]*\n" % ((MARKER_SIZE,) * 4),
    re.MULTILINE | re.DOTALL,
)
_LAST_LINE_END = re.compile(rb"\r?\n\Z")


class Versions(NamedTuple):
    """The three sides of some text."""

    base: bytes
    ours: bytes
    theirs: bytes


Section = bytes | Versions
"""Text that merged, or a conflict."""


def sections(merged: bytes, originals: Versions) -> list[Section]:
    """A merged file in order. `originals` are the files that it was merged from."""
    found: list[Section] = []
    position = 0
    for conflict in _CONFLICT.finditer(merged):
        ours, base, theirs = conflict.groups()
        versions = Versions(base, ours, theirs)
        if conflict.end() == len(merged):
            versions = Versions(*map(_ending_as, versions, originals))
        found += [merged[position : conflict.start()], versions]
        position = conflict.end()
    return [*found, merged[position:]]


def each_way(parts: list[Section]) -> Versions:
    """The file with every conflict settled for the base, for our side, and for theirs."""
    columns = ((part,) * 3 if isinstance(part, bytes) else part for part in parts)
    return Versions(*(b"".join(column) for column in zip(*columns, strict=True)))


def _ending_as(text: bytes, original: bytes) -> bytes:
    """git ends a file's last line before it writes a marker after it."""
    return text if original.endswith(b"\n") else _LAST_LINE_END.sub(b"", text)
