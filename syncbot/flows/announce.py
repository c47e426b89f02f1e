"""Telling the host a verdict: the one comment, and commit statuses."""

from syncbot.flows.project import Fork
from syncbot.model.history import CommitId
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Report
from syncbot.render.report import comment
from syncbot.render.statuses import statuses


def announce(fork: Fork, report: Report, commit: CommitId, pull: PullRequest | None) -> None:
    if pull:
        fork.host.comment(pull.number, comment(report))
    fork.host.set_statuses(commit, statuses(report, complete=not fork.skips_jobs))
