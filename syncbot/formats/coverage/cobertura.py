"""Cobertura XML, as written by coverage.py, gcovr, Istanbul, coverlet and others."""

import re
from functools import lru_cache

from syncbot.formats.coverage.markup import Attributes, Walker
from syncbot.formats.coverage.recorder import MAX_PATH, Recorder, Unreadable, branching, jumps, ran
from syncbot.model.coverage import HIT, MISS, Mark
from syncbot.model.coverage.lines import MAX_LINE_NUMBER

_MAX_SOURCES = 1000
_FRACTION = re.compile(r"\(\s*(\d+)\s*/\s*(\d+)\s*\)")


class Cobertura:
    def __init__(self, walker: Walker, recorder: Recorder) -> None:
        self.walker = walker
        self.recorder = recorder
        self.marks = recorder.marks
        self.in_method = False

    def start(self, tag: str, attributes: Attributes) -> None:
        self.walker.depth += 1
        if tag == "line":
            # A method repeats lines of its class, or lists its own first line, which is no statement.
            if self.in_method:
                return
            number, hits = int(attributes["number"]), attributes["hits"]
            mark = MISS if hits == "0" else HIT if hits == "1" or ran(hits) else MISS
            if "condition-coverage" in attributes:
                mark = _branches(number, attributes, mark)
            # What `add` does for a new line, without the call: this runs once for each line of the project.
            if 0 < number <= MAX_LINE_NUMBER and number not in self.marks:
                self.marks[number] = mark
            else:
                self.recorder.add(number, mark)
        elif tag == "class":
            self.recorder.open(attributes["filename"], "cobertura")
        elif tag == "method":
            self.in_method = True
        elif tag == "source":
            if len(self.recorder.sources) >= _MAX_SOURCES:
                raise Unreadable(f"has more than {_MAX_SOURCES:,} <source> folders")
            self.recorder.sources.append("")
            self.walker.listen(self._hear_source)

    def end(self, tag: str) -> None:
        self.walker.depth -= 1
        if tag == "line":
            return
        if tag == "method":
            self.in_method = False
        elif tag == "source":
            self.walker.listen(None)

    def _hear_source(self, text: str) -> None:
        self.recorder.sources[-1] = (self.recorder.sources[-1] + text)[:MAX_PATH]


def _branches(number: int, attributes: Attributes, plain: Mark) -> Mark:
    taken, total = _fraction(attributes["condition-coverage"])
    # Under `pragma: no branch`, coverage.py calls every branch taken even if the line never ran.
    if not total or (taken == total and plain is MISS):
        return plain
    if 0 < taken < total and (missing := attributes.get("missing-branches")):
        names = missing.split(",")
        if all(name == "exit" or name.isdecimal() for name in names):
            return jumps(number, taken, total, [None if name == "exit" else int(name) for name in names])
        return branching(taken, total, "cobertura", frozenset(names))
    return branching(taken, total)


@lru_cache(maxsize=1 << 10)
def _fraction(text: str) -> tuple[int, int]:
    found = _FRACTION.search(text)
    return (int(found[1]), int(found[2])) if found else (0, 0)
