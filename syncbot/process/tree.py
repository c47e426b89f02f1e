"""Finding and ending all that a program started, daemons too."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUNDS = 100
_adopting = False


def adopt_orphans() -> None:
    """Have Linux hand us every orphan below us, so that none escapes by forking twice.

    Only for a process that runs one program at a time: from here on, all of its children belong to that program.
    """
    global _adopting
    if sys.platform == "linux":
        import ctypes

        _adopting = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def reap_orphans(spare: int) -> None:
    """Reap ended children but for `spare`. Until then, a daemon that has ended looks alive to its job."""
    with suppress(ChildProcessError):
        while _adopting and (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            if ended.si_pid == spare:
                break
            os.waitpid(ended.si_pid, 0)


def end_tree(leader: int, reap: Callable[[], int | None], grace: float) -> None:
    """End a process group's leader and all below it. They get SIGTERM, and `grace` seconds to heed it."""
    members = _members(leader, set())
    _signal(leader, members, signal.SIGTERM)
    deadline = time.monotonic() + grace
    while (reap() is None or members) and time.monotonic() < deadline:
        time.sleep(0.02)
        members = _members(leader, members)
    for _ in range(_KILL_ROUNDS):
        _signal(leader, members, signal.SIGKILL)
        if not members:
            break
        time.sleep(0.02)
        members = _members(leader, members)
    reap()
    reap_orphans(leader)


def _signal(leader: int, members: set["Process"], number: signal.Signals) -> None:
    # Each is told once: to srun and many others, a second signal means "do not clean up".
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
    for process in members:
        with suppress(ProcessLookupError, PermissionError):
            if os.getpgid(process.pid) != leader:
                os.kill(process.pid, number)


def _members(leader: int, earlier: set["Process"]) -> set["Process"]:
    """The living processes of the tree. One seen earlier still belongs, though its parent has died since."""
    if _adopting and not _has_children():
        # The usual end of a job, which so does not pay for importing psutil.
        return set()
    import psutil

    found = set(earlier)
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if leader in (os.getpgid(pid), os.getsid(pid)):
                found.add(psutil.Process(pid))
    for root in [psutil.Process()] if _adopting else list(found):
        with suppress(psutil.Error):
            found.update(root.children(recursive=True))
    living = set()
    for process in found:
        with suppress(psutil.Error):
            # A zombie whose other threads still run is alive.
            if process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                living.add(process)
    return living


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
