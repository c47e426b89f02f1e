"""`syncbot publish`: rebuild each candidate, and believe the run folder only where it speaks of that very tree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from syncbot.errors import BadInput, TooNew
from syncbot.flows.announce import announce, withdraw_stale
from syncbot.flows.assess import assess
from syncbot.flows.attempt import attempt
from syncbot.flows.change import Change, with_fixes
from syncbot.flows.land_pulls import land_pulls
from syncbot.flows.plan import Item, Plan, is_withheld, read_plan
from syncbot.flows.project import Fork
from syncbot.flows.publish import is_sync_pull, publish_sync
from syncbot.flows.pulls import awaiting_approval, prepare_pull, publish_evidence, publish_verdict
from syncbot.flows.sync import guarded, idle_report, settle
from syncbot.flows.syncs import Sync, find_syncs
from syncbot.flows.tags import copy_tags
from syncbot.flows.trials import (
    Evidence,
    Side,
    Trial,
    commits,
    hooks_place,
    place,
    recall,
    recall_evidence,
    remember,
    remember_hooks,
)
from syncbot.flows.trust import Pull, Trust, as_commanded, vet
from syncbot.formats.documents import hooks_from_json
from syncbot.formats.results import result_from_json
from syncbot.git.remote import Moved
from syncbot.model.jobs import HookRun, Job, JobOutcome, JobResult
from syncbot.model.report import Outcome, Report
from syncbot.model.sync import Blocker


def publish_plan(fork: Fork, head: str | None, number: int | None) -> list[Report]:
    """With `head` or `number`, the folder comes from a pull request's run, and can speak for nothing else."""
    plan = read_plan(fork.context.folder)
    if (head or number) and (len(plan.items) > 1 or not all(_is_pull(item, head, number) for item in plan.items)):
        which = f"a pull request at {head[:12]}" if head else f"pull request {number}"
        raise BadInput(f"The run folder is not about {which}, so nothing was published.")
    steps = {"pull": _pull, "baseline": _baseline}
    reports = [fork.mending(partial(steps[item.kind], fork, item)) for item in plan.items if item.kind in steps]
    return reports + _landings(fork, plan) + _syncs(fork, plan)


def _is_pull(item: Item, head: str | None, number: int | None) -> bool:
    return item.kind == "pull" and head in (None, item.pinned) and (number is None or item.name == str(number))


def _landings(fork: Fork, plan: Plan) -> list[Report]:
    items = {item.name: item for item in plan.items if item.kind == "land"}

    def planned(fork: Fork, pull: Pull, change: Change) -> Evidence | None:
        item = items.get(str(pull.request.number))
        return _evidence(fork, change, item) if item and item.change == change else None

    return land_pulls(fork, None, planned) if items else []


def _syncs(fork: Fork, plan: Plan) -> list[Report]:
    items = {item.name: item for item in plan.items if item.kind == "sync"}
    if not items:
        return []
    syncs = find_syncs(fork, list(items))
    reports = [guarded(fork, sync, lambda sync: _sync(fork, sync, items[sync.name], plan.to)) for sync in syncs]
    settle(fork, syncs, reports)
    return reports


def _sync(fork: Fork, latest: Sync, item: Item, to: str | None) -> Report:
    if item.change is None and (idle := idle_report(fork, latest, to)):
        return copy_tags(fork, latest, idle)
    # Upstream may have moved on since the plan. What was tested is still good, if it is still upstream's.
    target = latest.target
    fork.mirror.fetch(latest.upstream, {target.upstream_ref: target.upstream_tip})
    pinned = fork.repository.resolve(item.pinned)
    if pinned is None or not fork.repository.is_ancestor(pinned, target.upstream_tip):
        raise _stale(item.name)
    sync = replace(latest, target=replace(target, upstream_tip=pinned))

    def examine(fork: Fork, change: Change, only: Sequence[Job] | None) -> Evidence | None:
        planned = item.change
        if planned is None or (planned.name, planned.base, planned.upstream) != (
            change.name,
            change.base,
            change.upstream,
        ):
            return recall_evidence(fork, change, only)
        if only is None:
            return _evidence(fork, change, item)
        # A step whose job was lost says nothing, and is run again.
        _trials(fork, change, only)
        return recall_evidence(fork, change, only) if planned == change else None

    done = attempt(fork, sync, to, examine)
    if done is None:
        raise _stale(item.name)
    return copy_tags(fork, sync, publish_sync(fork, sync, done))


def _pull(fork: Fork, item: Item) -> Report:
    if not (item.name.isascii() and item.name.isdigit() and len(item.name) < 10):
        raise BadInput("The run folder names no pull request by its number.")
    request = fork.host.pull_request(int(item.name))
    if is_sync_pull(request):
        raise BadInput(f"Pull request {request.number} is a sync, for which only the sync's own run speaks.")
    if request.head != item.pinned:
        withdraw_stale(fork, request)
        raise _stale(f"#{request.number}")
    pull = vet(fork, request, item.command)
    fork = as_commanded(fork, pull.commands)
    change = prepare_pull(fork, pull, item.change.base if item.change else None)
    if isinstance(change, Blocker):
        return publish_verdict(fork, pull, pull.draft.blocked_by(change))
    if item.change is None and pull.trust is Trust.OUTSIDER:
        return publish_verdict(fork, pull, awaiting_approval(pull))
    return publish_evidence(fork, pull, _evidence(fork, change, item, pull.trust))


def _baseline(fork: Fork, item: Item) -> Report:
    fork.fetch_branches(item.name)
    tip, commit = fork.listing.branch(item.name), fork.repository.resolve(item.pinned)
    if not tip or not commit or not fork.repository.is_ancestor(commit, tip):
        raise _stale(item.name)
    change = Change(item.name, None, None, commit, commit)
    evidence = Evidence(change, HookRun(), False, _complete(fork, change, Trust.MEMBER))
    fork.results.mark_baseline(fork.repository.tree_of(commit), commit)
    fork.save_results()
    report = assess(fork, Report(item.name, Outcome.PASSED, head_label=item.name), evidence)
    announce(fork, report, commit, None)
    return report


def _evidence(fork: Fork, change: Change, item: Item, trust: Trust = Trust.MEMBER) -> Evidence:
    name = f"{hooks_place(change)}/result.json"
    document = fork.context.folder.read_json(name)
    if item.change is None or (item.change.base, item.change.upstream) != (change.base, change.upstream):
        raise _stale(change.name)
    if document is None:
        raise BadInput(f"The run folder has no {name}.", "Hand on the whole folder that `syncbot plan` wrote.")
    hooks = hooks_from_json(document, name)
    fixed = with_fixes(fork.repository, change, hooks)
    if fixed.head != item.change.head:
        raise _stale(change.name)
    remember_hooks(fork, change, hooks)
    return Evidence(fixed, hooks, fixed != change, _complete(fork, fixed, trust))


def _trials(fork: Fork, change: Change, jobs: Sequence[Job]) -> list[Trial]:
    """What is stored, under what the folder claims."""
    trials = []
    for trial in recall(fork, change, jobs):
        for side in commits(change):
            if result := _claimed(fork, change, trial.job, side):
                trial = trial.with_run(side, result)
        trials.append(trial)
    remember(fork, change, trials)
    return trials


def _claimed(fork: Fork, change: Change, job: Job, side: Side) -> JobResult | None:
    name = f"{place(change, job, side)}/result.json"
    try:
        document = fork.context.folder.read_json(name)
        result = None if document is None else result_from_json(document)
    except TooNew:
        raise
    except BadInput as error:
        fork.context.progress.warn(f"{name} was left out: {error.message}")
        return None
    expected = (job.name, job.digest, fork.repository.tree_of(commits(change)[side]))
    if result and (result.name, result.digest, result.tree) != expected:
        fork.context.progress.warn(f"{name} was left out: it is about another tree or job.")
        return None
    return result


def _complete(fork: Fork, change: Change, trust: Trust) -> tuple[Trial, ...]:
    """Missing evidence is not a pass."""
    tree = fork.repository.tree_of(change.head)
    completed = []
    for trial in _trials(fork, change, fork.jobs):
        job = trial.job
        if is_withheld(job, trust):
            waiting = JobResult(
                job.name,
                job.digest,
                tree,
                JobOutcome.UNAVAILABLE,
                f"it waits for a review or `/syncbot approve {change.tip}`",
            )
            trial = Trial(job).with_run("head", waiting)
        elif "head" not in trial.runs:
            trial = trial.with_run("head", JobResult(job.name, job.digest, tree, JobOutcome.ERRORED, "no result came"))
        completed.append(trial)
    return tuple(completed)


def _stale(name: str) -> Moved:
    return Moved(f"{name} has moved since the plan, so its results were not published.", "Run again from the plan.")
