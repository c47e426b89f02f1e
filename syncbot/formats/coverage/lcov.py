"""LCOV trace files."""

import re
from collections import defaultdict

from syncbot.formats.coverage.recorder import (
    MAX_ARCS,
    Recorder,
    Unreadable,
    check_line_number,
    cut_off,
    jumps,
    named,
    quoted,
    ran,
)
from syncbot.formats.coverage.stream import Stream
from syncbot.model.coverage import HIT, MISS, Mark

START = re.compile(rb"(?:#[^\r\n]*[\r\n]\s*)*(?:TN|SF|KF):")
_ANY_RECORD = re.compile(r"[A-Z]+:|#|$")
_JUMP = re.compile(r"0,(?:jump to line (\d+)$|(?:return from|exit|finish|jump to the function exit)\b)")


def read_lcov(stream: Stream, recorder: Recorder) -> None:
    branches: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    arcs = 0
    lines = enumerate(stream.lines(), 1)
    for position, line in lines:
        kind, _, value = line.partition(":")
        try:
            if kind == "DA":
                number, count, *_checksum = value.split(",")
                recorder.add(int(number), HIT if ran(count) else MISS)
            elif kind == "BRDA":
                _add_arc(branches, value)
                if (arcs := arcs + 1) > MAX_ARCS:
                    raise Unreadable(f"has more than {MAX_ARCS:,} branches in one file")
            elif kind in ("SF", "KF"):
                _expect_closed(recorder)
                recorder.open(value.strip(), "lcov")
            elif line == "end_of_record":
                _close(recorder, branches)
                arcs = 0
            elif not _ANY_RECORD.match(line):
                raise ValueError
        except ValueError:
            if next(lines, None) is None:
                raise cut_off(f"it ends with {quoted(line)}") from None
            raise Unreadable(f"is not valid LCOV: line {position} reads {quoted(line)}") from None
    _expect_closed(recorder)


def _expect_closed(recorder: Recorder) -> None:
    if recorder.path is not None:
        raise cut_off(f"{quoted(recorder.path)} has no end_of_record")


def _add_arc(branches: defaultdict[int, dict[str, bool]], value: str) -> None:
    # The middle is a block and a branch, and the branch may be an expression with commas of its own.
    number, rest = value.split(",", 1)
    name, count = rest.rsplit(",", 1)
    if "U" not in name.partition(",")[0]:  # U marks an arc that cannot be reached.
        arcs = branches[int(number)]
        arcs[name] = (count != "-" and ran(count)) or arcs.get(name, False)


def _close(recorder: Recorder, branches: dict[int, dict[str, bool]]) -> None:
    # Istanbul also lists branches on lines that hold no statement, which its other formats leave out.
    statements_only = bool(recorder.marks)
    for number, arcs in branches.items():
        check_line_number(number)
        if number in recorder.marks or not statements_only:
            recorder.add(number, _mark(number, arcs))
    branches.clear()
    recorder.close()


def _mark(number: int, arcs: dict[str, bool]) -> Mark:
    found = [(jump, taken) for name, taken in arcs.items() if (jump := _JUMP.match(name))]
    if len(found) < len(arcs):
        return named(arcs, "lcov:")
    missing = [int(jump[1]) if jump[1] else None for jump, taken in found if not taken]
    return jumps(number, len(arcs) - len(missing), len(arcs), missing)
