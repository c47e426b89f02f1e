from datetime import UTC, datetime

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.errors import Exit
from syncbot.flows.autoupdate import autoupdate
from syncbot.process.secrets import redact
from syncbot.render.autoupdate import as_json, summary
from syncbot.render.terminal import terminal


@click.command("autoupdate")
@click.option("--force", is_flag=True, help="Look now, whatever the schedule says.")
@click.option("--dry-run", is_flag=True, help="Push and post nothing.")
@shared_options("repo", "config", "out")
def command(force: bool, dry_run: bool, options: Options) -> Exit:
    """Propose newer pre-commit hook versions in a pull request."""
    with options.fork(alone=None if dry_run else "autoupdate") as fork:
        update = fork.with_repair(lambda: autoupdate(fork, datetime.now(UTC).date(), force=force, dry_run=dry_run))
    if options.json:
        print_json(as_json(update))
    elif update.exit or not options.quiet:
        click.echo(redact(terminal(summary(update))))
    return update.exit
