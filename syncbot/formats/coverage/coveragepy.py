"""coverage.py's JSON, decoded one source file at a time."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from syncbot.formats.coverage.recorder import Recorder, Unreadable, check_line_number, cut_off, jumps, quoted
from syncbot.formats.coverage.stream import Stream
from syncbot.model.coverage import HIT, MISS

START = re.compile(rb"\{")
_MAX_VALUE = 1 << 25
_LONGEST_TOKEN = len(r"\ud83d\ude00")
"""An error nearer than this to the end of what was read may only mean that a token is incomplete."""
_SPACE = re.compile(r"\s*")
_OTHER_JSON = "is JSON, but not coverage.py's", "From other tools, use their LCOV or Cobertura report."


def read_coveragepy(stream: Stream, recorder: Recorder) -> None:
    cursor = _Cursor(stream.text())
    has_files = False
    for key in cursor.members():
        if key != "files" or cursor.peek() != "{":
            cursor.value()
            continue
        has_files = True
        for path in cursor.members():
            recorder.open(path, "coveragepy")
            _record(path, cursor.value(), recorder)
    if cursor.peek():
        raise Unreadable("is not valid JSON: more follows its end")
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


class _Cursor:
    """Walks the outer objects by hand, and leaves each value inside them to the json module."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.pieces = pieces
        self.text = ""
        self.position = 0
        self.decoder = json.JSONDecoder()

    def members(self) -> Iterator[str]:
        """The caller reads each key's value before it asks for the next."""
        self._take("{")
        if self.peek() == "}":
            self._take("}")
            return
        separator = ","
        while separator == ",":
            self._expect('"')
            key = self.value()
            self._take(":")
            yield key
            separator = self._take(",}")

    def value(self) -> Any:
        self.peek()
        while True:  # Each turn reads more, up to _MAX_VALUE.
            try:
                value, end = self.decoder.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and len(self.text) - error.pos > _LONGEST_TOKEN:
                    raise Unreadable(f"is not valid JSON near {quoted(self.text[error.pos :])}") from None
                if not self._grow():
                    raise cut_off("its JSON ends early") from None
            except (RecursionError, ValueError):
                raise Unreadable("has a JSON value that is nested too deeply, or a number that is too long") from None
            else:
                # A number that touches the end of the text may go on in the next piece.
                if end < len(self.text) or not self._grow():
                    self.position = end
                    return value

    def peek(self) -> str:
        while True:  # Each turn reads more, up to the end of the report.
            space = _SPACE.match(self.text, self.position)
            self.position = space.end() if space else self.position
            if self.position < len(self.text) or not self._grow():
                return self.text[self.position : self.position + 1]

    def _expect(self, choices: str) -> str:
        if not (found := self.peek()):
            raise cut_off("its JSON ends early")
        if found not in choices:
            raise Unreadable(f"is not valid JSON near {quoted(self.text[self.position :])}")
        return found

    def _take(self, choices: str) -> str:
        found = self._expect(choices)
        self.position += 1
        return found

    def _grow(self) -> bool:
        """At least doubles what is left, so that retrying a long value stays linear."""
        left = len(self.text) - self.position
        if left > _MAX_VALUE:
            raise Unreadable(f"has a JSON entry larger than {_MAX_VALUE >> 20} MiB")
        more = "".join(islice(self.pieces, 1 + (left >> 15)))
        if more:
            self.text, self.position = self.text[self.position :] + more, 0
        return bool(more)
