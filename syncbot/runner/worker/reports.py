"""The reports that a job promised."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from syncbot.errors import BadInput
from syncbot.formats.junit import MAX_MESSAGE, Cases, is_junit, read_junit
from syncbot.git.files import TreeFiles
from syncbot.model.coverage import Coverage
from syncbot.model.jobs import Failure, JobOutcome, Tally
from syncbot.process.ansi import without_ansi
from syncbot.runner.task import Halt, JobWork

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Stamp = tuple[int, int, int]
_PYTEST_SUMMARY = re.compile(
    r"^=* ?((?:[1-9]\d* [a-z ]+, )*[1-9]\d* [a-z ]+|no tests ran) in [\d.]+s\b",
    re.MULTILINE,
)
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) ([^\s\[]+(?:\[.*?\])?)(?: - (.*))?$", re.MULTILINE)


@dataclass
class Reported:
    cases: Cases | None = None
    coverage: Coverage | None = None
    faults: list[str] = field(default_factory=list)


def matching(checkout: Path, patterns: Sequence[str]) -> dict[str, Stamp]:
    """The regular files that fit. A link could lead anywhere, so none is followed."""
    if not patterns:
        return {}
    spec, found = _spec(patterns), {}
    for parent, names, files in os.walk(checkout):
        names[:] = [name for name in names if name != ".git"]
        folder = Path(parent).relative_to(checkout)
        for path in filter(spec.match_file, (str(folder / name) for name in files)):
            if (checkout / path).is_file() and not (checkout / path).is_symlink():
                status = (checkout / path).stat()
                found[path] = status.st_ino, status.st_size, status.st_ctime_ns
    return found


def read(checkout: Path, work: JobWork, stale: Mapping[str, Stamp], files: TreeFiles) -> Reported:
    """`stale` is what fitted before the job ran. A report that was committed is no evidence of this run."""
    patterns = work.job.reports
    written = sorted(path for path, stamp in matching(checkout, patterns).items() if stale.get(path) != stamp)
    found = Reported()
    for pattern in patterns:
        if not pattern.startswith("!") and not any(map(_spec([pattern]).match_file, written)):
            found.faults.append(f"it wrote no report that matches {pattern}")
    for name in written:
        try:
            if is_junit(checkout / name):
                found.cases = read_junit(checkout / name, name, found.cases)
            else:
                found.coverage = _with_coverage(found.coverage, checkout, name, files, work.job.path_fixes)
        except BadInput as error:
            found.faults.append(" ".join(str(error).split()))
        except OSError as error:
            found.faults.append(f"cannot read {name}: {error.strerror}")
    return found


def printed_tally(output: str) -> Tally | None:
    """pytest's own last line. With no JUnit report it is the only sign that every test was skipped."""
    counts: dict[str, int] = {}
    summaries = _PYTEST_SUMMARY.findall(without_ansi(output))
    for number, word in re.findall(r"(\d+) (\w+)", " ".join(summaries)):
        counts[word] = counts.get(word, 0) + int(number[:9])
    passed, failed, skipped = (
        sum(counts.get(word, 0) for word in words)
        for words in (("passed", "xpassed"), ("failed", "error", "errors"), ("skipped", "xfailed"))
    )
    # Other tools print lines such as "3 files checked in 0.5s".
    is_pytests = passed or failed or skipped or "deselected" in counts or "no tests ran" in summaries
    return Tally(passed, failed, skipped) if is_pytests else None


def printed_failures(output: str) -> tuple[Failure, ...]:
    """The tests in pytest's short summary, unless it lists only some of those that failed."""
    summary = without_ansi(output).partition(" short test summary info ")[2]
    rows, tally = _PYTEST_FAILURE.findall(summary), printed_tally(output)
    failures = {test: Failure(test, message[:MAX_MESSAGE]) for test, message in reversed(rows)}
    return tuple(reversed(failures.values())) if tally and tally.failed == len(rows) else ()


def _with_coverage(
    earlier: Coverage | None, checkout: Path, name: str, files: TreeFiles, fixes: Sequence[str]
) -> Coverage:
    from syncbot.formats.coverage import read_report
    from syncbot.judge.coverage import locate, merge

    path = checkout / name
    located = locate(read_report(path, name), files.entries, fixes, root=checkout, folder=path.parent, read=files.read)
    return merge([earlier, located]) if earlier else located


def _spec(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns)
    except (re.error, ValueError) as error:
        raise Halt(JobOutcome.ERRORED, f"`reports` has a pattern that is not valid: {error}") from None
