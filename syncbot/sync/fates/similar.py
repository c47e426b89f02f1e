"""Finding the line that another was reworded or reformatted into."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

_WORD = re.compile(rb"[A-Za-z0-9\x80-\xff][\w\x80-\xff]*")
_FORMATTING = b" \t\r\n\"',()\\"
_LEAST_SHARE_OF_WORDS = 0.6
_MOST_LINES_WITH_A_WORD = 50
"""A word in more lines than this tells none of them apart."""
_LINES_COMPARED = 8

Key = TypeVar("Key", bound=Hashable)


def squeezed(text: bytes) -> bytes:
    """Without all that a formatter may add or remove."""
    return text.translate(None, _FORMATTING)


class SimilarLines(Generic[Key]):
    """An index by word, so that a search does not grow with the number of lines."""

    def __init__(self, lines: Mapping[Key, bytes], in_place: bool) -> None:
        """Lines that stand `in_place` of the one looked for may also be pieces of it, or it a piece of them."""
        self._lines = lines
        self._in_place = in_place
        self._with_word: dict[bytes, list[Key]] = defaultdict(list)
        for key, text in lines.items():
            for word in set(_WORD.findall(text)):
                self._with_word[word].append(key)

    def closest(self, text: bytes) -> Key | None:
        words = sorted(set(_WORD.findall(text)))
        shared: Counter[Key] = Counter()
        for word in words:
            if len(keys := self._with_word.get(word, ())) <= _MOST_LINES_WITH_A_WORD:
                shared.update(keys)
        scores = {key: self._score(text, self._lines[key]) for key, _ in shared.most_common(_LINES_COMPARED)}
        best = max(scores, key=scores.__getitem__, default=None)
        return best if best is not None and scores[best] >= _LEAST_SHARE_OF_WORDS else None

    def _score(self, one: bytes, other: bytes) -> float:
        words, others = set(_WORD.findall(one)), set(_WORD.findall(other))
        share = 2 * len(words & others) / (len(words) + len(others))
        shorter, longer = sorted((squeezed(one), squeezed(other)), key=len)
        is_piece = shorter in longer and (self._in_place or min(len(words), len(others)) > 2)
        return max(share, _LEAST_SHARE_OF_WORDS) if is_piece else share
