"""Clover XML, as written by OpenClover, PHPUnit and Istanbul."""

from collections import defaultdict

from syncbot.formats.coverage.markup import Attributes, Walker
from syncbot.formats.coverage.recorder import MAX_ARCS, Recorder, Unreadable, branching, named, ran
from syncbot.model.coverage import HIT, MISS


class Clover:
    def __init__(self, walker: Walker, recorder: Recorder) -> None:
        self.walker = walker
        self.recorder = recorder
        self.by_istanbul = False
        self.conditions: defaultdict[int, dict[str, bool]] = defaultdict(dict)
        self.arcs = 0

    def start(self, tag: str, attributes: Attributes) -> None:
        self.walker.depth += 1
        if tag == "line":
            self._line(int(attributes["num"]), attributes)
        elif tag == "file":
            self.recorder.open(attributes.get("path") or attributes["name"], "clover")
        elif tag == "project":
            self.by_istanbul = attributes.get("name") == "All files"

    def end(self, tag: str) -> None:
        self.walker.depth -= 1
        if tag == "file":
            for number, arcs in self.conditions.items():
                self.recorder.add(number, named(arcs, "clover:"))
            self.conditions.clear()
            self.arcs = 0

    def _line(self, number: int, attributes: Attributes) -> None:
        kind = attributes.get("type", "stmt")
        if kind == "stmt":
            self.recorder.add(number, HIT if ran(attributes["count"]) else MISS)
        elif kind == "cond" and self.by_istanbul and "count" in attributes:
            # Istanbul gives the two attributes another meaning: how many arcs were taken, and how many were not.
            taken, missed = int(attributes["truecount"]), int(attributes["falsecount"])
            plain = HIT if ran(attributes["count"]) else MISS
            self.recorder.add(number, branching(taken, taken + missed) if taken or missed else plain)
        elif kind == "cond":
            arcs = self.conditions[number]
            for outcome in ("truecount", "falsecount"):
                arcs[str(len(arcs))] = ran(attributes[outcome])
            self.arcs += 2
            if self.arcs > MAX_ARCS:
                raise Unreadable(f"has more than {MAX_ARCS:,} branches in one file")
