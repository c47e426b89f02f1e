"""Baselines made from reports that were measured elsewhere, and the trend over all stored baselines."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from syncbot.config.coverage import CoverageSettings
from syncbot.git.repository import Repository
from syncbot.judge.coverage import merge
from syncbot.judge.coverage.compare import counted
from syncbot.model.coverage import Coverage, TrendPoint
from syncbot.model.history import CommitId, TreeId
from syncbot.model.jobs import JobOutcome, JobResult
from syncbot.model.names import digest
from syncbot.store.results import Results

MAX_ANCESTORS = 5000


class Baseline(NamedTuple):
    commit: CommitId
    jobs: Mapping[str, Coverage]


def store_baseline(results: Results, repository: Repository, baseline: Baseline) -> None:
    tree = repository.tree_of(baseline.commit)
    for name, coverage in baseline.jobs.items():
        results.add_job(baseline.commit, JobResult(name, _key(name), tree, JobOutcome.PASSED, coverage=coverage))
    results.mark_baseline(tree, baseline.commit)
    results.save()


def nearest_baseline(
    results: Results, repository: Repository, base: CommitId, jobs: Collection[str]
) -> Baseline | None:
    """At `base` or its newest ancestor that has one of `jobs`. No other commit will do, however recent."""
    for commit, tree, _ in _stored_ancestors(results, repository, base):
        stored = {r.name: r.coverage for r in results.jobs(tree) if r.coverage and r.digest == _key(r.name)}
        if not stored.keys().isdisjoint(jobs):
            return Baseline(commit, stored)
    return None


def trend(results: Results, repository: Repository, head: CommitId, settings: CoverageSettings) -> list[TrendPoint]:
    """Every baseline in the history of `head`, oldest first, under today's settings."""
    points = []
    for commit, tree, day in _stored_ancestors(results, repository, head):
        totals = counted(merge(result.coverage for result in results.jobs(tree) if result.coverage), settings).totals
        if totals.percent is not None:
            points.append(TrendPoint(commit, day, totals.percent))
    return points[::-1]


def _key(name: str) -> str:
    """Never a configured job's digest, so neither kind of result can stand in for the other."""
    return f"reports-{digest([name])}"


def _stored_ancestors(
    results: Results, repository: Repository, tip: CommitId
) -> Iterator[tuple[CommitId, TreeId, str]]:
    """Newest first. Baselines are found by tree, so they survive a squash or a rebase that changes no file."""
    trees = {stored.tree for stored in results.state.trees if stored.baseline}
    options = "--date-order", f"--max-count={MAX_ANCESTORS}", "--format=%H %T %cs"
    for row in repository.text("log", *options, tip).split("\n") if trees else ():
        commit, tree, day = row.split(" ")
        if tree in trees:
            trees.remove(TreeId(tree))
            yield CommitId(commit), TreeId(tree), day
