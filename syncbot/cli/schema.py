import json

import click

from syncbot.config.json_schema import json_schema


@click.command("schema")
def command() -> None:
    """Print the config's JSON Schema, for editors."""
    click.echo(json.dumps(json_schema(), indent=2))
