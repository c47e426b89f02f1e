"""The reports that are written in JSON, told apart by their keys.

coverage.py                {"files": {PATH: ...}}
SimpleCov's formatter      {"coverage": {PATH: ...}}
SimpleCov's result set     {SUITE: {"coverage": {PATH: ...}}}
Istanbul                   {PATH: {"statementMap": ...}}
"""

import re
from collections.abc import Callable
from typing import Any

from syncbot.formats.coverage import coveragepy, istanbul, simplecov
from syncbot.formats.coverage.json_walker import JsonWalker
from syncbot.formats.coverage.recorder import Recorder, Unreadable, quoted
from syncbot.formats.coverage.stream import Stream

START = re.compile(rb"\{")

RecordFile = Callable[[str, Any, Recorder], None]
"""Records one file's entry, and raises whatever Python does if the entry has another shape."""


def read_json(stream: Stream, recorder: Recorder) -> None:
    walker = JsonWalker(stream)
    for key in walker.members():
        if key == "files":
            _read_files(walker, coveragepy.record, recorder)
        elif key == "coverage":
            _read_files(walker, simplecov.record_formatted, recorder)
        else:
            _read_suite_or_file(key, walker, recorder)
    walker.finish()
    if not recorder.finish():
        advice = "JSON is read from coverage.py, Istanbul and SimpleCov. From other tools, use LCOV or Cobertura."
        raise Unreadable("is JSON, but lists no file's coverage in a known format", advice)


def _read_files(walker: JsonWalker, record: RecordFile, recorder: Recorder) -> None:
    for path in walker.members():
        _record(record, path, walker.value(), recorder)


def _read_suite_or_file(name: str, walker: JsonWalker, recorder: Recorder) -> None:
    entry = {}
    for key in walker.members():
        if key == "coverage":
            _read_files(walker, simplecov.record_result, recorder)
        elif key in istanbul.KEYS:
            entry[key] = walker.value()
        else:
            walker.value()
    # Some versions of Jest wrap each of Istanbul's entries.
    if isinstance(entry.get("data"), dict):
        entry = entry["data"]
    if istanbul.is_entry(entry):
        _record(istanbul.record, name, entry, recorder)


def _record(record: RecordFile, path: str, entry: Any, recorder: Recorder) -> None:
    try:
        record(path, entry, recorder)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreadable(f"has a malformed entry for {quoted(path)}") from None
