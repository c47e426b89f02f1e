"""SimpleCov's `.resultset.json`, and the `coverage.json` of its JSON formatter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from syncbot.formats.coverage.recorder import Recorder, named, whole
from syncbot.model.coverage import HIT, MISS, Mark

_FORMAT = "simplecov"

_Arc = tuple[int, str, bool]
"""Its line, its name, and whether it was taken."""


def record_result(path: str, entry: Any, recorder: Recorder) -> None:
    """What one suite measured of one file. Before SimpleCov 0.18, that was the list of counts alone."""
    if isinstance(entry, list):
        entry = {"lines": entry}
    marks = _marks(entry["lines"])
    earlier = recorder.take(path)
    recorder.open(path, _FORMAT)
    if earlier is not None:
        # A suite that never loads a file guesses its lines, `end` among them. SimpleCov's own merge drops those too.
        recorder.marks.update(line for line in earlier if line[1] != MISS or line[0] in marks)
        marks = {number: mark for number, mark in marks.items() if mark is HIT or number in recorder.marks}
    _add_lines(marks, recorder)
    _add_arcs(_result_arcs(entry.get("branches") or {}), recorder)


def record_formatted(path: str, entry: Any, recorder: Recorder) -> None:
    recorder.open(path, _FORMAT)
    _add_lines(_marks(entry["lines"]), recorder)
    _add_arcs(_formatted_arcs(entry.get("branches") or []), recorder)


def _marks(counts: list[Any]) -> dict[int, Mark]:
    measured = ((number, count) for number, count in enumerate(counts, 1) if count not in (None, "ignored"))
    return {number: HIT if count > 0 else MISS for number, count in measured}


def _add_lines(marks: dict[int, Mark], recorder: Recorder) -> None:
    for number, mark in marks.items():
        recorder.add(number, mark)


def _result_arcs(branches: dict[str, dict[str, int]]) -> Iterator[_Arc]:
    """Each key reads `[:if, ID, LINE, COLUMN, LAST LINE, LAST COLUMN]`."""
    for condition, outcomes in branches.items():
        number = int(condition.split(",")[2])
        for outcome, count in outcomes.items():
            yield number, outcome, count > 0


def _formatted_arcs(branches: list[dict[str, Any]]) -> Iterator[_Arc]:
    """The formatter leaves the condition out, so an outcome counts for the line that it starts on."""
    for index, branch in enumerate(branches):
        if branch["coverage"] != "ignored":
            yield whole(branch["start_line"]), str(index), branch["coverage"] > 0


def _add_arcs(arcs: Iterable[_Arc], recorder: Recorder) -> None:
    lines: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    for number, name, taken in arcs:
        lines[number][name] = taken
    for number in lines.keys() & recorder.marks.keys():
        recorder.add(number, named(lines[number], "simplecov:"))
