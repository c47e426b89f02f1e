"""PUBLISH for a sync: the branch, the pull request, the comment and the statuses. It runs no project code."""

from dataclasses import dataclass, replace
from typing import Literal

from syncbot.errors import Unavailable
from syncbot.flows.announce import announce
from syncbot.flows.land import land
from syncbot.flows.notice import clear_notice, raise_notice
from syncbot.flows.prepare import draft_of
from syncbot.flows.project import Fork
from syncbot.flows.syncs import Sync, last_position, note_seen
from syncbot.git.remote import Update
from syncbot.judge.verdict import lost_patches
from syncbot.model.history import CommitId
from syncbot.model.pulls import Proposal, PullRequest
from syncbot.model.report import Outcome, Problem, Report
from syncbot.model.sync import Reason
from syncbot.render.report import description
from syncbot.sync.prepare import Prepared

_MARKER = "<!-- syncbot-upstream: "


@dataclass(frozen=True)
class Attempt:
    prepared: Prepared
    report: Report
    """Its candidate is the one that was tested, which may hold the hooks' fixes on top of the prepared one."""


def is_sync_pull(pull: PullRequest) -> bool:
    return pull.same_repository and pull.head_branch.startswith("syncbot/") and _MARKER in pull.body


def declined(fork: Fork, sync: Sync, prepared: Prepared) -> Report | None:
    """A report, if a person has closed the pull request for this very upstream commit."""
    pull = fork.host.latest_pull_request(sync.proposal_branch) if prepared.candidate else None
    if not pull or pull.state != "closed" or not pull.body.rstrip().endswith(_marker(prepared.advance.reached)):
        return None
    next_step = "Its pull request was closed. Reopen it, or a new one opens when upstream moves on."
    return replace(draft_of(sync, prepared), pull_request=pull.url, next_step=next_step)


def publish_sync(fork: Fork, sync: Sync, attempt: Attempt) -> Report:
    report = attempt.report
    try:
        if attempt.prepared.candidate is None:
            return _without_candidate(fork, sync, report)
        note_seen(fork, sync)
        # First of all, so that whatever fails below, the tests need not run again.
        fork.save_results()
        report, pull = _propose(fork, sync, report)
        if report.outcome is Outcome.PROPOSED and sync.rule.land == "when-green" and not fork.skips_jobs:
            report = _land(fork, sync, attempt.prepared, report, pull)
        return _notify(fork, sync, report)
    except Unavailable as error:
        outcome = Outcome.ERROR if report.outcome is Outcome.PASSED else report.outcome
        return replace(report, outcome=outcome, next_step="", problems=(*report.problems, Problem.of(error)))


def _without_candidate(fork: Fork, sync: Sync, report: Report) -> Report:
    if report.outcome is Outcome.UP_TO_DATE:
        if lost := tuple(lost_patches(report.advance)):
            return replace(report, outcome=Outcome.FAILED, problems=lost)
        if tip := fork.listing.branch(sync.target.branch):
            fork.results.mark_baseline(fork.repository.tree_of(tip), tip)
        pull = fork.listing.branch(sync.proposal_branch) and fork.host.latest_pull_request(sync.proposal_branch)
        if pull and pull.state == "open":
            fork.host.close(pull.number)
    return _notify(fork, sync, report)


def _propose(fork: Fork, sync: Sync, report: Report) -> tuple[Report, PullRequest | None]:
    assert report.candidate and report.advance
    base, head, reached = report.candidate.base, report.candidate.head, report.advance.reached
    branch = sync.proposal_branch
    fork.push([Update(f"refs/heads/{branch}", fork.listing.branch(branch), head)])
    report = replace(report, source_url=fork.host.source_url(head))
    pull = None
    if base:
        body = f"{description(report)}\n{_marker(reached)}"
        pull = fork.host.propose(_proposal(sync, report, _title(sync), body))
    if pull:
        report = replace(report, pull_request=pull.url, head_label=f"#{pull.number}")
    announce(fork, report, head, pull)
    if report.outcome is not Outcome.PASSED:
        next_step = f"Push a fix to {branch} or to {sync.target.branch}, and the next run builds on it."
        return replace(report, next_step=next_step), pull
    by_hand = f"Land it with `git fetch origin && git push origin {head[:12]}:refs/heads/{sync.target.branch}`"
    next_step = f"{'Merge the pull request' if pull else by_hand}, or set `land: when-green`."
    if fork.skips_jobs:
        next_step = "Run every job before it lands."
    return replace(report, outcome=Outcome.PROPOSED, next_step=next_step), pull


def _land(fork: Fork, sync: Sync, prepared: Prepared, report: Report, pull: PullRequest | None) -> Report:
    assert report.candidate
    if pull and sync.rule.pull_request.wait_for_checks and not fork.host.checks_pass(pull.number):
        return replace(report, next_step="It waits for the pull request's other checks. A later run lands it.")
    # The host's merge button adds a commit, which would take these strategies' branch off upstream's history.
    by_push_only = sync.rule.strategy in ("fast-forward", "reset")
    # Pinned to what was tested, whatever has been pushed to the branch since.
    through = replace(pull, head=report.candidate.head) if pull and not by_push_only else None
    method: Literal["merge", "squash"] = "squash" if sync.rule.strategy == "squash" else "merge"
    if not land(fork, sync.target.branch, report.candidate, through, prepared.backups, method):
        return replace(report, next_step="It waits for the branch's required checks. A later run lands it.")
    return replace(report, outcome=Outcome.LANDED, next_step="")


def _notify(fork: Fork, sync: Sync, report: Report) -> Report:
    """A blocker with no open pull request to show it gets a notice, which goes away with it."""
    assert report.advance
    blocker = report.advance.blocker
    if not blocker or report.outcome not in (Outcome.BLOCKED, Outcome.LANDED):
        clear_notice(fork, sync.name)
        return report
    stuck = replace(report.advance, taken=())
    notice = Report(report.name, Outcome.BLOCKED, advance=stuck, upstream=report.upstream)
    title = f"Blocked: {_title(sync)}"
    body = f"{description(notice)}\n{_marker(stuck.reached)}".strip()
    url = raise_notice(fork, sync.name, _proposal(sync, notice, title, body))
    if url and (position := last_position(fork, sync)):
        # Should the blocker vanish with nothing moving, the next run must not idle past the open issue.
        fork.results.set_position(sync.name, replace(position, settled_on=""))
    return report.noting(f"The blocker is tracked in {url}") if url else report


def _proposal(sync: Sync, report: Report, title: str, body: str) -> Proposal:
    settings = sync.rule.pull_request
    blocker = report.advance and report.advance.blocker
    conflicts = bool(blocker and blocker.reason is Reason.CONFLICT)
    conflict_labels = (settings.conflict_label,) if settings.conflict_label else ()
    return Proposal(
        branch=sync.proposal_branch,
        base_branch=sync.target.branch,
        title=title,
        body=body,
        labels=settings.labels + (conflict_labels if conflicts else ()),
        stale_labels=() if conflicts else conflict_labels,
        assignees=settings.assignees,
        reviewers=settings.reviewers + (settings.conflict_reviewers if conflicts else ()),
    )


def _title(sync: Sync) -> str:
    return sync.rule.pull_request.title or f"Sync {sync.target.branch} from {sync.upstream_name}"


def _marker(reached: CommitId | None) -> str:
    return f"{_MARKER}{reached} -->"
