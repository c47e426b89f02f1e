"""Matching a report's paths to tracked files by how they end.

A report was written somewhere else, so its paths are ours with one folder taken off the front and another put on:
`/home/ci/work/` for nothing, or `site-packages/` for `src/`. Each path suggests such moves, the whole report shows
which of them are real, and a path that is still in doubt stays unmatched. A wrong match would be worse than none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import PurePath
from typing import NamedTuple

from syncbot.judge.coverage.paths import Tracked, apply_fixes, fold, splits, tidy
from syncbot.model.coverage import RawReport

_INSTALLED = re.compile(r"(?:.*/)?(?:site|dist)-packages/(?:[^/]+\.egg/)?", re.IGNORECASE)
_OTHER_PEOPLES = re.compile(
    r"(?:^|/)(?:node_modules|vendor|third[_-]?party|_deps|pkg/mod|\.cargo/registry|lib/python[\d.]+)/"
    r"|^/usr/(?:local/)?(?:include|lib)/"
)
_WITNESSES = 2
"""How many paths must suggest a move before it settles one that fits several files."""


class _Move(NamedTuple):
    theirs: str
    ours: str


class _Fit(NamedTuple):
    move: _Move
    rest: str
    file: str


class Moves:
    def __init__(
        self, raw: RawReport, tracked: Collection[str], fixes: Sequence[str], root: PurePath | None, anchors: list[str]
    ) -> None:
        self.sources = dict.fromkeys(tidy(source).rstrip("/") + "/" for source in raw.sources)
        self.fixes = fixes
        self.root = tidy(str(root)).rstrip("/") + "/" if root else None
        self.anchors = anchors
        self.paths = list(dict.fromkeys(map(raw.path_of, raw.files)))
        self.tracked = Tracked(tracked, (self._fixed(path) or tidy(path) for path in self.paths))
        self.witnesses: Counter[_Move] = Counter()
        """How many paths suggest each move."""
        self.support: Counter[_Move] = Counter()
        """How many it would explain."""
        self.checkouts: set[str] = set(filter(None, [self.root]))
        """The folders that matched paths start from. `resolve` finds them."""

    def resolve(self) -> dict[str, str]:
        certain = {path: file for path in self.paths if (file := self._certain(path))}
        spellings = {path: self._spellings(path) for path in self.paths if path not in certain}
        for options in spellings.values():
            self.witnesses.update({move for spelling in options for move in self._suggested(spelling)})
        moves = defaultdict(set)
        for move in self.witnesses:
            moves[move.theirs].add(move.ours)
        fits = {path: [list(self._fits(one, moves)) for one in options] for path, options in spellings.items()}
        for groups in fits.values():
            self.support.update({fit.move for group in groups for fit in group})
        if not fits:
            return certain
        chosen = {path: fit for path, groups in fits.items() if (fit := self._choose(groups))}
        settled = {path: _Fit(_Move(self.root or "", ""), file, file) for path, file in certain.items()}
        files = self._believable(chosen | settled) | certain
        self.checkouts.update(fit.move.theirs for path, fit in (chosen | settled).items() if path in files)
        return files

    def by_fix(self, path: str) -> str | None:
        """The file that one of the user's fixes turns the path into."""
        fixed = self._fixed(path)
        return self.tracked.find(fixed) if fixed else None

    def could_mean(self, path: str) -> Iterator[str]:
        """For a path that stayed unmatched: the files of its name that nothing in the report rules out."""
        for spelling in self._spellings(path):
            if installed := _INSTALLED.match(spelling):
                yield from self.tracked.ending_with(spelling[installed.end() :])
                continue
            start = max(filter(spelling.startswith, self.checkouts), key=len, default=None)
            inside = spelling.removeprefix(start or "")
            is_placed = start is not None and not inside.startswith("/")
            folders = _folder_names(inside)
            for file in self.tracked.ending_with(inside.rpartition("/")[2]):
                ours = _folder_names(file)
                is_elsewhere = is_placed and folders and ours and folders.isdisjoint(ours)
                is_foreign = _OTHER_PEOPLES.search(inside) and not _OTHER_PEOPLES.search(file)
                if not is_elsewhere and not is_foreign:
                    yield file

    def _fixed(self, path: str) -> str | None:
        return apply_fixes(tidy(path), self.fixes) if self.fixes else None

    def _joined(self, path: str) -> list[str]:
        if (tidied := tidy(path)).startswith("/") or not self.sources:
            return [tidied]
        return list(dict.fromkeys(tidy(source + path) for source in self.sources))

    def _certain(self, path: str) -> str | None:
        """The file that a fix or this very checkout names outright."""
        joined = self._joined(path)
        here = [one.removeprefix(self.root) for one in joined if self.root and one.startswith(self.root)]
        if self.fixes and (file := self._only(map(self._fixed, joined)) or self.by_fix(path)):
            return file
        return self._only(here)

    def _only(self, candidates: Iterable[str | None]) -> str | None:
        files = {file for candidate in candidates if candidate and (file := self.tracked.find(candidate))}
        return files.pop() if len(files) == 1 else None

    def _spellings(self, path: str) -> list[str]:
        return [fixed] if (fixed := self._fixed(path)) else self._joined(path)

    def _cuts(self, spelling: str) -> Iterator[tuple[str, str]]:
        if installed := _INSTALLED.match(spelling):
            # The whole import path must fit, or another package's utils.py would pass for ours.
            yield installed[0], spelling[installed.end() :]
            return
        start = self.root if self.root and spelling.startswith(self.root) else ""
        for theirs, rest in splits(spelling.removeprefix(start)):
            if _OTHER_PEOPLES.search(theirs):
                return
            yield start + theirs, rest

    def _suggested(self, spelling: str) -> Iterator[_Move]:
        longest = True
        for theirs, rest in self._cuts(spelling):
            if not (folders := self.tracked.folders_holding(rest)):
                continue
            # A shared name is no evidence, unless the report itself gives the file no other folder.
            telling = "/" in rest or not theirs or theirs in self.sources or _INSTALLED.fullmatch(theirs)
            if telling and longest and len(folders) == 1:
                yield _Move(theirs, *folders)
            elif telling and longest and (nearest := self._beside_the_report(folders)):
                yield _Move(theirs, nearest)
            yield from (_Move(theirs, anchor) for anchor in self.anchors if self.tracked.find_under(anchor, rest))
            longest = False

    def _beside_the_report(self, folders: Set[str]) -> str | None:
        """The only one of `folders` that is in the same module as the report."""
        for anchor in reversed(self.anchors[1:]):
            if near := [folder for folder in folders if folder.startswith(anchor)]:
                return near[0] if len(near) == 1 else None
        return None

    def _fits(self, spelling: str, moves: Mapping[str, set[str]]) -> Iterator[_Fit]:
        for theirs, rest in self._cuts(spelling):
            if theirs not in moves:
                continue
            folders = self.tracked.folders_holding(rest)
            for ours in sorted(moves[theirs] & folders):
                move = _Move(theirs, ours)
                settled = len(folders) == 1 or ours in self.anchors or self.witnesses[move] >= _WITNESSES
                settled = settled or ours == self._beside_the_report(folders)
                if settled and (file := self.tracked.find_under(ours, rest)):
                    yield _Fit(move, rest, file)

    def _choose(self, groups: list[list[_Fit]]) -> _Fit | None:
        """The best fit of each spelling, and then the best of those. A tie between two files is no answer."""
        best = [fit for group in groups for fit in self._best(group)]
        most = max((self.support[fit.move] for fit in best), default=0)
        best = [fit for fit in best if self.support[fit.move] == most]
        return best[0] if len({fit.file for fit in best}) == 1 else None

    def _best(self, fits: list[_Fit]) -> list[_Fit]:
        def rank(fit: _Fit) -> tuple[int, int, int]:
            nearness = self.anchors.index(fit.move.ours) if fit.move.ours in self.anchors else -1
            return self.support[fit.move], len(fit.rest), nearness

        top = max(map(rank, fits), default=None)
        return [fit for fit in fits if rank(fit) == top]

    def _believable(self, chosen: Mapping[str, _Fit]) -> dict[str, str]:
        """Drops the strangers that merely end like one of our files."""
        used = Counter(fit.move for fit in chosen.values())
        roots: Counter[str] = Counter()
        claims: Counter[str] = Counter()
        for fit in chosen.values():
            roots[fit.move.theirs] = max(roots[fit.move.theirs], used[fit.move])
            claims[fit.file] = max(claims[fit.file], used[fit.move])
        if self.root:
            roots[self.root] = max(roots[self.root], roots[""])
        most = max(used.values(), default=0)

        def is_stranger(fit: _Fit) -> bool:
            (theirs, ours), uses, by_name = fit.move, used[fit.move], "/" not in fit.rest
            if _INSTALLED.fullmatch(theirs):
                return False
            # Where the checkout is known, whatever does not fit it as it stands is a file that git does not track.
            deeper = any(roots[outer] >= uses for outer, rest in splits(theirs) if rest)
            beside = bool(theirs and ours) and used[_Move(theirs, "")] >= uses
            outvoted = claims[fit.file] > uses or (bool(theirs) and uses == 1 < most)
            return deeper or beside or (by_name and outvoted)

        return {path: fit.file for path, fit in chosen.items() if not is_stranger(fit)}


def _folder_names(path: str) -> set[str]:
    """Some tools join folders with dots."""
    return set(re.findall(r"[^/.]+", fold(path.rpartition("/")[0])))
