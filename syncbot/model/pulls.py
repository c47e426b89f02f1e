"""What a host knows about pull requests."""

from dataclasses import dataclass, field
from typing import Literal

from syncbot.model.history import CommitId

SYNC_MARKER = "<!-- syncbot-upstream: "


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    title: str
    body: str
    author: str
    state: Literal["open", "closed", "merged"]
    draft: bool
    labels: tuple[str, ...]
    base_branch: str
    head: CommitId
    head_branch: str
    head_remote: str | None
    """The URL of the repository that holds `head_branch`; None if it was deleted."""
    same_repository: bool
    maintainer_can_modify: bool
    head_owner: str = ""
    assignees: tuple[str, ...] = ()
    asked_people: tuple[str, ...] = ()
    asked_teams: tuple[str, ...] = ()
    """Those whose review has been asked for, and has not come."""
    opened_at: str = ""
    merged_at: str = ""
    """Times are as the host writes them, which sorts in order."""

    @property
    def is_sync(self) -> bool:
        """Whether the bot opened it to propose a sync."""
        return self.same_repository and self.head_branch.startswith("syncbot/") and SYNC_MARKER in self.body


@dataclass(frozen=True)
class Proposal:
    """The pull request that the bot wants open from one of its branches."""

    branch: str
    base_branch: str
    title: str
    body: str
    labels: tuple[str, ...] = ()
    stale_labels: tuple[str, ...] = ()
    """Labels of ours to take off. People's labels stay."""
    assignees: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    """Logins, or `org/team`."""


@dataclass(frozen=True)
class Status:
    context: str
    state: Literal["success", "failure", "error", "pending"]
    description: str


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    by_app: bool = False


@dataclass(frozen=True)
class Issue:
    number: int
    url: str | None
    title: str
    body: str
    author: str
    by_app: bool
    labels: tuple[str, ...]
    assignees: tuple[str, ...]


@dataclass(frozen=True)
class Review:
    author: str
    state: Literal["approved", "changes-requested", "commented", "dismissed"]
    commit: CommitId
    id: int = field(default=0, compare=False)


@dataclass(frozen=True)
class BeforeRetarget:
    """The ids of what was said on a pull request before it was last pointed at another branch."""

    reviews: frozenset[int] = frozenset()
    comments: frozenset[int] = frozenset()
