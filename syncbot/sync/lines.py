"""Files as lines: in order, to find hunks, and as a bag, to tell what a change added and removed wherever it is."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from syncbot.git.trees import Node, Trees

# What is not a line is counted as one, under a name that starts with a byte that no text file has.
EXISTS = b"\0exists"
REORDERED = b"\0reordered"

Bag = dict[bytes, int]
"""Lines with how often each was added, or below zero removed."""


class Edit(NamedTuple):
    old: slice
    new: slice


def edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """The hunks, with no context. The common ends are cut off first, since difflib is slow on long files."""
    shorter = min(len(old), len(new))
    head = next((index for index in range(shorter) if old[index] != new[index]), shorter)
    tail = next((index for index in range(shorter - head) if old[~index] != new[~index]), shorter - head)
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    return [
        Edit(slice(head + old_start, head + old_end), slice(head + new_start, head + new_end))
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if kind != "equal"
    ]


def contents(trees: Trees, node: Node | None) -> list[bytes]:
    """A file's lines without their ends. A binary file, a symlink or a submodule is one line."""
    if not node:
        return []
    text = trees.text(node)
    return [b"\0" + node.object.encode()] if text is None else text.splitlines()


def bag(trees: Trees, node: Node | None) -> Counter[bytes]:
    counted = Counter(contents(trees, node))
    if node:
        counted[EXISTS] = 1
        if node.mode != "100644":
            counted[b"\0mode " + node.mode.encode()] = 1
    return counted


def change(trees: Trees, old: Node | None, new: Node | None) -> Bag:
    if old == new:
        return {}
    before, after = bag(trees, old), bag(trees, new)
    return {line: after[line] - before[line] for line in sorted({line for line, _ in before.items() ^ after.items()})}


def minus(one: Bag, other: Bag) -> Bag:
    return {line: count for line in {**one, **other} if (count := one.get(line, 0) - other.get(line, 0))}


def is_blank(line: bytes) -> bool:
    return not line.strip()
