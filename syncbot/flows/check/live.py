"""The source of evidence that runs hooks and jobs here. Nothing else in the flows runs project code."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from syncbot.flows.change import Change, Side
from syncbot.flows.evidence import JobRuns, hooks_folder, job_folder, rule_folder
from syncbot.flows.session.context import Context
from syncbot.flows.session.policy import Policy, hook_config
from syncbot.flows.session.project import Project
from syncbot.formats.results import result_to_json
from syncbot.git.repository import Repository
from syncbot.model.jobs import HookRun
from syncbot.model.resolving import RuleAnswer, RuleRequest
from syncbot.runner.hooks import run_hooks
from syncbot.runner.jobs import Order, run_jobs
from syncbot.runner.rules import run_rule
from syncbot.runner.site import Site
from syncbot.store.run_folder import RunFolder


class Runner:
    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun:
        context, repository = project.context, project.repository
        hooks = stored or run_hooks(
            _site(context, repository, project.policy, change.is_outsiders),
            project.policy.config.pre_commit,
            config=hook_config(repository, change.base),
            proposed=hook_config(repository, change.tip),
            base=change.since,
            head=change.tip,
            policy=change.base,
            upstream=change.unpatched,
            folder=context.folder.path / hooks_folder(change),
            may_skip=change.may_skip_hooks,
            keep=change.keep,
        )
        if hooks.fix:
            context.folder.write(f"{hooks_folder(change)}/fix.patch", hooks.fix)
        return hooks

    def rule(self, project: Project, request: RuleRequest) -> RuleAnswer:
        folder, site = project.context.folder, _site(project.context, project.repository, project.policy)
        answer = run_rule(site, request, project.policy.config.pre_commit.skip, folder.path / rule_folder(request))
        folder.write_json(f"{rule_folder(request)}/result.json", asdict(answer))
        return answer

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> list[JobRuns]:
        if change.is_outsiders:
            tree = project.repository.tree_of(change.head)
            stored = [JobRuns.withheld(runs.job, change, tree) if runs.job.gpus else runs for runs in stored]
        needs_tags = any(runs.job.history and runs.missing(change) for runs in stored)
        tags = project.tags() if needs_tags else {}
        return run_missing(project.context, project.repository, project.policy, change, stored, tags)


def run_missing(
    context: Context,
    repository: Repository,
    policy: Policy,
    change: Change,
    jobs: Sequence[JobRuns],
    tags: Mapping[str, str],
) -> list[JobRuns]:
    """Run each job on the candidate, then on the sides that those results call for."""
    site, folder = replace(_site(context, repository, policy, change.is_outsiders), tags=tags), context.folder
    done = {runs.job.name: runs for runs in jobs}
    while wave := [(runs, side) for runs in done.values() for side in runs.missing(change)]:
        orders = [_order(folder, change, runs, side) for runs, side in wave]
        for (runs, side), result in zip(wave, run_jobs(site, orders), strict=True):
            done[runs.job.name] = done[runs.job.name].with_result(side, result)
            folder.write_json(f"{job_folder(change, runs.job, side)}/result.json", result_to_json(result))
    return list(done.values())


def _site(context: Context, repository: Repository, policy: Policy, is_for_outsider: bool = False) -> Site:
    site = Site(repository, context.environ, context.cache.root, policy.config.runner, context.progress)
    return replace(site, is_for_outsider=is_for_outsider)


def _order(folder: RunFolder, change: Change, runs: JobRuns, side: Side) -> Order:
    job, commit = runs.job, change.sides[side]
    path = folder.path / job_folder(change, job, side)
    if side == "head":
        return Order(job, commit, path, job.name, runs.durations)
    return Order(job, commit, path, f"{job.name} on {side}", runs.durations, runs.head.uses)
