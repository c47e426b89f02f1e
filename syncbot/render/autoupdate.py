"""What `syncbot autoupdate` says, in its pull request and on the terminal."""

from dataclasses import asdict
from typing import Any

from syncbot.model.autoupdate import Autoupdate
from syncbot.render.as_json import VERSION
from syncbot.render.blocks import Block, Bullets, Code, Paragraph, Table

_SUMMARIES = {
    "up-to-date": "Every hook is at its newest version.",
    "not-due": "An update was already proposed in this period of `autoupdate_schedule`. Pass --force to look again.",
    "declined": "The pull request for these versions was closed. A new one opens when there are newer ones.",
    "behind": "Newer hook versions are out.",
    "proposed": "Newer hook versions are proposed in {where}",
    "error": "No update was proposed.",
}


def details(update: Autoupdate) -> list[Block]:
    rows = [(Code(bump.repo), Code(bump.old), Code(bump.new)) for bump in update.bumps]
    table: list[Block] = [Table(("Hooks from", "Now", "Newest"), rows)] if rows else []
    return [*table, Bullets([Code(error) for error in update.errors])] if update.errors else table


def summary(update: Autoupdate) -> list[Block]:
    return [Paragraph(_SUMMARIES[update.outcome].format(where=update.pull_request or update.branch)), *details(update)]


def as_json(update: Autoupdate) -> dict[str, Any]:
    return {"version": VERSION, "autoupdate": asdict(update)}
