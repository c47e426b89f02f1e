import click

from syncbot.cli.options import Options, shared_options
from syncbot.cli.output import show
from syncbot.errors import Exit
from syncbot.flows.check.live import Runner
from syncbot.flows.pulls.land import land_pulls
from syncbot.render.as_json import checks_json


@click.command("land")
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="Land only this pull request.")
@shared_options("repo", "config", "out", "retest")
def command(pr: int | None, options: Options) -> Exit:
    """Test and land the pull requests that are labelled and approved."""
    with options.fork(alone="land") as fork:
        reports = land_pulls(fork, pr, Runner())
        if not reports:
            fork.context.progress.say(f"No open pull request has the label '{fork.policy.config.land.label}'.")
    return show(options, fork.context, reports, checks_json(reports))
