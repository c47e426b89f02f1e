"""CHECK: pre-commit, its fixes, then the matrix. The only flow that runs project code."""

from collections.abc import Sequence

from syncbot.flows.change import Change, with_fixes
from syncbot.flows.context import Context
from syncbot.flows.policy import Policy
from syncbot.flows.project import Project
from syncbot.flows.trials import (
    Evidence,
    Side,
    Trial,
    commits,
    hooks_place,
    place,
    recall,
    recall_hooks,
    remember,
    remember_hooks,
    wanted,
)
from syncbot.formats.results import result_to_json
from syncbot.git.repository import Repository
from syncbot.model.jobs import HookRun, Job
from syncbot.runner.hooks import run_hooks
from syncbot.runner.jobs import Order, run_jobs
from syncbot.runner.site import Site


def check(project: Project, change: Change, only: Sequence[Job] | None = None, skip_words: bool = False) -> Evidence:
    """With `only`, just those jobs and no hooks.

    `skip_words` lets the commit message skip the hooks, so it is only for a check that can land nothing.
    """
    hooks = HookRun() if only else check_hooks(project, change, skip_words)
    remember_hooks(project, change, hooks)
    fixed = with_fixes(project.repository, change, hooks)
    site = site_of(project.context, project.repository, project.policy)
    trials = run_trials(project.context, site, fixed, recall(project, fixed, only or project.jobs))
    remember(project, fixed, trials)
    return Evidence(fixed, hooks, fixed != change, trials)


def check_hooks(project: Project, change: Change, skip_words: bool = False) -> HookRun:
    context = project.context
    name = hooks_place(change)
    hooks = recall_hooks(project, change) or run_hooks(
        site_of(context, project.repository, project.policy),
        project.policy.config.pre_commit,
        base=change.since,
        head=change.tip,
        policy=change.base,
        upstream=change.unpatched,
        folder=context.folder.path / name,
        skip_words=skip_words,
    )
    if hooks.fix:
        context.folder.write(f"{name}/fix.patch", hooks.fix)
    return hooks


def run_trials(context: Context, site: Site, change: Change, trials: Sequence[Trial]) -> tuple[Trial, ...]:
    """Run the candidate's side of each job, then the sides that those results call for."""
    done = {trial.job.name: trial for trial in trials}
    while wave := [(trial, side) for trial in done.values() for side in wanted(change, trial)]:
        orders = [_order(context, change, trial, side) for trial, side in wave]
        for (trial, side), result in zip(wave, run_jobs(site, orders), strict=True):
            done[trial.job.name] = done[trial.job.name].with_run(side, result)
            context.folder.write_json(f"{place(change, trial.job, side)}/result.json", result_to_json(result))
    return tuple(done.values())


def site_of(context: Context, repository: Repository, policy: Policy) -> Site:
    return Site(repository, context.environ, context.cache.root, policy.config.runner, context.progress)


def _order(context: Context, change: Change, trial: Trial, side: Side) -> Order:
    label = trial.job.name if side == "head" else f"{trial.job.name} on {side}"
    folder = context.folder.path / place(change, trial.job, side)
    expected = trial.runs["head"].uses if side != "head" else ()
    return Order(trial.job, commits(change)[side], folder, label, trial.durations, expected)
