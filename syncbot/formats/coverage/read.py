"""Telling a report's format from its content, and reading it."""

import re
from collections.abc import Callable
from pathlib import Path

from syncbot.errors import BadInput
from syncbot.formats.coverage import go, json_report, lcov
from syncbot.formats.coverage.clover import Clover
from syncbot.formats.coverage.cobertura import Cobertura
from syncbot.formats.coverage.jacoco import Jacoco
from syncbot.formats.coverage.markup import Dialect, Walker
from syncbot.formats.coverage.opencover import OpenCover
from syncbot.formats.coverage.recorder import Recorder, Unreadable, quoted
from syncbot.formats.coverage.stream import Stream, open_stream
from syncbot.model.coverage import RawReport

_KNOWN = "These are read: Cobertura, LCOV, JaCoCo, Clover, OpenCover, Go, and coverage.py, Istanbul or SimpleCov JSON."


def read_report(path: Path, name: str | None = None) -> RawReport:
    """`name` is what messages call the report. One that cannot be read whole is refused: part would mislead."""
    name = name or str(path)
    recorder = Recorder()
    try:
        with open_stream(path) as stream:
            _reader(stream.head)(stream, recorder)
        files = recorder.finish()
        if not any(file.marks for file in files.values()):
            raise Unreadable("is empty: it measures no line", "Check which code the coverage tool is told to measure.")
    except Unreadable as refusal:
        raise BadInput(f"{name} {refusal.problem}.", refusal.advice) from None
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror or error}.") from None
    sources = tuple(dict.fromkeys(filter(None, map(str.strip, recorder.sources))))
    return RawReport(name, files, sources, recorder.title, recorder.groups)


def _read_xml(stream: Stream, recorder: Recorder) -> None:
    def choose(walker: Walker, root: str, first_child: str) -> Dialect:
        if root == "coverage":
            return (Clover if first_child in ("project", "testproject") else Cobertura)(walker, recorder)
        if root == "report":
            return Jacoco(walker, recorder)
        if root == "CoverageSession":
            return OpenCover(walker, recorder)
        if root in ("testsuite", "testsuites"):
            raise Unreadable("is a JUnit test report, not a coverage report", _KNOWN)
        raise Unreadable(f"is in an unknown format: its root element is {quoted(root)}", _KNOWN)

    Walker(choose).walk(stream)


_READERS: dict[re.Pattern[bytes], Callable[[Stream, Recorder], None]] = {
    re.compile(rb"<"): _read_xml,
    lcov.START: lcov.read_lcov,
    go.START: go.read_go,
    json_report.START: json_report.read_json,
}


def _reader(head: bytes) -> Callable[[Stream, Recorder], None]:
    if not head:
        raise Unreadable("is empty", "Check that the tool which writes it ran to its end.")
    if head.startswith(b"SQLite format"):
        raise Unreadable("is coverage.py's data file, not a report", "Run `coverage xml`, and use coverage.xml.")
    for start, reader in _READERS.items():
        if start.match(head):
            return reader
    raise Unreadable("is in an unknown format", _KNOWN)
