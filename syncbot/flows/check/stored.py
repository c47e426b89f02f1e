"""Which stored results a change may reuse, and which new ones are worth storing."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from syncbot.flows.change import Change, Side
from syncbot.flows.evidence import JobRuns
from syncbot.flows.session.policy import hook_config
from syncbot.flows.session.project import Project
from syncbot.model.history import TreeId
from syncbot.model.jobs import HookOutcome, HookRun, Job, JobOutcome, JobResult
from syncbot.model.names import digest
from syncbot.store.results import Results


def stored_hooks(project: Project, change: Change) -> HookRun | None:
    """What the hooks make of a change, if that is known without running them."""
    configs = (hook_config(project.repository, commit) for commit in (change.base, change.tip))
    if not project.policy.config.pre_commit.enabled or all(config is None for config in configs):
        return HookRun()
    if project.context.retest or not project.reuses_candidates:
        return None
    return project.results.hooks(project.repository.tree_of(change.tip), _hooks_key(project, change))


def store_hooks(project: Project, change: Change, hooks: HookRun) -> None:
    outcomes = {result.outcome for result in hooks.results}
    # A run that a commit message skipped says nothing to `land`, which honours no such message.
    may_be_skipped = outcomes == {HookOutcome.SKIPPED} and change.upstream is None
    if outcomes and HookOutcome.ERRORED not in outcomes and not may_be_skipped:
        tree = project.repository.tree_of(change.tip)
        project.results.add_hooks(tree, change.tip, _hooks_key(project, change), hooks)


def stored_runs(project: Project, change: Change, jobs: Iterable[Job]) -> list[JobRuns]:
    """Each job, with the stored results that it may reuse."""
    trees = {side: project.repository.tree_of(commit) for side, commit in change.sides.items()}
    return [JobRuns(job, _reusable(project, job, trees), durations=_durations(project.results, job)) for job in jobs]


def store_runs(project: Project, change: Change, jobs: Iterable[JobRuns]) -> None:
    results = project.results
    if change.base:
        # First, so that the base's stored results are protected. Again below, for those that are new.
        base_tree = project.repository.tree_of(change.base)
        results.mark_baseline(base_tree, change.base)
    for runs in jobs:
        for side in sorted(runs.fresh):
            result = replace(runs.results[side], variables=_fingerprint(project, runs.job.pass_env))
            is_protected = not project.replaces_baselines and _has_baseline(results, result)
            if result.outcome is not JobOutcome.UNAVAILABLE and not is_protected:
                results.add_job(change.sides[side], result)
    if change.base:
        results.mark_baseline(base_tree, change.base)


def _has_baseline(results: Results, result: JobResult) -> bool:
    """Whether the same job's result on the same tree is stored as a baseline."""
    if not any(stored.tree == result.tree and stored.baseline for stored in results.state.trees):
        return False
    baseline = results.job(result.tree, result.digest)
    return baseline is not None and baseline.outcome is not JobOutcome.ERRORED


def _reusable(project: Project, job: Job, trees: Mapping[Side, TreeId]) -> dict[Side, JobResult]:
    found = {side: project.results.job(tree, job.digest) for side, tree in trees.items()}
    # Only now, so that a result of a later release stops the run before anything is pushed.
    if project.context.retest:
        return {}
    stored = {side: result for side, result in found.items() if result and _had_same_variables(project, job, result)}
    # An error may be the machine's fault. It is kept only to explain a result that is itself being reused.
    sound = {side: result for side, result in stored.items() if result.outcome is not JobOutcome.ERRORED}
    if not project.reuses_candidates:
        sound.pop("head", None)
    return stored if "head" in sound else sound


def _had_same_variables(project: Project, job: Job, result: JobResult) -> bool:
    if not result.variables:
        # 0.1.0 kept no fingerprint.
        return not (job.pass_env and result.is_red)
    return result.variables == _fingerprint(project, job.pass_env)


def _fingerprint(project: Project, names: Sequence[str]) -> str:
    """Tells whether the caller's values of these variables have changed."""
    return _short_slow_hash(digest([[name, project.context.environ.get(name)] for name in names])) if names else ""


@cache
def _short_slow_hash(text: str) -> str:
    """The values may be secrets, and anyone who can read the fork sees this, so guessing them must be dear."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), b"syncbot pass-env", 200_000, dklen=4).hex()


def _durations(results: Results, job: Job) -> Mapping[str, float]:
    """The newest test durations, to balance shards with."""
    if job.shards == 1:
        return {}
    newest_first = (results.job(stored.tree, job.digest) for stored in reversed(results.state.trees))
    return next((result.durations for result in newest_first if result and result.durations), {})


def _hooks_key(project: Project, change: Change) -> str:
    settings = project.policy.config.pre_commit
    parts: list[object] = [change.base, change.since, change.tip, change.unpatched, settings.model_dump(mode="json")]
    if settings.pass_env:
        parts.append(_fingerprint(project, settings.pass_env))
    return digest(parts)
