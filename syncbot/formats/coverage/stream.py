"""A report's bytes in pieces of bounded size, whatever its compression and encoding."""

import codecs
import gzip
import json
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from syncbot.formats.coverage.recorder import Unreadable, cut_off

MAX_BYTES = 1 << 30
MAX_TOKEN = 1 << 22
"""The most that one line of text, or one XML tag, may take."""
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Stream:
    head: bytes
    """The first piece, without a byte order mark or leading space."""
    rest: Iterator[bytes]
    is_utf8: bool
    """A byte order mark settled the encoding, whatever the text itself declares."""

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.head], self.rest)

    def text(self) -> Iterator[str]:
        return codecs.iterdecode(self, "utf-8", "surrogateescape")

    def lines(self) -> Iterator[str]:
        """Stripped, and split at LF, CRLF or CR."""
        pending = ""
        for piece in self.text():
            text = pending + piece
            # A CR at the very end may be half of a CRLF.
            held = "\r" if text.endswith("\r") else ""
            *whole, pending = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n").split("\n")
            pending += held
            if len(pending) > MAX_TOKEN:
                raise Unreadable(f"has a line longer than {MAX_TOKEN >> 20} MiB")
            yield from map(str.strip, whole)
        yield pending.strip()


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not path.is_file():
            file = _spooled(file, stack.enter_context(tempfile.TemporaryFile()))
        _check_size(file.seek(0, 2))
        file.seek(0)
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        if packed:
            # Unpacking is far quicker than parsing, so a pass of its own refuses a bomb before it costs any memory.
            for _ in _bounded(_unpacked(file)):
                pass
            file.seek(0)
        yield decoded(_unpacked(file) if packed else _pieces(file))


def _pieces(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK), b"")


def _spooled(pipe: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    copy.writelines(_bounded(_pieces(pipe)))
    return copy


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from _pieces(gzip.GzipFile(fileobj=file, mode="rb"))
    except EOFError:
        raise cut_off("its gzip data ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(f"is damaged gzip data: {error}") from None


def _bounded(pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        _check_size(size := size + len(piece))
        yield piece


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Unreadable(f"is larger than {MAX_BYTES >> 20:,} MiB, the limit for a report", "Split it into several.")


def decoded(pieces: Iterator[bytes]) -> Stream:
    first = next(pieces, b"")
    encoding = json.detect_encoding(first)
    pieces = chain([first], pieces)
    # XML with no byte order mark may declare any encoding, so those bytes are left as they are.
    if is_marked := encoding != "utf-8":
        pieces = map(str.encode, codecs.iterdecode(pieces, encoding, "replace"))
    head = next(filter(None, map(bytes.lstrip, pieces)), b"") + next(pieces, b"")
    return Stream(head, pieces, is_utf8=is_marked)
