"""`syncbot land`: ready pull requests, one at a time, each tested on the tip that it lands on."""

from dataclasses import replace
from functools import partial

from syncbot.errors import Exit, SyncbotError
from syncbot.flows.change import Change
from syncbot.flows.check.gather import Source, gather
from syncbot.flows.post.announce import post_notice, withdraw_stale
from syncbot.flows.post.land import land, merge_on_host
from syncbot.flows.pulls.clean_up import clean_up, finish_clean_ups
from syncbot.flows.pulls.landing_message import merge_message, squash_message
from syncbot.flows.pulls.publish import checked_mark, publish_pull
from syncbot.flows.pulls.queue import Hold, hold_on, labelled, others_red_checks, stacked_on, take_turn
from syncbot.flows.pulls.trust import Pull, draft_for, unstack
from syncbot.flows.session.project import Fork, open_fork
from syncbot.git.objects import commit_tree
from syncbot.git.remote import Moved
from syncbot.hosts.host import Host
from syncbot.model.history import Candidate
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Outcome, Problem, Report
from syncbot.model.sync import Blocker

_ATTEMPTS = 3


def land_pulls(fork: Fork, number: int | None, source: Source) -> list[Report]:
    fork.with_repair(partial(finish_clean_ups, fork))
    reports = []
    for request in [fork.host.pulls.get(number)] if number else labelled(fork):
        step = partial(_with_retries, fork, request.number, source, insist=number is not None)
        report = fork.reporting(draft_for(request), step)
        if number and report.outcome is Outcome.WAITING and request.state != "merged":
            report = replace(report, next_step="", problems=(Problem(Exit.NEEDS_PERSON, report.next_step),))
        reports.append(report)
    return reports


def _with_retries(opened: Fork, number: int, source: Source, insist: bool) -> Report:
    for attempts_left in reversed(range(_ATTEMPTS)):
        # Opened afresh, since what landed last has moved the target, and may have changed the config.
        fork = open_fork(opened.context, opened.host)
        try:
            return fork.with_repair(partial(_check_and_land, fork, number, source, insist))
        except Moved as moved:
            if not attempts_left:
                raise
            fork.context.progress.say(f"#{number}: {moved.message} Looking again.")
    raise AssertionError("the last attempt returns or raises")


def _check_and_land(fork: Fork, number: int, source: Source, insist: bool) -> Report:
    request = _unstacked(fork, fork.host.pulls.get(number))
    fork, pull, change = take_turn(fork, request, insist)
    if isinstance(change, Hold):
        return _hold_report(fork.host, pull, change)
    if isinstance(change, Blocker):
        return _drop_from_queue(fork, pull, publish_pull(fork, pull, pull.draft.blocked_by(change)))
    fork.context.progress.say(f"{pull.name}: checking {request.head[:8]} on {request.base_branch}")
    withdraw_stale(fork.host, request)
    if (evidence := gather(fork, change, source)) is None:
        return _hold_report(fork.host, pull, Hold("It waits for its turn."))
    # Stored with the verdict. Once it has landed it has left the queue, and nothing else would lead back to it.
    fork.results.note_pull(number, landing=request.head)
    report = publish_pull(fork, pull, evidence)
    # Tests take long. Any of this may have changed since.
    now = fork.host.pulls.get(number)
    if (now.head, now.base_branch) != (request.head, request.base_branch) or hold_on(fork, now):
        raise Moved(f"{pull.name} changed during the checks.", "Run again.")
    if any(problem.exit is Exit.FAILED for problem in report.problems):
        return _drop_from_queue(fork, pull, report)
    report = report if report.exit else _land_and_report(fork, pull, change, report)
    if report.outcome is not Outcome.LANDED:
        fork.results.note_pull(number, waiting=request.head)
    fork.save_results()
    return report


def _land_and_report(fork: Fork, pull: Pull, change: Change, report: Report) -> Report:
    request = pull.request
    if report.ran_no_job:
        return replace(report, outcome=Outcome.WAITING, next_step="Nothing was tested. Run it where a job can run.")
    if red := others_red_checks(fork, request):
        return replace(report, outcome=Outcome.WAITING, next_step=f"It waits for what has failed: {', '.join(red)}.")
    try:
        has_landed = _land(fork, pull, change)
    except Moved:
        raise
    except SyncbotError as error:
        if error.exit is Exit.NEEDS_PERSON:
            post_notice(fork.host, request, "Needs a person.", error.message)
        return report.ending_in(error)
    if has_landed:
        return replace(report, outcome=Outcome.LANDED, notes=(*report.notes, *clean_up(fork, request)))
    return replace(report, outcome=Outcome.WAITING, next_step="It waits for the branch's required checks.")


def _land(fork: Fork, pull: Pull, change: Change) -> bool:
    assert change.base
    request, repository = pull.request, fork.repository
    if fork.policy.config.land.method == "squash":
        # A pushed squash would leave the pull request looking closed. Only the host's own shows it as merged.
        message = squash_message(repository, request, change.base)
        return merge_on_host(fork, request.base_branch, change.candidate, request, "squash", message)
    merge = commit_tree(repository, repository.tree_of(change.head), [change.base, change.tip], merge_message(request))
    return land(fork, request.base_branch, Candidate(change.base, merge), request)


def _hold_report(host: Host, pull: Pull, hold: Hold) -> Report:
    if hold.out_of_line and post_notice(host, pull.request, "Out of line.", hold.reason):
        return replace(pull.draft, outcome=Outcome.BLOCKED, problems=(Problem(Exit.NEEDS_PERSON, hold.reason),))
    return replace(pull.draft, outcome=Outcome.WAITING, next_step=hold.reason)


def _drop_from_queue(fork: Fork, pull: Pull, report: Report) -> Report:
    request = pull.request
    cause = "It cannot be merged with" if report.blocker else "Its checks fail when it is merged with"
    reason = f"{cause} `{request.base_branch}`. Push a fix, or comment `/syncbot run` to try again."
    post_notice(fork.host, request, "Out of line.", reason)
    fork.results.note_pull(request.number, refused=checked_mark(request), landing="")
    fork.save_results()
    return report


def _unstacked(fork: Fork, request: PullRequest) -> PullRequest:
    """Retarget a pull request whose base a person, or a run that was killed, has merged."""
    below = stacked_on(fork, request) if request.state == "open" else None
    if below is None or below.state != "merged":
        return request
    unstack(fork, request, below.base_branch)
    return replace(request, base_branch=below.base_branch)
