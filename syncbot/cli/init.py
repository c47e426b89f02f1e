from dataclasses import asdict

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.onboarding.init import init
from syncbot.render.as_json import VERSION
from syncbot.render.text import inert


@click.command("init")
@click.option("--upstream", metavar="URL", help="Default: the remote named upstream, else the fork's parent.")
@click.option(
    "--action",
    metavar="OWNER/REPO@REF",
    help="Where the workflows get syncbot. Default: where this copy was installed from.",
)
@click.option("--land", is_flag=True, help="Also write a workflow that lands labelled and approved pull requests.")
@click.option("--schema", is_flag=True, help="Also write the config's JSON Schema, and point editors at it.")
@shared_options("repo")
def command(upstream: str | None, action: str | None, land: bool, schema: bool, options: Options) -> None:
    """Write a config and workflows into this checkout.

    It overwrites nothing.
    """
    with options.context() as context:
        started = init(context, upstream, action, lands=land, schema=schema)
    if options.json:
        print_json({"version": VERSION, **asdict(started)})
    elif not options.quiet:
        lines = [
            *(f"Wrote {path}" for path in started.written),
            *(f"Left {path} alone: it exists." for path in started.left_alone),
            "\nNext:",
            *(f"  {number}. {step}" for number, step in enumerate(started.next_steps, 1)),
        ]
        click.echo(inert("\n".join(lines)))
