"""The `syncs` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from syncbot.config.section import Section, Strings, listed


class Replacement(Section):
    before: str = Field(min_length=1)
    """Literal text to find."""
    after: str = ""
    """What replaces it."""
    paths: Strings = ()
    """Upstream's paths to change. Default: all."""


class PullRequestSettings(Section):
    title: str | None = None
    """Default: `Sync BRANCH from UPSTREAM`."""
    labels: Strings = ()
    assignees: Strings = ()
    reviewers: Strings = ()
    """Logins, or `org/team`."""
    conflict_label: str | None = None
    """Added while a conflict blocks the sync."""
    conflict_reviewers: Strings = ()
    """Asked while a conflict blocks the sync."""


class SyncRule(Section):
    upstream: str | None = None
    """OWNER/NAME, a git URL or a path. Default: the fork's parent."""
    ref: str | None = None
    """A branch, a pattern, or `tags/v*`. Default: upstream's default branch."""
    branch: str | None = None
    """The fork's branch. Default: its default branch."""
    name: str | None = None
    """The candidate goes to `syncbot/NAME`. Default: the branch."""
    strategy: Literal["merge", "fast-forward", "squash", "rebase", "replay", "reset"] = "merge"
    keep: Strings = ()
    """The fork's own paths: upstream's changes there are left out."""
    tags: Strings = ()
    """Upstream tags to copy."""
    land: Literal["never", "when-green"] = "never"
    on_failure: Literal["report", "bisect"] = "report"
    start: str | None = None
    """The last upstream commit already present, if history does not say."""
    exclude: Strings = ()
    """For `replay`: upstream's paths to leave out."""
    into: str | None = None
    """For `replay`: the folder to import into."""
    replace: Annotated[tuple[Replacement, ...], BeforeValidator(listed)] = ()
    pull_request: PullRequestSettings = Field(default_factory=PullRequestSettings)
