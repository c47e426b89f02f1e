"""Changes as bags of words, which stay the same when a formatter goes over them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from syncbot.git.trees import Node, PathChange, Trees
from syncbot.model.history import TreeId
from syncbot.sync import lines
from syncbot.sync.lines import Bag, LineReader

_WORD = re.compile(rb"""[\w\x80-\xff]+|[^\w\s"',()]""")
_LONGEST_LINE = 200
"""No formatter leaves a longer one, so it is data, and counts as one word."""
_MISSES_AT_FIRST = 20
_MISSES_AFTER_A_HIT = 200


class WordDiff:
    def __init__(self, trees: Trees, reader: LineReader) -> None:
        self.trees = trees
        self._lines = reader
        self.change = cache(self._change)

    def _change(self, old: Node | None, new: Node | None) -> Bag:
        added: list[bytes] = []
        removed: list[bytes] = []
        for line, count in self._lines.change(old, new).items():
            is_prose = len(line) <= _LONGEST_LINE and not line.startswith(b"\0")
            (added if count > 0 else removed).extend((_WORD.findall(line) if is_prose else [line]) * abs(count))
        return lines.minus(Counter(added), Counter(removed))

    def are_same(self, one: TreeId, other: TreeId) -> bool:
        """Whether the two differ only in formatting."""
        return all(self._in_order(old) == self._in_order(new) for _, old, new in self.trees.diff(one, other))

    def _in_order(self, node: Node | None) -> list[bytes] | Node | None:
        text = self.trees.text(node)
        return [node.mode.encode(), *_WORD.findall(text)] if node and text is not None else node


def first_words(change: Bag) -> set[bytes]:
    return {word for line in change for word in _WORD.findall(line)[:1]}


class Guess(NamedTuple):
    """A number of upstream's steps that may add up to the fork's change."""

    distance: int
    """Below zero if they are closer to it than no steps at all."""
    steps: int
    signs: int
    """How many of them have a part in it."""
    is_closer: bool
    """Than without the last of them."""


class Comparison:
    """A change of the fork's, held against more and more of upstream's steps."""

    def __init__(self, words: WordDiff, before: TreeId, after: TreeId) -> None:
        self._words = words
        self._before = before
        self._touched: Mapping[str, PathChange] = {change.path: change for change in words.trees.diff(before, after)}
        self._rest: dict[str, Bag] = {}
        self._first_seen: dict[str, Node | None] = {}
        self._missed: set[str] = set()
        self._distance = 0
        self._explained = 0

    def guesses(self, steps: Iterable[Sequence[PathChange]]) -> Iterator[Guess]:
        """It gives up early on an ordinary patch, so that many patches and many steps do not multiply."""
        best, signs, misses_left = 0, 0, _MISSES_AT_FIRST
        for number, changes in enumerate(steps if self._touched else (), 1):
            earlier = self._distance
            is_sign = sum(map(self._take, changes)) > 0
            signs += is_sign
            if is_sign and not self._missed and (self._distance < earlier or 2 * self._explained > self._size):
                yield Guess(self._distance, number, signs, self._distance < earlier)
            if self._distance < best:
                best, misses_left = self._distance, _MISSES_AFTER_A_HIT
            elif changes and (self._distance > earlier or not signs):
                misses_left -= 1
            if not misses_left or len(self._missed) > _MISSES_AT_FIRST + len(self._touched):
                return

    @cached_property
    def _size(self) -> int:
        return sum(sum(map(abs, self._words.change(old, new).values())) for _, old, new in self._touched.values())

    def _take(self, change: PathChange) -> bool:
        """Count one file of a step. True if the fork's change has some of it."""
        path, old, new = change
        if path not in self._touched:
            # A file that a patch had changed already may hold upstream's change, or a person's decision against it.
            first = self._first_seen.setdefault(path, old)
            is_missed = new != first and self._words.trees.file(self._before, path) == first
            (self._missed.add if is_missed else self._missed.discard)(path)
            return False
        own = self._words.change(self._touched[path].old, self._touched[path].new)
        if path not in self._rest:
            self._rest[path] = dict(own)
        rest, is_sign = self._rest[path], new == self._touched[path].new
        for word, count in self._words.change(old, new).items():
            left = rest.get(word, 0)
            rest[word] = left - count
            self._distance += abs(left - count) - abs(left)
            if wanted := own.get(word):
                is_sign |= count * wanted > 0
                self._explained += _outstanding(left, wanted) - _outstanding(left - count, wanted)
        return is_sign


def _outstanding(left: int, wanted: int) -> int:
    return max(0, min(left, wanted) if wanted > 0 else min(-left, -wanted))
