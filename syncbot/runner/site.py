"""Where jobs and hooks are run from."""

from collections.abc import Mapping, Sequence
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
    is_for_outsider: bool = False

    @property
    def keeps_caches(self) -> bool:
        """Whether environments outlast their job. Behind `runner.wrapper`, an outsider could write to them."""
        return not (self.is_for_outsider or self.settings.wrapper)

    def passed(self, names: Sequence[str]) -> dict[str, str]:
        """What `pass-env` hands on."""
        return {} if self.is_for_outsider else {name: self.environ[name] for name in names if name in self.environ}

    @property
    def log_limit(self) -> int:
        return max(1 << 12, int(self.settings.log_megabytes * (1 << 20)))
