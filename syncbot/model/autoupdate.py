"""Newer versions of pre-commit's hooks."""

from dataclasses import dataclass
from typing import Literal

from syncbot.errors import Exit
from syncbot.model.history import CommitId


@dataclass(frozen=True)
class Bump:
    repo: str
    old: str
    new: str


@dataclass(frozen=True)
class Autoupdate:
    outcome: Literal["up-to-date", "not-due", "declined", "behind", "proposed", "error"]
    branch: str
    """Where the proposal goes."""
    bumps: tuple[Bump, ...] = ()
    errors: tuple[str, ...] = ()
    """One for each repository that could not be asked. The others are proposed all the same."""
    head: CommitId | None = None
    pull_request: str | None = None

    @property
    def exit(self) -> Exit:
        return Exit.UNAVAILABLE if self.errors else Exit.OK
