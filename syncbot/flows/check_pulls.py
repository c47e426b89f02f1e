"""`syncbot check --pr` and `--open-prs`: checking and publishing in one process."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from syncbot.errors import BadInput, SyncbotError
from syncbot.flows.assess import assess
from syncbot.flows.check import check
from syncbot.flows.project import Fork
from syncbot.flows.publish import is_sync_pull
from syncbot.flows.pulls import (
    Pull,
    Trust,
    awaiting_approval,
    checked_mark,
    open_pull,
    prepare_pull,
    publish_evidence,
    publish_verdict,
    vet,
)
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Report
from syncbot.model.sync import Blocker

Step = Callable[[Fork, Pull], Report]


def one_pull(fork: Fork, number: int, step: Step) -> Report:
    request = open_pull(fork, number)
    if is_sync_pull(request):
        raise BadInput(f"Pull request {number} is a sync.", "`syncbot sync` checks it, with any commits added to it.")
    return fork.mending(partial(step, fork, vet(fork, request)))


def new_heads(fork: Fork, step: Step) -> list[Report]:
    """Every open pull request whose head has not been checked. One that goes wrong does not stop the rest."""
    requests = fork.host.open_pull_requests()
    reports = []
    for request in requests:
        try:
            if pull := _unchecked(fork, request):
                fork.refresh()
                reports.append(fork.mending(partial(step, fork, pull)))
        except SyncbotError as error:
            fork.results.discard()
            reports.append(replace(Report.of_error(f"#{request.number}", error), pull_request=request.url))
    return reports


def check_and_publish(fork: Fork, pull: Pull) -> Report:
    if not _may_run(fork, pull):
        return publish_verdict(fork, pull, awaiting_approval(pull))
    fork.context.progress.say(f"{pull.name}: checking {pull.request.head[:8]}")
    change = prepare_pull(fork, pull)
    if isinstance(change, Blocker):
        return publish_verdict(fork, pull, pull.draft.blocked_by(change))
    return publish_evidence(fork, pull, check(fork, change))


def check_only(fork: Fork, pull: Pull) -> Report:
    if not _may_run(fork, pull):
        return awaiting_approval(pull)
    change = prepare_pull(fork, pull)
    if isinstance(change, Blocker):
        return pull.draft.blocked_by(change)
    return assess(fork, pull.draft, check(fork, replace(change, takes_fixes=False)))


def _unchecked(fork: Fork, request: PullRequest) -> Pull | None:
    mark = None if fork.context.retest else fork.results.state.pulls.get(str(request.number))
    if is_sync_pull(request) or mark == checked_mark(request):
        return None
    pull = vet(fork, request)
    return None if mark == checked_mark(request, waiting=True) and not _may_run(fork, pull) else pull


def _may_run(fork: Fork, pull: Pull) -> bool:
    """This process holds a token, and a job is no sandbox."""
    return pull.trust is not Trust.OUTSIDER or bool(fork.policy.config.runner.wrapper)
