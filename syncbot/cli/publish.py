import os

import click

from syncbot.cli.options import Options, shared_options
from syncbot.cli.output import show
from syncbot.errors import Exit
from syncbot.flows.stages.publish import publish_plan
from syncbot.render.as_json import checks_json, syncs_json


@click.command("publish")
@click.option("--head", metavar="SHA", help="Accept only results for a pull request at this commit.")
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="Accept only results for this pull request.")
@shared_options("repo", "config", "out")
def command(head: str | None, pr: int | None, options: Options) -> Exit:
    """Last stage: report on a run folder, and land if the config says so.

    It is the only stage that needs write access, and runs no project code.
    """
    if options.out is None:
        raise click.UsageError("Give --out the folder that `syncbot plan` and `syncbot run-job` wrote.")
    if not head and (head is not None or os.environ.get("GITHUB_EVENT_NAME") == "workflow_run"):
        raise click.UsageError("Another workflow's run folder could claim anything. Give --head its head_sha.")
    with options.fork() as fork:
        reports = publish_plan(fork, head, pr)
    syncs = syncs_json([report for report in reports if report.advance])
    return show(options, fork.context, reports, syncs | checks_json([each for each in reports if not each.advance]))
