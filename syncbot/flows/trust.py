"""Whose pull request it is, and what maintainers have said about it."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from syncbot.flows.commands import Commands, read_commands
from syncbot.flows.project import Fork
from syncbot.model.pulls import PullRequest, Review
from syncbot.model.report import Outcome, Report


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
    commands: Commands

    @property
    def name(self) -> str:
        return f"#{self.request.number}"

    @property
    def draft(self) -> Report:
        return draft_for(self.request)


def draft_for(request: PullRequest) -> Report:
    name = f"#{request.number}"
    return Report(name, Outcome.PASSED, request.base_branch, name, pull_request=request.url)


def vet(fork: Fork, request: PullRequest, newest_comment: int | None = None) -> Pull:
    commands = commands_on(fork, request, newest_comment)
    # Whoever owns the branch can push to it, no matter who opened the pull request.
    if request.same_repository or all(map(fork.host.can_write, (request.author, request.head_owner))):
        return Pull(request, Trust.MEMBER, commands)
    approved = request.head in commands.approved or any(
        review.state == "approved" and review.commit == request.head for review in maintainers_reviews(fork, request)
    )
    return Pull(request, Trust.APPROVED if approved else Trust.OUTSIDER, commands)


def commands_on(fork: Fork, request: PullRequest, newest_comment: int | None = None) -> Commands:
    """Those after the comment `newest_comment` are left for a later run."""
    acted_on = fork.results.pull(request.number).command
    return read_commands(fork.host, fork.host.comments(request.number), acted_on, newest_comment)


def maintainers_reviews(fork: Fork, request: PullRequest, must_know: bool = False) -> list[Review]:
    others = (review for review in fork.host.reviews(request.number) if review.author != request.author)
    return [review for review in others if fork.host.can_write(review.author, must_know)]


def as_commanded(fork: Fork, commands: Commands) -> Fork:
    """The fork with the options that new commands stand for."""
    if commands.autofix:
        config = fork.policy.config
        config = config.model_copy(update={"pre_commit": config.pre_commit.model_copy(update={"autofix": True})})
        fork = replace(fork, policy=replace(fork.policy, config=config))
    return replace(fork, context=replace(fork.context, retest=True)) if commands.rerun else fork
