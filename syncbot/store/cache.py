"""The user's cache folder. Everything in it can be made again."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from syncbot.process.locks import locked

_RUNS_KEPT = 50
_DAY = 24 * 3600


@dataclass(frozen=True)
class Cache:
    root: Path

    def mirror_path(self, key: str) -> Path:
        return self.root / "mirrors" / f"{key}.git"

    def alone(self, key: str) -> AbstractContextManager[None]:
        """Raises `Busy` while another process holds the same key."""
        return locked(self.root / "locks" / key, wait=False)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._swept("scratch", keep=0), ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def new_run_path(self) -> Path:
        runs = self._swept("runs", keep=_RUNS_KEPT)
        return Path(tempfile.mkdtemp(dir=runs, prefix=time.strftime("%Y%m%d-%H%M%S-")))

    def _swept(self, name: str, keep: int) -> Path:
        """A folder, rid of all but its newest entries. Young ones stay, since another process may be using them."""
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        for entry in sorted(folder.iterdir(), reverse=True)[keep:]:
            try:
                if time.time() - entry.stat().st_mtime > 7 * _DAY:
                    shutil.rmtree(entry, ignore_errors=True)
            except FileNotFoundError:
                continue
        return folder
