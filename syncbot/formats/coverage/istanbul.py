"""Istanbul's `coverage-final.json`, as written by nyc, Jest, Vitest and c8."""

from collections import defaultdict
from typing import Any

from syncbot.formats.coverage.recorder import Recorder, named, whole
from syncbot.model.coverage import HIT, MISS

KEYS = ("path", "statementMap", "s", "branchMap", "b", "data")
"""The parts of a file's entry that are needed."""


def is_entry(entry: dict[str, Any]) -> bool:
    return "statementMap" in entry or "s" in entry


def record(path: str, entry: Any, recorder: Recorder) -> None:
    """As in Istanbul's own figures, a statement or a branch counts for the line that it starts on."""
    recorder.open(entry.get("path") or path, "istanbul")
    for key, place in entry["statementMap"].items():
        if not place.get("skip"):
            recorder.add(whole(place["start"]["line"]), HIT if _ran(entry["s"][key]) else MISS)
    arcs: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    for key, branch in entry.get("branchMap", {}).items():
        number = branch.get("line") or branch["loc"]["start"]["line"]
        for index, count in enumerate(entry["b"][key]):
            arcs[number][f"{key},{index}"] = _ran(count)
    for number in arcs.keys() & recorder.marks.keys():
        # These are the names in Istanbul's LCOV, so shards may come in either format.
        recorder.add(whole(number), named(arcs[number], "lcov:"))


def _ran(count: float | None) -> bool:
    """JavaScript writes a count that has become NaN as null."""
    return count is not None and count > 0
