"""Flags: labels on jobs, so that a rule or a component can look at what only some jobs measured."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from syncbot.config.coverage import ANY_FLAG, CoverageSettings, Flag
from syncbot.judge.coverage.patterns import PathTest, selector
from syncbot.model.coverage import Coverage
from syncbot.model.history import FileChange
from syncbot.model.names import DEFAULT_JOB, REGEX


class Flags:
    def __init__(self, settings: CoverageSettings) -> None:
        self._settings = settings
        self._known = {
            *settings.flags,
            *(name for rule in settings.rules for name in rule.flags),
            *(name for component in settings.components.values() for name in component.flags),
        }

    def __getitem__(self, name: str) -> Flag:
        flags = self._settings.flags
        return flags.get(name) or flags.get(ANY_FLAG) or Flag()

    def of(self, job: str) -> tuple[str, ...]:
        """The job's flags. Under `*`, a job that was given none is a flag itself."""
        if (given := self._given(job)) or ANY_FLAG not in self._known or job == DEFAULT_JOB:
            return given
        return (job.partition(" (")[0],)

    def _given(self, job: str) -> tuple[str, ...]:
        """Those in its `flags` key. Else those that are named like the job or one of its matrix values."""
        return self._settings.job_flags.get(job) or tuple(label for label in _labels(job) if label in self._known)

    def in_use(self, jobs: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(name for job in jobs for name in self.of(job)))

    def jobs_with(self, wanted: Sequence[str], jobs: Collection[str]) -> list[str]:
        """Each of `wanted` is a flag or a `regex:`. If no job has one, the jobs that were given none stand in."""
        if not wanted:
            return list(jobs)
        flagged = [job for job in jobs if _any_fits(wanted, self.of(job) or _labels(job))]
        return flagged or [job for job in jobs if not self._given(job)]

    def covers(self, names: Sequence[str]) -> PathTest:
        """The files that any of these flags may measure. With no flag, that is every file."""
        tests = [selector(self[name].paths) for name in names]
        return lambda path: not tests or any(test(path) for test in tests)

    def is_joined(self, job: str) -> bool:
        return all(self[name].joined for name in self.of(job))

    def carried(
        self, earlier: Mapping[str, Coverage], fresh: Collection[str], changes: Sequence[FileChange]
    ) -> dict[str, Coverage]:
        """The `earlier` jobs that did not run again, and whose figures `changes` cannot have touched."""
        changed = {entry.path for change in changes for entry in (change.old, change.new) if entry}
        renewed = self.in_use(fresh)
        carried = {}
        for job, coverage in earlier.items():
            names = self.of(job)
            if job in fresh or not names or not all(self[name].carryforward and name not in renewed for name in names):
                continue
            with_paths = [name for name in names if self[name].paths]
            is_touched = bool(with_paths) and any(map(self.covers(with_paths), changed))
            if not is_touched and changed.isdisjoint(narrowed(coverage, self.covers(names)).files):
                carried[job] = coverage
        return carried


def narrowed(coverage: Coverage, keeps: PathTest) -> Coverage:
    return replace(
        coverage,
        files={path: file for path, file in coverage.files.items() if keeps(path)},
        ambiguous={file: path for file, path in coverage.ambiguous.items() if keeps(file)},
    )


def _labels(job: str) -> list[str]:
    """For `unit (3.12, gpu)`, that name, `unit`, `3.12` and `gpu`."""
    return list(dict.fromkeys([job, *filter(None, map(str.strip, re.split(r"[(,)]", job)))]))


def _any_fits(wanted: Sequence[str], names: Sequence[str]) -> bool:
    expressions = [each.removeprefix(REGEX) for each in wanted if each.startswith(REGEX)]
    return any(name in wanted or any(re.match(each, name) for each in expressions) for name in names)
