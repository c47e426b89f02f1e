"""The user's cache folder. Everything in it can be made again."""

import tempfile
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from syncbot.process import folders
from syncbot.process.locks import locked

_RUNS_KEPT = 50


@dataclass(frozen=True)
class Cache:
    root: Path

    def mirror_path(self, key: str) -> Path:
        return self.root / "mirrors" / f"{key}.git"

    def alone(self, key: str) -> AbstractContextManager[None]:
        """Hold a lock. Raises `Busy` while another process holds the same key."""
        return locked(self.root / "locks" / key, wait=False)

    def scratch(self) -> AbstractContextManager[Path]:
        folders.sweep(self.root / "scratch", folders.WEEK)
        return folders.temporary(self.root / "scratch")

    def new_run_path(self) -> Path:
        runs = self.root / "runs"
        runs.mkdir(parents=True, exist_ok=True)
        folders.sweep(runs, folders.WEEK, keep=_RUNS_KEPT)
        return Path(tempfile.mkdtemp(dir=runs, prefix=time.strftime("%Y%m%d-%H%M%S-")))
