"""Which pull requests are ready to land."""

from dataclasses import dataclass

from syncbot.flows.project import Fork
from syncbot.flows.publish import is_sync_pull
from syncbot.flows.trust import Pull, maintainers_reviews
from syncbot.model.names import digest
from syncbot.model.pulls import PullRequest


@dataclass(frozen=True)
class Hold:
    """Why a pull request cannot land now."""

    reason: str
    out_of_line: bool = False
    """It was ready once, so its author should hear of this. Otherwise it simply waits."""


def labelled(fork: Fork) -> list[PullRequest]:
    """Oldest first."""
    fork.require_pull_requests()
    return [request for request in fork.host.open_pull_requests() if _has_label(fork, request)]


def hold_on(fork: Fork, request: PullRequest) -> Hold | None:
    if request.state != "open":
        return Hold(f"It is {request.state}.")
    if not _has_label(fork, request):
        return Hold(f"It lacks the label `{fork.policy.config.land.label}`.")
    if is_sync_pull(request):
        return Hold("It is a sync: merge it on the host, or set `land: when-green`.")
    if request.draft:
        return Hold("It is a draft.")
    if (below := stacked_on(fork, request)) and below.state == "open":
        return Hold(f"It is stacked on pull request {below.number}, which has to land first.")
    reviews = maintainers_reviews(fork, request, must_know=True)
    if any(review.state == "changes-requested" for review in reviews):
        return Hold("A maintainer has asked for changes.")
    if not reviews:
        return Hold("No maintainer has approved it.")
    if all(review.commit != request.head for review in reviews):
        return Hold(f"It was pushed to after its approval. A maintainer must approve `{request.head[:8]}`.", True)
    return None


def checked_mark(request: PullRequest, waiting: bool = False) -> str:
    """What the results ref remembers of a pull request, so that each head is checked once for each target."""
    return digest([request.head, request.base_branch, waiting])


def failed_before(fork: Fork, pull: Pull) -> Hold | None:
    """Testing a red head again on every run would never end."""
    if fork.context.retest or fork.results.pull(pull.request.number).refused != checked_mark(pull.request):
        return None
    return Hold("This commit is out of line. Push a fix, or comment `/syncbot run` to try it again.")


def stacked_on(fork: Fork, request: PullRequest) -> PullRequest | None:
    """The pull request whose head is this one's base."""
    if is_long_lived(fork, request.base_branch):
        return None
    below = fork.host.latest_pull_request(request.base_branch)
    if below is None or below.head != fork.listing.branch(request.base_branch):
        return None
    # Whoever aims at a branch that has been merged already means that branch.
    return None if below.merged_at and below.merged_at < request.opened_at else below


def is_long_lived(fork: Fork, branch: str) -> bool:
    is_synced = any(rule.names_branch(branch) for rule in fork.policy.config.syncs)
    return branch == fork.listing.default_branch or is_synced or fork.host.is_protected(branch)


def _has_label(fork: Fork, request: PullRequest) -> bool:
    return fork.policy.config.land.label.casefold() in map(str.casefold, request.labels)
