"""Streaming XML within fixed bounds, for the formats that are written in it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, Protocol
from xml.parsers import expat

from syncbot.formats.coverage.recorder import Unreadable, cut_off, quoted
from syncbot.formats.coverage.stream import MAX_TOKEN, Stream

_MAX_DEPTH = 200
_MAX_NAMES = 2000

Attributes = dict[str, str]


class Dialect(Protocol):
    def start(self, tag: str, attributes: Attributes, /) -> None: ...

    def end(self, tag: str, /) -> None: ...


class Walker:
    """Hands the elements to the dialect that `choose` picks from the root and its first child."""

    def __init__(self, choose: Callable[["Walker", str, str], Dialect]) -> None:
        self.depth = 0
        """Dialects keep it up to date: a wrapper that did so would add a third to the time."""
        self.root_attributes: Attributes = {}
        self._choose = choose
        self._root: str | None = None
        self.shortcut: Callable[[bytes], bool] | None = None
        """A dialect may take a run of `<line>` tags in one go, and says whether it did."""
        self._parser: Any = None
        self._fed = 0
        self._skipped_lines = 0
        """Those that the shortcut took, which the parser never saw."""

    def walk(self, stream: Stream) -> None:
        parser = self._parser = expat.ParserCreate("utf-8" if stream.is_utf8 else None)
        parser.specified_attributes = True
        parser.EntityDeclHandler = _refuse_entities
        parser.StartElementHandler = self._begin
        parser.StartCdataSectionHandler = self._stop_shortcuts
        finished = False
        try:
            for piece in between_tags(stream):
                self._parse(piece)
                if self._fed - parser.CurrentByteIndex > MAX_TOKEN:
                    raise Unreadable(f"has a tag or comment longer than {MAX_TOKEN >> 20} MiB")
                if self.depth > _MAX_DEPTH or len(parser.intern) > _MAX_NAMES:
                    raise Unreadable("is nested more deeply, or has more kinds of tag, than any coverage report")
            finished = True
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            if finished:
                raise cut_off(f"its XML ends early, on line {self._line}") from None
            raise Unreadable(f"is not valid XML: {expat.ErrorString(error.code)}, on line {self._line}") from None
        except KeyError as error:
            raise Unreadable(f"lacks the attribute {error} on line {self._line}") from None
        except (ValueError, LookupError) as error:
            raise Unreadable(f"has a bad value on line {self._line}: {str(error)[:120]}") from None
        if self._root:
            self._choose(self, self._root, "")

    def listen(self, hear: Callable[[str], None] | None) -> None:
        """Text is delivered only on request, since nearly all of it is indentation."""
        self._parser.CharacterDataHandler = hear

    @property
    def _line(self) -> int:
        return int(self._parser.CurrentLineNumber) + self._skipped_lines

    def _parse(self, piece: bytes) -> None:
        done = 0
        while (start := piece.find(b"<line ", done)) >= 0:
            self._feed(piece[done:start])
            end = piece.find(b"</lines>", start)
            run = piece[start : (done := len(piece) if end < 0 else end)]
            # Only with nothing pending is this markup, and not the inside of a comment.
            is_markup = self.depth > 0 and self._parser.CurrentByteIndex == self._fed
            if is_markup and self.shortcut and self.shortcut(run):
                self._skipped_lines += run.count(b"\n")
            else:
                self._feed(run)
        self._feed(piece[done:])

    def _feed(self, data: bytes) -> None:
        self._parser.Parse(data)
        self._fed += len(data)

    def _stop_shortcuts(self) -> None:
        """Inside CDATA nothing is pending either, and what looks like a tag is text."""
        self.shortcut = None

    def _begin(self, tag: str, attributes: Attributes) -> None:
        if self._root is None:
            self._root, self.root_attributes = tag, attributes
            return
        dialect = self._choose(self, self._root, tag)
        self._root = None
        self._parser.StartElementHandler, self._parser.EndElementHandler = dialect.start, dialect.end
        dialect.start(tag, attributes)


def between_tags(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut after a tag where there is one."""
    rest = b""
    for piece in pieces:
        cut = piece.rfind(b">") + 1 or len(piece)
        yield rest + piece[:cut]
        rest = piece[cut:]
    yield rest


def _refuse_entities(name: str, *_: object) -> NoReturn:
    raise Unreadable(f"declares the XML entity {quoted(name)}. No coverage tool does, and entities are never expanded")
