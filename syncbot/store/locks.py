"""Locks that the kernel releases when their holder dies, so that none is ever stale.

These few lines stand in for filelock, whose import alone would be a tenth of an idle run.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from syncbot.errors import Unavailable


class Busy(Unavailable):
    """Another run is doing this very work."""


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy("Another syncbot run is already doing this.", f"It holds {path}. Try again later.") from None
        yield
