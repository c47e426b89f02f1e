"""What the flows may ask of the place where a fork lives. Diffs, merges and refs always go through git."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from syncbot.git.remote import Remote
from syncbot.model.history import CommitId
from syncbot.model.pulls import Comment, Proposal, PullRequest, Review, Status


class Host(Protocol):
    """Every write is idempotent: it looks first, and does nothing when the host is already as asked."""

    @property
    def remote(self) -> Remote: ...

    @property
    def has_pull_requests(self) -> bool: ...

    def parent(self) -> str | None:
        """The URL of the repository that this one was forked from."""

    def relative(self, owner: str) -> str | None:
        """The URL of this owner's repository among those that this one descends from."""

    def source_url(self, commit: CommitId) -> str | None: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def open_pull_requests(self) -> list[PullRequest]:
        """Oldest first. GitHub's list leaves out `maintainer_can_modify`, which is then false."""

    def latest_pull_request(self, branch: str) -> PullRequest | None:
        """The open pull request from one of the fork's own branches, else the newest that was closed or merged."""

    def propose(self, proposal: Proposal) -> PullRequest | None:
        """Open the branch's one pull request, or update it in place. None where the host has no such thing."""

    def close(self, number: int) -> None: ...

    def comment(self, number: int, body: str) -> None:
        """Post the bot's one comment, or edit it in place."""

    def own_comment(self, number: int) -> str | None:
        """The body of that comment."""

    def has_comment(self, number: int) -> bool:
        """Whether a comment has the bot's marker. It does not ask whose it is, which saves a request."""

    def comments(self, number: int) -> list[Comment]:
        """Everyone else's, oldest first."""

    def recent_comments(self) -> Mapping[int, list[Comment]] | None:
        """The last two days' on every pull request, by number, in one request. None if the host cannot say."""

    def shows_as_merged(self, number: int) -> bool:
        """Waits a few seconds for the host to notice a push."""

    def reviews(self, number: int) -> list[Review]:
        """Each reviewer's standing verdict."""

    def can_write(self, login: str, must_know: bool = False) -> bool:
        """If the host will not say: false, or with `must_know` an error. Passing over an objection is not safe."""

    def statuses(self, commit: CommitId) -> list[Status]:
        """The newest of each context."""

    def set_statuses(self, commit: CommitId, statuses: Sequence[Status]) -> None: ...

    def checks_pass(self, number: int) -> bool:
        """Whether every check on a pull request has passed, other tools' and optional ones too."""

    def merge(
        self, pull: PullRequest, head: CommitId, method: Literal["merge", "squash"], message: str | None = None
    ) -> CommitId | None:
        """Land through the host with `head` pinned, and return the new tip. None while required checks still wait."""

    def retarget(self, number: int, base_branch: str) -> None: ...

    def is_protected(self, branch: str) -> bool: ...

    def raise_issue(self, key: str, issue: Proposal) -> str | None:
        """Open or update the one issue with this key, and return its URL. None where issues are out of reach."""

    def clear_issue(self, key: str) -> None: ...

    def advice(self, refusal: str) -> str | None:
        """What to do about a push that the host refused with these words."""
