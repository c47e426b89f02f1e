"""Progress on stderr: a live table on a terminal, plain lines elsewhere."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from syncbot.model.progress import Progress
from syncbot.process.secrets import redact
from syncbot.render.text import inert


@contextmanager
def progress_for(quiet: bool) -> Iterator[Progress]:
    if quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Lines(quiet)
        return
    from syncbot.cli.live import LiveTable

    with LiveTable() as table:
        yield table


class Lines:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._states: dict[str, str] = {}
        self._lock = threading.Lock()

    def say(self, text: str) -> None:
        if not self._quiet:
            self._print(text)

    def warn(self, text: str) -> None:
        self._print(f"warning: {text}")

    def update(self, row: str, state: str, detail: str = "") -> None:
        if self._states.get(row, "waiting") != state:
            self._states[row] = state
            self.say(f"  {row}: {state}" + (f" ({detail})" if detail and state != "running" else ""))

    def _print(self, text: str) -> None:
        with self._lock:
            click.echo(inert(redact(text)), err=True)
