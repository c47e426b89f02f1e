"""coverage.py's JSON, decoded one source file at a time."""

import re
from collections import defaultdict
from typing import Any

from syncbot.formats.coverage.json_walker import JsonWalker
from syncbot.formats.coverage.recorder import Recorder, Unreadable, check_line_number, jumps, quoted
from syncbot.formats.coverage.stream import Stream
from syncbot.model.coverage import HIT, MISS

START = re.compile(rb"\{")
_OTHER_JSON = "is JSON, but not coverage.py's", "From other tools, use their LCOV or Cobertura report."


def read_coveragepy(stream: Stream, recorder: Recorder) -> None:
    walker = JsonWalker(stream)
    has_files = False
    for key in walker.members():
        if key != "files":
            walker.value()
            continue
        has_files = True
        for path in walker.members():
            recorder.open(path, "coveragepy")
            _record(path, walker.value(), recorder)
    walker.finish()
    if not has_files:
        raise Unreadable(*_OTHER_JSON)


def _record(path: str, entry: Any, recorder: Recorder) -> None:
    if not isinstance(entry, dict) or "executed_lines" not in entry:
        raise Unreadable(*_OTHER_JSON)
    try:
        # Older versions list an excluded line as executed if it ran.
        excluded = set(entry.get("excluded_lines", ()))
        for key, mark in (("executed_lines", HIT), ("missing_lines", MISS)):
            for number in entry[key]:
                if number not in excluded:
                    recorder.add(_whole(number), mark)
        exits: defaultdict[int, dict[int, bool]] = defaultdict(dict)
        for key, taken in (("missing_branches", False), ("executed_branches", True)):
            for number, target in entry.get(key, ()):
                exits[_whole(number)][_whole(target)] = taken
    except (KeyError, TypeError, ValueError):
        raise Unreadable(f"has a malformed entry for {quoted(path)}") from None
    for number, targets in exits.items():
        check_line_number(number)
        if number in recorder.marks:
            missing = [target if target > 0 else None for target, taken in targets.items() if not taken]
            recorder.add(number, jumps(number, len(targets) - len(missing), len(targets), missing))


def _whole(value: object) -> int:
    if type(value) is not int:
        raise TypeError
    return value
