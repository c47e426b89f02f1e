"""Go's cover profiles."""

import re
from collections import defaultdict

from syncbot.formats.coverage.recorder import Recorder, Unreadable, check_line_number, cut_off, named, quoted
from syncbot.formats.coverage.stream import Stream
from syncbot.model.coverage import HIT, MISS
from syncbot.model.coverage.lines import BLOCKS

START = re.compile(rb"mode: *(?:set|count|atomic)\b")
_MAX_BLOCKS = 2_000_000
_MAX_SPREAD = 500_000
_BLOCK = re.compile(r"(\d{1,20})\.(\d{1,9}),(\d{1,20})\.(\d{1,9}) +\d+ +(\d+)")

_Span = tuple[int, int, int, int]


def read_go(stream: Stream, recorder: Recorder) -> None:
    # With -coverpkg every test binary lists every block again, so no file is complete before the end.
    files: defaultdict[str, dict[_Span, bool]] = defaultdict(dict)
    distinct = 0
    lines = enumerate(stream.lines(), 1)
    for position, line in lines:
        if not line or line.startswith("mode:"):
            continue
        path, _, rest = line.rpartition(":")
        if not (found := _BLOCK.fullmatch(rest)) or int(found[1]) > int(found[3]):
            if next(lines, None) is None:
                raise cut_off(f"it ends with {quoted(line)}")
            raise Unreadable(f"is not a valid Go profile: line {position} reads {quoted(line)}")
        span = int(found[1]), int(found[2]), int(found[3]), int(found[4])
        check_line_number(span[2])
        blocks = files[path]
        if span not in blocks and (distinct := distinct + 1) > _MAX_BLOCKS:
            raise Unreadable(f"has more than {_MAX_BLOCKS:,} blocks, the limit for a report", "Split it into several.")
        blocks[span] = bool(found[5].strip("0")) or blocks.get(span, False)
    # A few bytes can claim a great many lines, so they are counted before any is recorded.
    spreads = {path: sum(last - first + 1 for first, _, last, _ in blocks) for path, blocks in files.items()}
    recorder.expect(sum(spreads.values()))
    for path, blocks in files.items():
        if spreads[path] > _MAX_SPREAD:
            raise Unreadable(f"has blocks that span more than {_MAX_SPREAD:,} lines of {quoted(path)}")
        recorder.open(path, "go")
        _spread(blocks, recorder)


def _spread(blocks: dict[_Span, bool], recorder: Recorder) -> None:
    lines: defaultdict[int, list[bool]] = defaultdict(list)
    for (first, _, last, _), ran in sorted(blocks.items()):
        for number in range(first, last + 1):
            lines[number].append(ran)
    for number, runs in lines.items():
        if any(runs) and not all(runs):
            recorder.add(number, named({str(place): ran for place, ran in enumerate(runs)}, BLOCKS))
        else:
            recorder.add(number, HIT if runs[0] else MISS)
