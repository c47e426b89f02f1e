"""The live table of hooks and jobs. It clears itself at the end, when the report takes its place."""

import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from syncbot.process.secrets import redact
from syncbot.render.text import one_line, visible

_STYLES = {
    "waiting": "dim",
    "running": "cyan",
    "passed": "green",
    "fixed": "green",
    "skipped": "dim",
    "noted": "yellow",
    "unavailable": "yellow",
}


@dataclass(frozen=True)
class _TableRow:
    state: str
    detail: str
    started: float | None
    ended: float | None


class LiveTable:
    def __init__(self) -> None:
        self._rows: dict[str, _TableRow] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, get_renderable=self._table, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        self._console.print(Text(visible(redact(text)), "dim"), soft_wrap=True)

    def warn(self, text: str) -> None:
        self._console.print(Text.assemble(("warning: ", "yellow"), visible(redact(text))), soft_wrap=True)

    def update(self, row: str, state: str, detail: str = "") -> None:
        now, before = time.monotonic(), self._rows.get(row)
        started = before.started if before and not before.ended else None
        if state == "running":
            started = started or now
        self._rows[row] = _TableRow(state, detail, started, None if state in ("waiting", "running") else now)

    def _table(self) -> Table:
        rows = list(self._rows.items())
        room = max(self._console.height - 2, 1)
        if len(rows) > room:
            rows.sort(key=lambda item: (item[1].state != "running", item[1].state in ("passed", "waiting")))
        columns = [Column(no_wrap=True), Column(no_wrap=True), Column(no_wrap=True), Column(justify="right")]
        table = Table.grid(*columns, Column(no_wrap=True, ratio=1), padding=(0, 1), expand=True)
        for name, row in rows[:room]:
            table.add_row(
                self._spinner if row.state == "running" else " ",
                Text(one_line(name)),
                Text(row.state, _STYLES.get(row.state, "red")),
                Text(f"{(row.ended or time.monotonic()) - row.started:.0f}s" if row.started else "", "dim"),
                Text(one_line(redact(row.detail)), "dim"),
            )
        return table
