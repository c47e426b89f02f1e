"""The runs that each job needs: one on the candidate, and others only when there is something to compare."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from syncbot.config.hooks import HOOKS_PATH
from syncbot.flows.change import Change, with_fixes
from syncbot.flows.project import Project
from syncbot.model.history import CommitId
from syncbot.model.jobs import HookOutcome, HookRun, Job, JobOutcome, JobResult
from syncbot.model.names import digest, slug

Side = Literal["head", "base", "upstream"]
_RED = (JobOutcome.FAILED, JobOutcome.TIMED_OUT, JobOutcome.ERRORED)


@dataclass(frozen=True)
class Trial:
    job: Job
    runs: Mapping[Side, JobResult] = field(default_factory=dict)
    fresh: frozenset[Side] = frozenset()
    """The sides that ran just now. The rest were stored."""
    durations: Mapping[str, float] = field(default_factory=dict)

    def with_run(self, side: Side, result: JobResult) -> "Trial":
        return replace(self, runs={**self.runs, side: result}, fresh=self.fresh | {side})

    @property
    def is_red(self) -> bool:
        return self.runs["head"].outcome in _RED


@dataclass(frozen=True)
class Evidence:
    change: Change
    """As tested: with the hooks' fixes, if it took them."""
    hooks: HookRun
    took_fixes: bool
    trials: tuple[Trial, ...]


def commits(change: Change) -> dict[Side, CommitId]:
    upstream = None if change.upstream == change.head else change.upstream
    sides: dict[Side, CommitId | None] = {"head": change.head, "base": change.base, "upstream": upstream}
    return {side: commit for side, commit in sides.items() if commit}


def wanted(change: Change, trial: Trial) -> list[Side]:
    """What to run next. GPU minutes are scarce, so the other sides wait until the candidate shows a need for them."""
    if "head" not in trial.runs:
        return ["head"]
    needed: list[Side] = ["base"] if trial.runs["head"].coverage is not None else []
    if trial.is_red and change.upstream:
        needed = ["base", "upstream"]
    return [side for side in needed if side in commits(change) and side not in trial.runs]


def place(change: Change, job: Job, side: Side = "head") -> str:
    """Where in the run folder a run belongs."""
    return f"jobs/{trial_id(change, job)}" + ("" if side == "head" else f"/{side}")


def hooks_place(change: Change) -> str:
    return f"hooks/{slug(change.name)}"


def trial_id(change: Change, job: Job) -> str:
    return f"{slug(change.name)}-{job.id}"


def recall(project: Project, change: Change, jobs: Iterable[Job]) -> list[Trial]:
    """Each job with what is stored about it."""
    trees = {side: project.repository.tree_of(commit) for side, commit in commits(change).items()}
    trials = []
    for job in jobs:
        stored = {side: result for side, tree in trees.items() if (result := project.results.job(tree, job.digest))}
        # An error may be the machine's fault. It is kept only to explain a result that is itself being reused.
        sound = {side: result for side, result in stored.items() if result.outcome is not JobOutcome.ERRORED}
        if not project.reuses_candidates:
            sound.pop("head", None)
        runs = {} if project.context.retest else stored if "head" in sound else sound
        trials.append(Trial(job, runs, durations=_durations(project, job)))
    return trials


def recall_evidence(project: Project, change: Change, only: Sequence[Job] | None) -> Evidence | None:
    """What checking it would give, if all of that is stored."""
    hooks = HookRun() if only or not _has_hooks(project, change) else recall_hooks(project, change)
    if hooks is None:
        return None
    fixed = with_fixes(project.repository, change, hooks)
    trials = tuple(recall(project, fixed, only or project.jobs))
    return None if any(wanted(fixed, trial) for trial in trials) else Evidence(fixed, hooks, fixed != change, trials)


def _has_hooks(project: Project, change: Change) -> bool:
    configs = (project.repository.read(commit, HOOKS_PATH) for commit in (change.base, change.tip) if commit)
    return project.policy.config.pre_commit.enabled and any(config is not None for config in configs)


def _durations(project: Project, job: Job) -> Mapping[str, float]:
    trees = reversed(project.results.state.trees) if job.shards > 1 else ()
    results = (project.results.job(stored.tree, job.digest) for stored in trees)
    return next((result.durations for result in results if result and result.durations), {})


def remember(project: Project, change: Change, trials: Iterable[Trial]) -> None:
    for trial in trials:
        for side in sorted(trial.fresh):
            if trial.runs[side].outcome is not JobOutcome.UNAVAILABLE:
                project.results.add_job(commits(change)[side], trial.runs[side])
    if change.base:
        project.results.mark_baseline(project.repository.tree_of(change.base), change.base)


def recall_hooks(project: Project, change: Change) -> HookRun | None:
    if project.context.retest or not project.reuses_candidates:
        return None
    return project.results.hooks(project.repository.tree_of(change.tip), _hooks_key(project, change))


def remember_hooks(project: Project, change: Change, hooks: HookRun) -> None:
    outcomes = {result.outcome for result in hooks.results}
    # A run that a commit message skipped says nothing to `land`, which honours no such message.
    may_be_skipped = outcomes == {HookOutcome.SKIPPED} and change.upstream is None
    if outcomes and HookOutcome.ERRORED not in outcomes and not may_be_skipped:
        tree = project.repository.tree_of(change.tip)
        project.results.add_hooks(tree, change.tip, _hooks_key(project, change), hooks)


def _hooks_key(project: Project, change: Change) -> str:
    settings = project.policy.config.pre_commit.model_dump(mode="json")
    return digest([change.base, change.since, change.tip, change.unpatched, settings])
