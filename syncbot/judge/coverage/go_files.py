"""What Go's sources say of a report: where each import path lies, and which lines hold code."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from syncbot.judge.coverage.paths import ReadFiles, splits
from syncbot.model.coverage import Coverage, FileCoverage

_MODULE = re.compile(rb'^[ \t]*module[\s(]+["`]?([^\s"`]+)', re.MULTILINE)
_COMMENT_OR_TEXT = re.compile(
    rb"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))" rb"|`[^`]*+`?" rb'|"(?:[^"\\\n]|\\.)*+"?' rb"|'(?:[^'\\\n]|\\.)*+'?",
    re.DOTALL,
)
_NO_CODE = re.compile(rb"\s*+(?:\{|\}[\s}),]*+)?\s*")


def by_import_path(paths: Iterable[str], tracked: Collection[str], read: ReadFiles) -> dict[str, str | None]:
    """The file for each path that starts with the name in a `go.mod`. None if that module has no such file."""
    if not (paths := [path for path in paths if path.endswith(".go")]):
        return {}
    modules = defaultdict(list)
    for path, text in read([path for path in tracked if posixpath.basename(path) == "go.mod"]):
        if found := _MODULE.search(text):
            modules[found[1].decode(errors="replace") + "/"].append(path.removesuffix("go.mod"))
    files: dict[str, str | None] = {}
    for path in paths:
        places = [folder + rest for module, rest in splits(path) for folder in modules.get(module, ())]
        there = {place for place in places if place in tracked}
        if len(there) == 1:
            files[path] = there.pop()
        # With a module named `app`, `app/main.go` may as well be a plain path.
        elif places and not there and path not in tracked:
            files[path] = None
    return files


def only_code(coverage: Coverage, read: ReadFiles) -> Coverage:
    """A profile's block also spans blank lines, comments and braces. No test can miss those."""
    spread = [path for path, file in coverage.files.items() if "go" in file.formats]
    if not spread:
        return coverage
    files = dict(coverage.files)
    for path, source in read(spread):
        idle = set(_lines_without_code(source))
        kept = {number: mark for number, mark in files[path] if number not in idle}
        files[path] = FileCoverage.of(kept, files[path].formats)
    return replace(coverage, files=files)


def _lines_without_code(source: bytes) -> Iterator[int]:
    def without_comment(token: re.Match[bytes]) -> bytes:
        return b"\n" * token[0].count(b"\n") if token["comment"] else token[0]

    lines = _COMMENT_OR_TEXT.sub(without_comment, source).removesuffix(b"\n").split(b"\n")
    return (number for number, line in enumerate(lines, 1) if _NO_CODE.fullmatch(line))
