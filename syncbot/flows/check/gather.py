"""The one way to get evidence on a change: the hooks, then their fixes, then the jobs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from syncbot.config.document import read_document
from syncbot.config.schema import CONFIG_PATH
from syncbot.flows.change import Change, with_fixes
from syncbot.flows.check.stored import store_hooks, store_runs, stored_hooks, stored_runs
from syncbot.flows.evidence import Evidence, JobRuns
from syncbot.flows.session.project import Project
from syncbot.git.repository import EMPTY_TREE, Repository
from syncbot.model.jobs import HookRun, Job, JobOutcome, JobResult
from syncbot.model.resolving import RuleAnswer, RuleRequest


class Source(Protocol):
    """Where the results that are not stored come from. Each method returns None to put the change off."""

    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun | None: ...

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> Sequence[JobRuns] | None: ...

    def rule(self, project: Project, request: RuleRequest) -> RuleAnswer | None:
        """What the command of a `resolve` rule makes of a conflict. None leaves the conflict as it is."""


class StoredOnly:
    """A source with nothing to add: it puts off any change whose results are not all stored."""

    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun | None:
        return stored

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> Sequence[JobRuns] | None:
        return None if any(runs.missing(change) for runs in stored) else stored

    def rule(self, project: Project, request: RuleRequest) -> RuleAnswer | None:
        return None


def gather(project: Project, change: Change, source: Source, only: Sequence[Job] | None = None) -> Evidence | None:
    """Check a change, or return None if `source` puts it off. With `only`, just those jobs run, and no hooks."""
    hooks = source.hooks(project, change, stored_hooks(project, change)) if only is None else HookRun()
    if hooks is None:
        return None
    fixed = with_fixes(project.repository, change, hooks)
    wanted = [job for job in (project.jobs if only is None else only) if job.runs_for(change.event, change.branch)]
    stored = stored_runs(project, fixed, wanted)
    # A step of a bisection may be older than the files.
    if only is None or project.context.job_patterns:
        _require_inputs(project, stored)
    jobs = source.jobs(project, fixed, stored)
    if jobs is None:
        return None
    jobs = [_with_twins(project.repository, fixed, runs) for runs in jobs]
    store_hooks(project, change, hooks)
    store_runs(project, fixed, jobs)
    return Evidence(fixed, hooks, fixed != change, tuple(_or_lost(project.repository, fixed, runs) for runs in jobs))


def _require_inputs(project: Project, jobs: Sequence[JobRuns]) -> None:
    for runs in jobs:
        if runs.inputs.get("head") == EMPTY_TREE:
            name = runs.job.name
            document = read_document(project.policy.files[CONFIG_PATH], str(project.context.config or CONFIG_PATH))
            document.complain(("jobs", name.partition(" (")[0], "inputs"), f"the inputs of {name} match no file.")
            document.raise_complaints()


def _with_twins(repository: Repository, change: Change, runs: JobRuns) -> JobRuns:
    """Give a new result to the sides on which the job would see the very same files."""
    for side in runs.twins if "head" in runs.fresh else ():
        runs = runs.with_result(side, replace(runs.head, tree=repository.tree_of(change.sides[side])))
    return runs


def _or_lost(repository: Repository, change: Change, runs: JobRuns) -> JobRuns:
    """Count a job that gave no result as errored. Missing evidence is not a pass."""
    if "head" in runs.results:
        return runs
    job, tree = runs.job, repository.tree_of(change.head)
    lost = JobResult(job.name, job.digest, tree, JobOutcome.ERRORED, "no result came")
    return replace(runs.with_result("head", lost), is_lost=True)
