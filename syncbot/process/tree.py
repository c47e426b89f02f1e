"""Finding and ending all that a program started, daemons too."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUNDS = 100
_adopting = False


@dataclass(frozen=True)
class _Process:
    pid: int
    parent: int
    group: int
    session: int
    started: int
    """Tells a process from a later one with the same id."""


def adopt_orphans() -> None:
    """Have Linux hand us every orphan below us, so that none escapes by forking twice.

    Only for a process that runs one program at a time: from here on, all of its children belong to that program.
    """
    global _adopting
    if sys.platform == "linux":
        import ctypes

        _adopting = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def reap_orphans(spare: int) -> None:
    """Until it is reaped, a daemon that has ended looks alive to the job that waits for it. `spare` is left alone."""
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


def _signal(leader: int, members: set[_Process], blow: signal.Signals) -> None:
    # Each is told once: to srun and many others, a second signal means "do not clean up".
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, blow)
    for process in members:
        if process.group != leader:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, blow)


def _members(leader: int, earlier: set[_Process]) -> set[_Process]:
    """The living processes of the tree. One seen earlier still belongs, though its parent has died since."""
    living = _living()
    seen = {(process.pid, process.started) for process in earlier}
    found = {
        process
        for process in living
        if leader in (process.group, process.session)
        or (process.pid, process.started) in seen
        or (_adopting and process.parent == os.getpid())
    }
    parents = {process.pid for process in found}
    while children := {process for process in living - found if process.parent in parents}:
        found |= children
        parents = {process.pid for process in children}
    return found


def _living() -> set[_Process]:
    """Empty where there is no /proc, which leaves us with the process group alone."""
    found = set()
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()
            # A zombie whose other threads still run is alive.
            if fields[0] not in b"ZX" or int(fields[17]) > 1:
                found.add(_Process(int(path.name), int(fields[1]), int(fields[2]), int(fields[3]), int(fields[19])))
    return found
