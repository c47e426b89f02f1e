"""Uniting what several reports, shards or jobs measured."""

from collections.abc import Iterable

from syncbot.model.coverage import Coverage, FileCoverage


def merge(parts: Iterable[Coverage]) -> Coverage:
    """The same in any order, and however often a part is repeated."""
    files: dict[str, FileCoverage] = {}
    unmatched: set[str] = set()
    ambiguous: dict[str, str] = {}
    for part in parts:
        unmatched.update(part.unmatched)
        for candidate, path in part.ambiguous.items():
            ambiguous[candidate] = min(path, ambiguous.get(candidate, path))
        for path, file in part.files.items():
            files[path] = files[path].unite(file) if path in files else file
    ambiguous = {candidate: path for candidate, path in ambiguous.items() if candidate not in files}
    return Coverage(files, tuple(sorted(unmatched)), ambiguous)
