"""The queue of pull requests to land: which are ready, and what each one's turn brings."""

from dataclasses import dataclass, replace

from syncbot.flows.change import Change
from syncbot.flows.pulls.prepare import is_long_lived, merge_pull
from syncbot.flows.pulls.publish import checked_mark
from syncbot.flows.pulls.trust import Pull, approvals, for_pull, maintainers_reviews, with_trust
from syncbot.flows.session.commands import Commands
from syncbot.flows.session.policy import Policy
from syncbot.flows.session.project import Fork
from syncbot.model.pulls import PullRequest
from syncbot.model.sync import Blocker


@dataclass(frozen=True)
class Hold:
    """Why a pull request cannot land now."""

    reason: str
    out_of_line: bool = False
    """It was ready once, so its author should hear of this. Otherwise it simply waits."""


def labelled(fork: Fork) -> list[PullRequest]:
    """The open pull requests that have the landing label, oldest first."""
    return [request for request in fork.host.pulls.open() if _has_label(fork.policy, request)]


def take_turn(fork: Fork, request: PullRequest, insist: bool = False) -> tuple[Fork, Pull, Change | Blocker | Hold]:
    """What to test before a pull request lands, or why it cannot. With `insist`, a head that failed is tried again.

    The change takes no fixes, since the head that lands has to be the one that was approved.
    """
    pull = with_trust(fork.host, fork.results, request)
    if pull.commands.autofix:
        # That is for `check` to act on.
        pull = replace(pull, commands=Commands())
    fork = for_pull(fork, pull)
    if hold := hold_on(fork, request):
        return fork, pull, hold
    # Testing a red head again on every run would never end.
    if fork.results.pull(request.number).refused == checked_mark(request) and not (insist or fork.context.retest):
        return fork, pull, Hold("This commit is out of line. Push a fix, or comment `/syncbot run` to try it again.")
    change = merge_pull(fork, pull)
    if isinstance(change, Blocker):
        return fork, pull, change
    if change.since == change.tip:
        return fork, pull, Hold(f"Its commits are in `{request.base_branch}` already.")
    return fork, pull, replace(change, event="land")


def hold_on(fork: Fork, request: PullRequest) -> Hold | None:
    if request.state != "open":
        return Hold(f"It is {request.state}.")
    if not _has_label(fork.policy, request):
        return Hold(f"It lacks the label `{fork.policy.config.land.label}`.")
    if request.is_sync:
        return Hold("It is a sync: merge it on the host, or set `land: when-green`.")
    if request.draft:
        return Hold("It is a draft.")
    if (below := stacked_on(fork, request)) and below.state == "open":
        return Hold(f"It is stacked on pull request {below.number}, which has to land first.")
    reviews = maintainers_reviews(fork.host, request, must_know=True)
    if any(review.state == "changes-requested" for review in reviews):
        return Hold("A maintainer has asked for changes.")
    if not reviews:
        return Hold("No maintainer has approved it.")
    if all(review.commit != request.head for review in reviews):
        return Hold(f"It was pushed to after its approval. A maintainer must approve `{request.head[:8]}`.", True)
    if not approvals(fork.host, fork.results, request, reviews):
        return Hold("It got another target after its approval. A maintainer must approve it again.", True)
    return None


def others_red_checks(fork: Fork, request: PullRequest) -> list[str]:
    """The names of other tools' checks that have failed on its head."""
    statuses = fork.host.statuses.standing(request.head).values()
    red = [status.context for status in statuses if status.state in ("failure", "error")]
    # The jobs of our own workflow show as check runs, and the landing's verdict replaces theirs.
    ours = {"plan", *(job.name for job in fork.policy.jobs)}
    runs = [name for name in fork.host.pulls.red_check_runs(request.head) if name not in ours]
    return [*(context for context in red if context.partition("/")[0].lower() != "syncbot"), *runs]


def stacked_on(fork: Fork, request: PullRequest) -> PullRequest | None:
    """The pull request whose head is this one's base."""
    if is_long_lived(fork, request.base_branch):
        return None
    below = fork.host.latest_pull_request(request.base_branch)
    if below is None or below.head != fork.listing.branch(request.base_branch):
        return None
    # Whoever aims at a branch that has been merged already means that branch.
    return None if below.merged_at and below.merged_at < request.opened_at else below


def _has_label(policy: Policy, request: PullRequest) -> bool:
    return policy.config.land.label.casefold() in map(str.casefold, request.labels)
