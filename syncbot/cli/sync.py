import os

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.errors import Exit
from syncbot.flows.syncing.idle_cache import cached_answer


@click.command("sync")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Run the checks, but push and post nothing.")
@click.option("--to", metavar="REV", help="Go no further than this upstream commit.")
@shared_options("repo", "config", "out", "job", "retest")
def command(names: tuple[str, ...], dry_run: bool, to: str | None, options: Options) -> Exit:
    """Mirror upstream, check the result, and propose or land it."""
    needs_report = options.out or os.environ.get("GITHUB_ACTIONS") == "true" or not (options.quiet or options.json)
    if not (needs_report or to):
        with options.context() as context:
            answer = cached_answer(context, names)
        if answer:
            if options.json:
                print_json(answer)
            return Exit.OK
    from syncbot.cli.output import show
    from syncbot.flows.syncing.sync import dry_run_sync, sync
    from syncbot.render.as_json import syncs_json

    with options.fork(alone=None if dry_run else "sync") as fork:
        reports = (dry_run_sync if dry_run else sync)(fork, names, to)
    return show(options, fork.context, reports, syncs_json(reports))
