"""Comparing base with head: totals, the patch, indirect changes, jobs and components."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from syncbot.config.coverage import CoverageSettings, Rule
from syncbot.judge.coverage.doubts import doubts, unmatched_change, unmeasured
from syncbot.judge.coverage.lines import edited_statements, indirect_change, removed_marks
from syncbot.judge.coverage.merge import merge
from syncbot.judge.coverage.patterns import PathTest, matcher, selector
from syncbot.judge.coverage.rules import Evidence, Ruling, judge
from syncbot.model.coverage import (
    ChangedFile,
    Coverage,
    CoverageDiff,
    FileCoverage,
    IndirectChange,
    Mark,
    Precision,
    Share,
    State,
    Totals,
)
from syncbot.model.history import FileChange

_UNMEASURED = FileCoverage()


@dataclass(frozen=True)
class Diffs:
    """What git knows. Every list of changes ends at head."""

    patch: Sequence[FileChange]
    """From the base."""
    since_baseline: Sequence[FileChange]
    """From the commit at which the base's coverage was measured, which is usually the base itself."""
    own: Sequence[FileChange] | None = None
    """In a sync, from upstream."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """Head's text of the changed files."""


def compare(
    base_jobs: Mapping[str, Coverage], head_jobs: Mapping[str, Coverage], diffs: Diffs, settings: CoverageSettings
) -> CoverageDiff:
    return _Comparison(base_jobs, head_jobs, diffs, settings).result()


def counted(coverage: Coverage, settings: CoverageSettings) -> Coverage:
    """What is left of `coverage` under `ignore` and `partials-as-hits`."""
    ignored = matcher(settings.ignore)
    files = {
        path: file if file.formats.isdisjoint(settings.partials_as_hits) else _without_partials(file)
        for path, file in coverage.files.items()
        if not ignored(path)
    }
    ambiguous = {file: path for file, path in coverage.ambiguous.items() if not ignored(file) and not ignored(path)}
    return Coverage(files, tuple(path for path in coverage.unmatched if not ignored(path)), ambiguous)


def _without_partials(file: FileCoverage) -> FileCoverage:
    marks = {mark: Mark(True, mark.arcs) if mark.state is State.PARTIAL else mark for mark in set(file.marks)}
    return replace(file, marks=tuple(map(marks.__getitem__, file.marks)))


class _Comparison:
    def __init__(
        self,
        base_jobs: Mapping[str, Coverage],
        head_jobs: Mapping[str, Coverage],
        diffs: Diffs,
        settings: CoverageSettings,
    ) -> None:
        self.diffs = diffs
        self.settings = settings
        self.precision = Precision(settings.precision, settings.round)
        self.base_jobs = {name: counted(coverage, settings) for name, coverage in base_jobs.items()}
        self.head_jobs = {name: counted(coverage, settings) for name, coverage in head_jobs.items()}
        # A job that ran on one side only would pass for a change in coverage. The patch needs no other side.
        shared = [name for name in head_jobs if name in base_jobs]
        self.everything = merge(self.head_jobs.values())
        self.base = merge(self.base_jobs[name] for name in shared) if shared else None
        some_are_new = 0 < len(shared) < len(head_jobs)
        self.head = merge(self.head_jobs[name] for name in shared) if some_are_new else self.everything
        self.files = self._changed_files(diffs.patch)
        self.own_files = self._changed_files(diffs.own or ())

    def result(self) -> CoverageDiff:
        rulings = list(self._rulings())
        return CoverageDiff(
            project=self._share(selector(())),
            files=self.files,
            own=self._own(selector(())),
            own_files=self.own_files,
            indirect=self.indirect,
            jobs={name: self._job(name) for name in self.head_jobs},
            components={name: self._share(selector(paths)) for name, paths in self.settings.components.items()},
            base_only_jobs=tuple(name for name in self.base_jobs if name not in self.head_jobs),
            head_only_jobs=tuple(name for name in self.head_jobs if self.base_jobs and name not in self.base_jobs),
            unmeasured=unmeasured([*self.diffs.patch, *(self.diffs.own or ())], self.everything, self.settings),
            unmatched=self.everything.unmatched,
            notes=tuple(doubts(self.diffs.patch, self.files, self.base, self.everything, self.settings)),
            statuses=tuple(ruling.status for ruling in rulings),
            failures=tuple(ruling.sentence for ruling in rulings if ruling.fails),
            precision=self.precision,
            annotate=self.settings.annotations,
        )

    def _changed_files(self, changes: Iterable[FileChange]) -> tuple[ChangedFile, ...]:
        files = []
        for change in changes:
            if change.new is None or (coverage := self.everything.files.get(change.path)) is None:
                continue
            written, source = set(change.added_lines), self.diffs.sources.get(change.path)
            if self.settings.multiline_statements and source and change.path.endswith(".py"):
                written |= edited_statements(source, change)
            if written:
                lines = tuple(sorted(written))
                files.append(ChangedFile(change.path, coverage, lines, _over(coverage, lines), source))
        return tuple(sorted(files, key=lambda file: (file.totals.hits - file.totals.lines, file.path)))

    @cached_property
    def indirect(self) -> tuple[IndirectChange, ...]:
        if self.base is None:
            return ()
        ignored = matcher(self.settings.ignore)
        changes = {change.new.path: change for change in self.diffs.since_baseline if change.new}
        changed = {change.old.path for change in self.diffs.since_baseline if change.old}
        found = []
        for path in sorted({*self.head.files, *changes, *(self.base.files.keys() - changed)}):
            change = changes.get(path)
            if change and (not change.old or change.binary or ignored(change.old.path) or ignored(path)):
                continue
            before = self.base.files.get(change.old.path if change and change.old else path, _UNMEASURED)
            found.append(indirect_change(path, before, self.head.files.get(path, _UNMEASURED), change))
        return tuple(filter(None, found))

    def _share(self, selected: PathTest) -> Share:
        base = None if self.base is None else _total(self.base, selected)
        return Share(base, _total(self.head, selected), _written(self.files, selected))

    def _own(self, selected: PathTest) -> Totals | None:
        return None if self.diffs.own is None else _written(self.own_files, selected)

    def _job(self, name: str) -> Share:
        base, head = self.base_jobs.get(name), self.head_jobs[name]
        patch = sum((_over(head.files.get(file.path, _UNMEASURED), file.written) for file in self.files), Totals())
        return Share(base.totals if base else None, head.totals, patch)

    def _rulings(self) -> Iterator[Ruling]:
        for rule in self.settings.rules:
            selected = selector(rule.paths)
            if obstacle := self._obstacle(rule, selected):
                yield Ruling(rule, False, f"The {rule.kind} rule cannot be checked: {obstacle}")
            else:
                yield judge(rule, self._evidence(selected), self.precision)

    def _obstacle(self, rule: Rule, selected: PathTest) -> str | None:
        """Why the figures cannot decide the rule. Missing evidence is not a pass."""
        if not self.head_jobs:
            return "no job gave a coverage report."
        changes = self.diffs.patch
        if rule.kind == "patch" and self.diffs.own is not None:
            changes = self.diffs.own
        return unmatched_change((change for change in changes if selected(change.path)), self.everything)

    def _evidence(self, selected: PathTest) -> Evidence:
        share, before = self._share(selected), self.base.files if self.base else {}
        removed = (
            Totals.of(removed_marks(before.get(change.old.path, _UNMEASURED), change))
            for change in self.diffs.since_baseline
            if change.old and selected(change.old.path)
        )
        indirectly = any(selected(change.path) for change in self.indirect)
        return Evidence(share.base, share.head, share.patch, sum(removed, Totals()), indirectly, self._own(selected))


def _over(coverage: FileCoverage, lines: Iterable[int]) -> Totals:
    return Totals.of(mark for mark in map(coverage.at, lines) if mark is not None)


def _total(coverage: Coverage, selected: PathTest) -> Totals:
    return sum((file.totals for path, file in coverage.files.items() if selected(path)), Totals())


def _written(files: Iterable[ChangedFile], selected: PathTest) -> Totals:
    return sum((file.totals for file in files if selected(file.path)), Totals())
