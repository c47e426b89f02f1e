"""A fork on any git server, or in a folder: it has branches and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from syncbot.errors import BadInput
from syncbot.git.remote import Remote
from syncbot.model.history import CommitId
from syncbot.model.pulls import Comment, Proposal, PullRequest, Review, Status


@dataclass(frozen=True)
class PlainGit:
    """Reads are empty, and writes have nowhere to go: the report stays in the run folder."""

    remote: Remote
    has_pull_requests = False

    def parent(self) -> str | None:
        return None

    def relative(self, owner: str) -> str | None:
        return None

    def source_url(self, commit: CommitId) -> str | None:
        return None

    def pull_request(self, number: int) -> PullRequest:
        raise self._no_pull_request(number)

    def open_pull_requests(self) -> list[PullRequest]:
        return []

    def latest_pull_request(self, branch: str) -> PullRequest | None:
        return None

    def propose(self, proposal: Proposal) -> PullRequest | None:
        return None

    def close(self, number: int) -> None:
        pass

    def comment(self, number: int, body: str) -> None:
        pass

    def own_comment(self, number: int) -> str | None:
        return None

    def has_comment(self, number: int) -> bool:
        return False

    def comments(self, number: int) -> list[Comment]:
        return []

    def recent_comments(self) -> dict[int, list[Comment]] | None:
        return {}

    def shows_as_merged(self, number: int) -> bool:
        return False

    def reviews(self, number: int) -> list[Review]:
        return []

    def can_write(self, login: str, must_know: bool = False) -> bool:
        return False

    def statuses(self, commit: CommitId) -> list[Status]:
        return []

    def set_statuses(self, commit: CommitId, statuses: Sequence[Status]) -> None:
        pass

    def checks_pass(self, number: int) -> bool:
        return True

    def merge(
        self, pull: PullRequest, head: CommitId, method: Literal["merge", "squash"], message: str | None = None
    ) -> CommitId | None:
        raise self._no_pull_request(pull.number)

    def retarget(self, number: int, base_branch: str) -> None:
        pass

    def is_protected(self, branch: str) -> bool:
        return False

    def raise_issue(self, key: str, issue: Proposal) -> str | None:
        return None

    def clear_issue(self, key: str) -> None:
        pass

    def advice(self, refusal: str) -> str | None:
        return None

    def _no_pull_request(self, number: int) -> BadInput:
        return BadInput(
            f"{self.remote.url} is not on GitHub, so it has no pull request {number}.",
            "For GitHub Enterprise, set GITHUB_SERVER_URL. To check local commits, run `syncbot check --base REV`.",
        )
