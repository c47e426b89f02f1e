from typing import Any

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.errors import Exit
from syncbot.flows.syncing.resolve import Handover, resolve
from syncbot.process.secrets import redact
from syncbot.render.as_json import VERSION
from syncbot.render.text import inert


@click.command("resolve")
@click.argument("name", required=False)
@shared_options("repo", "config")
def command(name: str | None, options: Options) -> Exit:
    """Put the conflict that blocks a sync in this checkout, to fix and push.

    It switches to the branch syncbot/NAME, and refuses if that would overwrite any of your work.
    """
    with options.fork() as fork:
        handover = resolve(fork, name)
    if options.json:
        print_json({"version": VERSION, "conflict": handover and _as_json(handover)})
    elif handover:
        click.echo(inert(redact(_instructions(handover))))
    elif not options.quiet:
        click.echo("Nothing to resolve: no conflict blocks a sync.")
    return Exit.OK


def _as_json(handover: Handover) -> dict[str, Any]:
    where = {"commit": handover.blocker.commit, "paths": handover.blocker.paths, "patches": handover.blocker.patches}
    return {"name": handover.name, "branch": handover.branch, **where, "push": handover.push}


def _instructions(handover: Handover) -> str:
    return "\n".join(
        [
            handover.blocker.message,
            "",
            f"You are on {handover.branch}, in the middle of that merge. Fix these, and `git add` each:",
            *(f"  {path}" for path in handover.files),
            "",
            "Then:",
            "  git commit",
            f"  {handover.push}",
            "",
            "The next sync builds on your commit. To back out, run `git merge --abort`.",
        ]
    )
