"""The one way to get evidence on a change: the hooks, then their fixes, then the jobs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from syncbot.flows.change import Change, with_fixes
from syncbot.flows.check.stored import store_hooks, store_runs, stored_hooks, stored_runs
from syncbot.flows.evidence import Evidence, JobRuns
from syncbot.flows.session.project import Project
from syncbot.git.repository import Repository
from syncbot.model.jobs import HookRun, Job, JobOutcome, JobResult


class Source(Protocol):
    """Where the results that are not stored come from. Each method returns None to put the change off."""

    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun | None: ...

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> Sequence[JobRuns] | None: ...


class StoredOnly:
    """A source with nothing to add: it puts off any change whose results are not all stored."""

    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun | None:
        return stored

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> Sequence[JobRuns] | None:
        return None if any(runs.missing(change) for runs in stored) else stored


def gather(project: Project, change: Change, source: Source, only: Sequence[Job] | None = None) -> Evidence | None:
    """Check a change, or return None if `source` puts it off. With `only`, just those jobs run, and no hooks."""
    hooks = source.hooks(project, change, stored_hooks(project, change)) if only is None else HookRun()
    if hooks is None:
        return None
    fixed = with_fixes(project.repository, change, hooks)
    jobs = source.jobs(project, fixed, stored_runs(project, fixed, project.jobs if only is None else only))
    if jobs is None:
        return None
    store_hooks(project, change, hooks)
    store_runs(project, fixed, jobs)
    return Evidence(fixed, hooks, fixed != change, tuple(_or_lost(project.repository, fixed, runs) for runs in jobs))


def _or_lost(repository: Repository, change: Change, runs: JobRuns) -> JobRuns:
    """Count a job that gave no result as errored. Missing evidence is not a pass."""
    if "head" in runs.results:
        return runs
    job, tree = runs.job, repository.tree_of(change.head)
    lost = JobResult(job.name, job.digest, tree, JobOutcome.ERRORED, "no result came")
    return replace(runs.with_result("head", lost), is_lost=True)
