"""coverage.py's JSON."""

from collections import defaultdict
from typing import Any

from syncbot.formats.coverage.recorder import Recorder, check_line_number, jumps, whole
from syncbot.model.coverage import HIT, MISS


def record(path: str, entry: Any, recorder: Recorder) -> None:
    recorder.open(path, "coveragepy")
    # Older versions list an excluded line as executed if it ran.
    excluded = set(entry.get("excluded_lines", ()))
    for key, mark in (("executed_lines", HIT), ("missing_lines", MISS)):
        for number in entry[key]:
            if number not in excluded:
                recorder.add(whole(number), mark)
    exits: defaultdict[int, dict[int, bool]] = defaultdict(dict)
    for key, taken in (("missing_branches", False), ("executed_branches", True)):
        for number, target in entry.get(key, ()):
            exits[whole(number)][whole(target)] = taken
    for number, targets in exits.items():
        check_line_number(number)
        if number in recorder.marks:
            missing = [target if target > 0 else None for target, taken in targets.items() if not taken]
            recorder.add(number, jumps(number, len(targets) - len(missing), len(targets), missing))
