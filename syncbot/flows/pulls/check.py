"""`syncbot check --pr` and `--open-prs`: checking and publishing in one process."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from syncbot.errors import BadInput
from syncbot.flows.check.live import Runner
from syncbot.flows.post.announce import announce_start, withdraw_stale
from syncbot.flows.post.assess import assess
from syncbot.flows.pulls.answer import answer_unheeded
from syncbot.flows.pulls.prepare import examine_pull, open_pull
from syncbot.flows.pulls.publish import checked_mark, publish_pull
from syncbot.flows.pulls.trust import Pull, Trust, for_pull, with_trust
from syncbot.flows.session.commands import read_commands
from syncbot.flows.session.policy import Policy
from syncbot.flows.session.project import Fork
from syncbot.model.pulls import Comment, PullRequest
from syncbot.model.report import Report


def check_one_pull(fork: Fork, number: int, dry_run: bool) -> Report:
    request = open_pull(fork.host, number)
    if request.is_sync:
        raise BadInput(f"Pull request {number} is a sync.", "`syncbot sync` checks it, with any commits added to it.")
    pull = with_trust(fork.host, fork.results, request)
    return fork.reporting(pull.draft, partial(_check, fork, pull, dry_run))


def check_open_pulls(fork: Fork, dry_run: bool) -> list[Report]:
    """Check each one with a new head or a new command. One that goes wrong does not stop the rest."""
    requests = fork.host.pulls.open()
    recent = fork.host.comments.recent() if requests else {}
    reports = []
    for request in requests:
        if pull := _due(fork, request, recent, dry_run):
            fork.refresh()
            reports.append(fork.reporting(pull.draft, partial(_check, fork, pull, dry_run)))
            # Whatever an error left unsaved may be an outsider's.
            fork.results.discard()
    return reports


def _check(fork: Fork, pull: Pull, dry_run: bool) -> Report:
    fork, may_run = for_pull(fork, pull), _may_run(fork.policy, pull)
    if may_run and not dry_run:
        fork.context.progress.say(f"{pull.name}: checking {pull.request.head[:8]}")
        withdraw_stale(fork.host, pull.request)
        announce_start(fork.host, pull.request)
    found = examine_pull(fork, pull, Runner(), may_run, dry_run=dry_run)
    assert found, "a runner puts nothing off"
    if not dry_run:
        return publish_pull(fork, pull, found)
    return found if isinstance(found, Report) else assess(fork, pull.draft, found)


def _due(fork: Fork, request: PullRequest, recent: Mapping[int, list[Comment]] | None, dry_run: bool) -> Pull | None:
    if request.is_sync:
        return None
    memo = fork.results.pull(request.number)
    mark = None if fork.context.retest else memo.checked
    # Asking about each pull request would make an idle run cost a request for every one.
    if mark == checked_mark(request) and recent is not None:
        commands = read_commands(fork.host, recent.get(request.number, ()), memo)
        if not (commands.newest or commands.unheeded):
            return None
    pull = with_trust(fork.host, fork.results, request)
    still_waits = mark == checked_mark(request, waiting=True) and pull.trust is Trust.OUTSIDER
    if (mark == checked_mark(request) or still_waits) and not pull.commands.newest:
        if not dry_run:
            answer_unheeded(fork, pull)
        return None
    if request.same_repository:
        return pull
    may_push = fork.host.pulls.get(request.number).maintainer_can_modify
    return replace(pull, request=replace(request, maintainer_can_modify=may_push))


def _may_run(policy: Policy, pull: Pull) -> bool:
    """An outsider's code needs an approval or a wrapper: this process holds a token, and a job is no sandbox."""
    return pull.trust is not Trust.OUTSIDER or bool(policy.config.runner.wrapper)
