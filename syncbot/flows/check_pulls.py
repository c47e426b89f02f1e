"""`syncbot check --pr` and `--open-prs`: checking and publishing in one process."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from syncbot.errors import BadInput
from syncbot.flows.announce import withdraw_stale
from syncbot.flows.assess import assess
from syncbot.flows.change import Change
from syncbot.flows.check import check
from syncbot.flows.commands import read_commands
from syncbot.flows.line import checked_mark
from syncbot.flows.project import Fork
from syncbot.flows.publish import is_sync_pull
from syncbot.flows.pulls import (
    awaiting_approval,
    open_pull,
    prepare_pull,
    publish_evidence,
    publish_verdict,
)
from syncbot.flows.trials import Evidence
from syncbot.flows.trust import Pull, Trust, as_commanded, vet
from syncbot.model.pulls import Comment, PullRequest
from syncbot.model.report import Report
from syncbot.model.sync import Blocker

Step = Callable[[Fork, Pull], Report]


def one_pull(fork: Fork, number: int, step: Step) -> Report:
    request = open_pull(fork, number)
    if is_sync_pull(request):
        raise BadInput(f"Pull request {number} is a sync.", "`syncbot sync` checks it, with any commits added to it.")
    return _run(fork, vet(fork, request), step)


def new_heads(fork: Fork, step: Step) -> list[Report]:
    """Every open pull request with a new head or a new command. One that goes wrong does not stop the rest."""
    fork.require_pull_requests()
    requests = fork.host.open_pull_requests()
    recent = fork.host.recent_comments() if requests else {}
    reports = []
    for request in requests:
        if pull := _due(fork, request, recent):
            fork.refresh()
            reports.append(_run(fork, pull, step))
            # Whatever an error left unsaved may be an outsider's.
            fork.results.discard()
    return reports


def check_and_publish(fork: Fork, pull: Pull) -> Report:
    if not _may_run(fork, pull):
        return publish_verdict(fork, pull, awaiting_approval(pull))
    fork.context.progress.say(f"{pull.name}: checking {pull.request.head[:8]}")
    withdraw_stale(fork, pull.request)
    change = prepare_pull(fork, pull)
    if isinstance(change, Blocker):
        return publish_verdict(fork, pull, pull.draft.blocked_by(change))
    return publish_evidence(fork, pull, check(fork, change, skip_words=pull.trust is Trust.MEMBER))


def check_only(fork: Fork, pull: Pull) -> Report:
    if not _may_run(fork, pull):
        return awaiting_approval(pull)
    change = prepare_pull(fork, pull)
    if isinstance(change, Blocker):
        return pull.draft.blocked_by(change)
    evidence = check(fork, replace(change, takes_fixes=False), skip_words=pull.trust is Trust.MEMBER)
    return assess(fork, pull.draft, evidence)


def examine(fork: Fork, pull: Pull, change: Change) -> Evidence:
    """The checks for `land`, which has seen to it that a maintainer approved this commit."""
    fork.context.progress.say(f"{pull.name}: checking {pull.request.head[:8]} on {pull.request.base_branch}")
    withdraw_stale(fork, pull.request)
    return check(fork, change)


def _run(fork: Fork, pull: Pull, step: Step) -> Report:
    return fork.reporting(pull.draft, partial(step, as_commanded(fork, pull.commands), pull))


def _due(fork: Fork, request: PullRequest, recent: Mapping[int, list[Comment]] | None) -> Pull | None:
    if is_sync_pull(request):
        return None
    memo = fork.results.pull(request.number)
    mark = None if fork.context.retest else memo.checked
    # Asking about each pull request would make an idle run cost a request for every one.
    may_be_commanded = recent is None or read_commands(fork.host, recent.get(request.number, ()), memo.command).newest
    if mark == checked_mark(request) and not may_be_commanded:
        return None
    pull = vet(fork, request)
    is_answered = mark == checked_mark(request) or (mark == checked_mark(request, True) and not _may_run(fork, pull))
    if is_answered and not pull.commands.newest:
        return None
    if request.same_repository:
        return pull
    may_push = fork.host.pull_request(request.number).maintainer_can_modify
    return replace(pull, request=replace(request, maintainer_can_modify=may_push))


def _may_run(fork: Fork, pull: Pull) -> bool:
    """This process holds a token, and a job is no sandbox."""
    return pull.trust is not Trust.OUTSIDER or bool(fork.policy.config.runner.wrapper)
