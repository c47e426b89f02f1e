"""Coverage as JSON, for job results and baselines.

    {"version": 1,
     "marks": [[ran, [[total, taken, naming, [missing...]]...]]...],
     "files": {path: {"gaps": "3 1 1", "marks": "0 0 1", "formats": ["lcov"]}},
     "unmatched": [path...],
     "ambiguous": {tracked path: unmatched path}}

`ambiguous` is left out when it is empty.
A gap is a line's distance from the measured line before it, and a file's marks are places in the shared list.
"""

from array import array
from functools import reduce
from itertools import accumulate, chain
from operator import sub
from typing import Any, TypeVar

from syncbot.errors import BadInput, TooNew
from syncbot.formats.coverage.recorder import quoted
from syncbot.model.coverage import Arcs, Coverage, FileCoverage, Mark
from syncbot.model.coverage.lines import MAX_LINE_NUMBER, unite_marks

VERSION = 1
T = TypeVar("T")


def coverage_to_json(coverage: Coverage) -> object:
    """Equal coverage gives equal JSON, so storing it again changes nothing."""
    files = dict(sorted(coverage.files.items()))
    marks = dict.fromkeys(chain.from_iterable(file.marks for file in files.values()))
    places = {mark: str(place) for place, mark in enumerate(marks)}
    document = {
        "version": VERSION,
        "marks": [
            [mark.ran, [[arcs.total, arcs.taken, arcs.naming, sorted(arcs.missing)] for arcs in mark.arcs]]
            for mark in marks
        ],
        "files": {
            path: {
                "gaps": " ".join(map(str, map(sub, file.numbers, chain([0], file.numbers)))),
                "marks": " ".join(map(places.__getitem__, file.marks)),
                "formats": sorted(file.formats),
            }
            for path, file in files.items()
        },
        "unmatched": list(coverage.unmatched),
    }
    if coverage.ambiguous:
        document["ambiguous"] = dict(sorted(coverage.ambiguous.items()))
    return document


def coverage_from_json(value: object) -> Coverage:
    """Trusts nothing: a job that ran other people's code may have written it."""
    try:
        document = _a(dict, value)
        if (version := _a(int, document["version"])) > VERSION:
            raise TooNew("Stored coverage", version, VERSION)
        if version != VERSION:
            raise ValueError(f"there was never a version {version}")
        marks = {str(place): _mark(*_a(list, mark)) for place, mark in enumerate(_a(list, document["marks"]))}
        files = {_path(path): _file(_a(dict, file), marks) for path, file in _a(dict, document["files"]).items()}
        ambiguous = {_path(file): _text(path) for file, path in _a(dict, document.get("ambiguous", {})).items()}
        return Coverage(files, tuple(sorted(_texts(document["unmatched"]))), ambiguous)
    except KeyError as error:
        raise BadInput(f"Stored coverage is damaged: it lacks {quoted(error.args[0])}.") from None
    except (TypeError, ValueError) as error:
        raise BadInput(f"Stored coverage is damaged: {str(error)[:120]}.") from None


def _a(kind: type[T], value: object) -> T:
    if not isinstance(value, kind) or type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _texts(value: object) -> frozenset[str]:
    return frozenset(map(_text, _a(list, value)))


def _text(value: object) -> str:
    # Raises for half of a surrogate pair, which JSON can spell and no file name can hold.
    _a(str, value).encode(errors="surrogateescape")
    return _a(str, value)


def _path(path: object) -> str:
    text = _text(path)
    if "\0" in text or {"", ".", ".."} & set(text.split("/")):
        raise ValueError(f"{quoted(text)} is not a path in a repository")
    return text


def _mark(ran: object, arcs: object) -> Mark:
    parts = (Mark(arcs=(_arcs(*_a(list, item)),)) for item in _a(list, arcs))
    if len(_a(list, arcs)) > 1000:
        raise ValueError("a line has too many sets of branches")
    return reduce(unite_marks, parts, Mark(_a(bool, ran)))


def _arcs(total: object, taken: object, naming: object, missing: object) -> Arcs:
    arcs = Arcs(_a(int, total), _a(int, taken), _a(str, naming), _texts(missing))
    named = arcs.total - arcs.taken if arcs.naming else 0
    if not arcs.total or not 0 <= arcs.taken <= arcs.total or len(arcs.missing) != named:
        raise ValueError("a line's branches do not add up")
    return arcs


def _file(file: dict[str, Any], marks: dict[str, Mark]) -> FileCoverage:
    gaps = list(map(int, _a(str, file["gaps"]).split(maxsplit=MAX_LINE_NUMBER)))
    places = _a(str, file["marks"]).split(maxsplit=MAX_LINE_NUMBER)
    if len(gaps) != len(places) or min(gaps, default=1) < 1 or sum(gaps) > MAX_LINE_NUMBER:
        raise ValueError("a file's line numbers are out of order or out of range")
    return FileCoverage(array("I", accumulate(gaps)), tuple(map(marks.__getitem__, places)), _texts(file["formats"]))
