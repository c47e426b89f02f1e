"""PREPARE and PUBLISH for a contributor's pull request. It runs no project code."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from syncbot.errors import BadInput, Exit, Unavailable
from syncbot.flows.announce import announce
from syncbot.flows.assess import assess
from syncbot.flows.change import Change, proposed_change
from syncbot.flows.project import Fork
from syncbot.flows.trials import Evidence
from syncbot.git.diff import changed_files
from syncbot.git.remote import Moved, Update, push
from syncbot.git.repository import BOT_EMAIL
from syncbot.hosts.locate import open_remote
from syncbot.model.history import CommitId
from syncbot.model.names import digest
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Outcome, Problem, Report
from syncbot.model.sync import Blocker


class Trust(Enum):
    MEMBER = auto()
    """It comes from the fork itself, or from someone who may write to it."""
    APPROVED = auto()
    """An outsider's, and a maintainer has approved this exact commit."""
    OUTSIDER = auto()


@dataclass(frozen=True)
class Pull:
    request: PullRequest
    trust: Trust

    @property
    def name(self) -> str:
        return f"#{self.request.number}"

    @property
    def draft(self) -> Report:
        request = self.request
        return Report(self.name, Outcome.PASSED, request.base_branch, self.name, pull_request=request.url)


def vet(fork: Fork, request: PullRequest) -> Pull:
    host = fork.host
    if request.same_repository or host.can_write(request.author):
        return Pull(request, Trust.MEMBER)
    approvals = (review for review in host.reviews(request.number) if review.state == "approved")
    approved = any(review.commit == request.head and host.can_write(review.author) for review in approvals)
    return Pull(request, Trust.APPROVED if approved else Trust.OUTSIDER)


def open_pull(fork: Fork, number: int) -> PullRequest:
    request = fork.host.pull_request(number)
    if request.state != "open":
        raise BadInput(f"Pull request {number} is {request.state}.", "Only open ones are checked.")
    return request


def prepare_pull(fork: Fork, pull: Pull, earlier_base: CommitId | None = None) -> Change | Blocker:
    """`earlier_base` is used if the target branch has ever been there, since a result for it is still true."""
    request = pull.request
    base = fork.listing.branch(request.base_branch)
    if base is None:
        raise Unavailable(f"The base branch of {pull.name}, {request.base_branch}, is gone.", "Run again.")
    fork.fetch_branches(request.base_branch)
    fork.mirror.fetch(fork.host.remote, {f"refs/pull/{request.number}/head": request.head})
    if (earlier := earlier_base and fork.repository.resolve(earlier_base)) and fork.repository.is_ancestor(
        earlier, base
    ):
        base = earlier
    may_push = request.head_remote is not None and (request.same_repository or request.maintainer_can_modify)
    # Fixing our own fix could go on for ever, one run at a time.
    is_ours = fork.repository.text("log", "-1", "--format=%ce", request.head) == BOT_EMAIL
    takes_fixes = fork.policy.config.pre_commit.autofix and may_push and not is_ours
    return proposed_change(fork.repository, pull.name, base, request.head, takes_fixes)


def awaiting_approval(pull: Pull) -> Report:
    problem = Problem(
        Exit.NEEDS_PERSON,
        f"{pull.name} comes from outside, so its code was not run.",
        f"A maintainer must approve its commit {pull.request.head[:8]} first, or the config must name a `wrapper`.",
    )
    return replace(pull.draft, outcome=Outcome.BLOCKED, problems=(problem,))


def publish_evidence(fork: Fork, pull: Pull, evidence: Evidence) -> Report:
    """Push the hooks' fixes, then the verdict."""
    report = _linked(fork, assess(fork, pull.draft, evidence), evidence.change)
    if evidence.took_fixes:
        try:
            _push_fixes(fork, pull.request, evidence.change.tip)
        except Moved:
            raise
        except Unavailable as error:
            unfixed = assess(fork, pull.draft, replace(evidence, took_fixes=False))
            note = f"The jobs ran with the hooks' fixes, which could not be pushed. {error.message}"
            return publish_verdict(fork, pull, unfixed.noting(note))
        # The host may take a moment to notice the push, so either head will do.
        return publish_verdict(fork, pull, report, evidence.change.tip)
    return publish_verdict(fork, pull, report)


def publish_verdict(fork: Fork, pull: Pull, report: Report, fixed: CommitId | None = None) -> Report:
    request = pull.request
    head = fixed or request.head
    now = fork.host.pull_request(request.number)
    if now.head not in (head, request.head):
        raise Moved(f"{pull.name} got a new commit during the checks, so this result was not posted.", "Run again.")
    announce(fork, replace(report, commit=head), head, now)
    if pull.trust is not Trust.MEMBER:
        # An outsider's code could have written any result, the base's included.
        fork.results.discard()
    if report.exit is not Exit.UNAVAILABLE and not fork.skips_jobs:
        mark = checked_mark(
            replace(request, head=head), waiting=report.outcome is Outcome.BLOCKED and not report.blocker
        )
        fork.results.mark_checked(request.number, mark)
    fork.save_results()
    return report


def checked_mark(request: PullRequest, waiting: bool = False) -> str:
    """What the results ref remembers of a pull request, so that each head is checked once."""
    return digest([request.head, request.base_branch, waiting])


def _push_fixes(fork: Fork, request: PullRequest, fixed: CommitId) -> None:
    assert request.head_remote
    update = Update(f"refs/heads/{request.head_branch}", request.head, fixed)
    if request.same_repository:
        fork.push([update])
    else:
        push(fork.repository, open_remote(request.head_remote, fork.context.environ, fork.context.cwd), [update])


def _linked(fork: Fork, report: Report, change: Change) -> Report:
    """The host has the pull request's tip, not our merge of it, so only files that are the same in both get links."""
    differing = frozenset(file.path for file in changed_files(fork.repository, change.tip, change.head))
    return replace(report, source_url=fork.host.source_url(change.tip), unlinked=differing)
