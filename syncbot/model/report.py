"""Everything that a run found out about one sync or pull request. Renderers take nothing else."""

from dataclasses import dataclass
from enum import StrEnum

from syncbot.errors import Exit
from syncbot.model.coverage import CoverageDiff
from syncbot.model.findings import Finding
from syncbot.model.history import Candidate
from syncbot.model.jobs import HookResult, Job, JobResult
from syncbot.model.sync import Advance


class Outcome(StrEnum):
    UP_TO_DATE = "up-to-date"
    BEHIND = "behind"
    PROPOSED = "proposed"
    LANDED = "landed"
    FAILED = "failed"
    BLOCKED = "blocked"
    ERROR = "error"
    PASSED = "passed"
    """Only for what is not a sync."""


@dataclass(frozen=True)
class Problem:
    """One reason for a run not to exit with 0."""

    exit: Exit
    message: str
    advice: str = ""


@dataclass(frozen=True)
class JobReport:
    job: Job
    result: JobResult
    reused: bool = False
    log: str = ""
    """The path of its log on this machine, if it ran here."""


@dataclass(frozen=True)
class Report:
    name: str
    """The sync's name, `#12`, or the commit that was checked."""
    outcome: Outcome
    base_label: str = "base"
    head_label: str = "head"
    problems: tuple[Problem, ...] = ()
    candidate: Candidate | None = None
    advance: Advance | None = None
    """Only in a sync."""
    hooks: tuple[HookResult, ...] = ()
    offered_fix: str = ""
    """The hooks' fixes as a patch, when they could not be pushed."""
    jobs: tuple[JobReport, ...] = ()
    coverage: CoverageDiff | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    next_step: str = ""
    pull_request: str | None = None
    source_url: str | None = None
    """Where the head's files are on the web: add `/PATH#L1-L2`."""

    @property
    def exit(self) -> Exit:
        return max((problem.exit for problem in self.problems), default=Exit.OK)
