"""Where jobs and hooks are run from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from syncbot.config.jobs import RunnerSettings
from syncbot.git.repository import Repository
from syncbot.model.progress import Progress


@dataclass(frozen=True)
class Site:
    repository: Repository
    environ: Mapping[str, str]
    """The caller's whole environment. Project code sees only what `variables` lets through."""
    cache: Path
    settings: RunnerSettings
    progress: Progress
    tags: Mapping[str, str] = field(default_factory=dict)
    """For jobs with `history`: full ref names, each with an object that `repository` has."""

    @property
    def log_limit(self) -> int:
        return max(1 << 12, int(self.settings.log_megabytes * (1 << 20)))
