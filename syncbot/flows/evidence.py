"""What checking a change finds out, and where the run folder keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from syncbot.flows.change import Change, Side
from syncbot.model.jobs import HookRun, Job, JobOutcome, JobResult
from syncbot.model.names import slug

_RED = (JobOutcome.FAILED, JobOutcome.TIMED_OUT, JobOutcome.ERRORED)


@dataclass(frozen=True)
class JobRuns:
    """One job's results: on the candidate, and on other sides when there is something to compare."""

    job: Job
    results: Mapping[Side, JobResult] = field(default_factory=dict)
    fresh: frozenset[Side] = frozenset()
    """The sides that ran just now. The rest were stored."""
    durations: Mapping[str, float] = field(default_factory=dict)
    is_lost: bool = False
    """The job should have run on the candidate, and no result came."""

    def with_result(self, side: Side, result: JobResult) -> "JobRuns":
        return replace(self, results={**self.results, side: result}, fresh=self.fresh | {side})

    @property
    def head(self) -> JobResult:
        return self.results["head"]

    @property
    def is_red(self) -> bool:
        return self.head.outcome in _RED

    def missing(self, change: Change) -> list[Side]:
        """The sides to run next. GPU minutes are scarce, so the others wait until the candidate shows a need."""
        if "head" not in self.results:
            return ["head"]
        needed: list[Side] = []
        if self.is_red and change.upstream:
            needed = ["base", "upstream"]
        elif self.head.coverage is not None:
            needed = ["base"]
        return [side for side in needed if side in change.sides and side not in self.results]


@dataclass(frozen=True)
class Evidence:
    change: Change
    """As tested: with the hooks' fixes, if it took them."""
    hooks: HookRun
    took_fixes: bool
    jobs: tuple[JobRuns, ...]


def job_id(change: Change, job: Job) -> str:
    return f"{slug(change.name)}-{job.id}"


def job_folder(change: Change, job: Job, side: Side = "head") -> str:
    folder = f"jobs/{job_id(change, job)}"
    return folder if side == "head" else f"{folder}/{side}"


def hooks_folder(change: Change) -> str:
    return f"hooks/{slug(change.name)}"
