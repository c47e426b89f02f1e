"""The Action's last step. It turns inputs into arguments, so that no shell reads them."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import click

from syncbot.cli.actions import set_outputs
from syncbot.cli.main import main, syncbot
from syncbot.errors import Exit

_OPTIONS = ("pr", "head", "repo", "config")


def arguments(environ: Mapping[str, str], out: str) -> list[str]:
    name = environ.get("INPUT_COMMAND", "").strip()
    command = syncbot.get_command(click.Context(syncbot), name)
    given = {option: environ.get(f"INPUT_{option.upper()}", "") for option in _OPTIONS}
    if command and any(parameter.name == "out" for parameter in command.params):
        given["out"] = out
    job = environ.get("INPUT_JOB")
    options = [f"--{option}={value}" for option, value in given.items() if value]
    return [name, *options, *shlex.split(environ.get("INPUT_ARGS", "")), *(["--", job] if job else [])]


def _step() -> int:
    out = os.environ.get("INPUT_OUT") or f"{os.environ['RUNNER_TEMP']}/syncbot"
    set_outputs(os.environ, {"out": str(Path(out).absolute())})
    try:
        sys.argv[1:] = arguments(os.environ, out)
    except ValueError as error:
        click.echo(f"::error::The input 'args' cannot be split: {error}.")
        return Exit.BAD_INPUT
    try:
        main()
    except SystemExit as ending:
        return int(ending.code or 0)


if __name__ == "__main__":
    code = _step()
    set_outputs(os.environ, {"exit-code": str(int(code))})
    sys.exit(code)
