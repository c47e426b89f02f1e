"""Locks that the kernel releases when their holder dies, so that none is ever stale.

These few lines stand in for filelock, whose import alone would be a tenth of an idle run.
"""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from syncbot.errors import Unavailable

_POLL = 0.05


class Busy(Unavailable):
    """Another run is doing this very work."""


@contextmanager
def locked(path: Path, wait: bool = True, watch: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the lock at `path`.

    Every holder works under a time limit, so a wait ends. `watch` can end it sooner, by raising.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        while not try_lock(file.fileno()):
            if not wait:
                raise Busy("Another syncbot run is already doing this.", f"It holds {path}. Try again later.")
            watch()
            time.sleep(_POLL)
        yield


def try_lock(descriptor: int, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
