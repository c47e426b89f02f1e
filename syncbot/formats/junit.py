"""JUnit XML, as pytest and most other test runners write it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from syncbot.errors import BadInput
from syncbot.model.jobs import Failure, Tally

MAX_MESSAGE = 2000
MAX_TESTS = 400_000
MAX_DEPTH = 200
MAX_TAG_BYTES = 32 << 20
_PIECE = 1 << 20
_LONGEST_TEST_SECONDS = 10**9
_ROOTS = ("testsuites", "testsuite")


@dataclass
class Cases:
    """What one or more reports say. A test that they list twice counts once, and has failed if it ever did."""

    durations: dict[str, float] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    passed: set[str] = field(default_factory=set)

    @property
    def tally(self) -> Tally:
        passed = len(self.passed - self.failures.keys())
        return Tally(passed, len(self.failures), len(self.durations) - passed - len(self.failures))


class _Found(Exception):
    """Stops the parser at the root element."""


class _OverLimit(ValueError):
    pass


def is_junit(path: Path) -> bool:
    def first(name: str, _attributes: object) -> None:
        raise _Found(name)

    parser = expat.ParserCreate()
    parser.StartElementHandler = first
    try:
        with suppress(expat.ExpatError, LookupError, ValueError):
            _feed(parser, path)
    except _Found as root:
        return root.args[0] in _ROOTS
    return False


def read_junit(path: Path, name: str, into: Cases | None = None) -> Cases:
    """Reads as a stream, since captured output can make a report huge."""
    reader = _Reader(into or Cases())

    def refuse(*_declaration: object) -> None:
        raise BadInput(f"{name} declares XML entities, which a test report has no use for.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = reader.text, refuse
    try:
        _feed(parser, path)
    except _OverLimit as limit:
        raise BadInput(f"{name} has {limit}, the limit for a JUnit report.") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadInput(f"{name} is not a whole JUnit report: {error}.") from None
    return reader.cases


def _feed(parser: expat.XMLParserType, path: Path) -> None:
    """In large pieces, since expat reads an unfinished tag again from its start with each one."""
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            parser.Parse(piece)
            if file.tell() - parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise _OverLimit(f"a tag of more than {MAX_TAG_BYTES >> 20} MiB")
    parser.Parse(b"", True)


class _Reader:
    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self.depth = 0
        self.suite = ""
        self.test: str | None = None
        self.skipped = False
        self.fault: tuple[str, str] | None = None
        """The message and the text so far of the open `failure` or `error`."""

    def start(self, element: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _OverLimit(f"more than {MAX_DEPTH} levels")
        if element == "testsuite":
            self.suite = attributes.get("name", "")
        elif element == "testcase":
            self.test = "::".join(filter(None, (attributes.get("classname"), attributes.get("name")))) or self.suite
            self.skipped = attributes.get("status") in ("notrun", "skipped", "disabled")
            self.cases.durations[self.test] = _seconds(attributes.get("time", ""))
        elif element == "skipped":
            self.skipped = True
        elif element in ("failure", "error"):
            self.fault = attributes.get("message", ""), ""

    def text(self, data: str) -> None:
        if self.fault:
            self.fault = self.fault[0], (self.fault[1] + data)[-MAX_MESSAGE:]

    def end(self, element: str) -> None:
        self.depth -= 1
        if len(self.cases.durations) > MAX_TESTS:
            raise _OverLimit(f"more than {MAX_TESTS:,} tests")
        if element in ("failure", "error") and self.fault:
            # Some runners put an error straight under the suite, when it could not be loaded.
            test = self.test or self.suite or "the test run"
            self.cases.durations.setdefault(test, 0)
            self.cases.failures.setdefault(test, Failure(test, _message(*self.fault)))
            self.fault = None
        elif element == "testcase" and self.test is not None:
            if not self.skipped:
                self.cases.passed.add(self.test)
            self.test = None


def _message(message: str, text: str) -> str:
    if message == "collection failure":
        # That is all pytest says in the attribute. The exception is in the lines that it marks with an E.
        message = "\n".join(line[1:].strip() for line in text.split("\n") if line.startswith("E  "))
    return message.strip()[:MAX_MESSAGE] or text.strip()


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        return 0
    return seconds if 0 <= seconds < _LONGEST_TEST_SECONDS else 0
