"""Telling the host a verdict: the one comment, and commit statuses."""

from dataclasses import replace

from syncbot.flows.project import Fork
from syncbot.model.history import CommitId
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Report
from syncbot.render.comment import is_about, with_notice, with_report
from syncbot.render.statuses import statuses


def announce(fork: Fork, report: Report, commit: CommitId, pull: PullRequest | None) -> None:
    if pull:
        fork.host.comment(pull.number, comment_on(fork, report, commit, fork.host.own_comment(pull.number)))
    fork.host.set_statuses(commit, statuses(report))


def comment_on(fork: Fork, report: Report, commit: CommitId, earlier: str | None) -> str:
    wants_coverage = fork.policy.coverage is None or fork.policy.coverage.comment
    return with_report(earlier, commit, report if wants_coverage else replace(report, coverage=None))


def notice(fork: Fork, pull: PullRequest, title: str, text: str) -> bool:
    """Put a few words at the top of the comment. False if they are there already."""
    earlier = fork.host.own_comment(pull.number)
    body = with_notice(earlier, pull.head, title, text)
    if is_new := body != earlier:
        fork.host.comment(pull.number, body)
    return is_new


def withdraw_stale(fork: Fork, pull: PullRequest) -> None:
    """A result for an older head must not pass for the current one."""
    earlier = fork.host.own_comment(pull.number)
    if earlier is not None and not is_about(earlier, pull.head):
        fork.host.comment(pull.number, with_notice(None, pull.head, "No result yet", f"for `{pull.head[:8]}`."))
