import textwrap
from dataclasses import replace

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.errors import Exit
from syncbot.onboarding.diagnosis import Diagnosis
from syncbot.onboarding.doctor import examine
from syncbot.onboarding.doctor_jobs import try_jobs
from syncbot.process.secrets import redact
from syncbot.render.as_json import VERSION
from syncbot.render.text import inert

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_STATE_WIDTH, _TOPIC_WIDTH = 9, 16


@click.command("doctor")
@click.option("--try", "tries", is_flag=True, help="Also run this checkout's jobs once, and say what to change.")
@shared_options("repo", "config", "job")
def command(tries: bool, options: Options) -> Exit:
    """Find what would break a run, and say how to fix it.

    It checks git, the config, the remotes, the token, the repository's settings and the GPUs, and changes nothing.
    """
    if options.job and not tries:
        raise click.UsageError("--job goes with --try.")
    with options.context() as context:
        found = list(examine(replace(context, job_patterns=())))
        if tries:
            found += try_jobs(context)
    if options.json:
        keys = ("topic", "state", "message", "advice")
        print_json({"version": VERSION, "diagnoses": [{key: getattr(each, key) for key in keys} for each in found]})
    else:
        for diagnosis in found:
            if diagnosis.state != "ok" or not options.quiet:
                click.echo(_row(diagnosis))
    return max(diagnosis.exit for diagnosis in found)


def _row(diagnosis: Diagnosis) -> str:
    text = inert(redact(f"{diagnosis.message}\n{diagnosis.advice}".strip()))
    state = click.style(diagnosis.state.ljust(_STATE_WIDTH), fg=_COLOURS[diagnosis.state])
    return (
        state
        + diagnosis.topic.ljust(_TOPIC_WIDTH)
        + textwrap.indent(text, " " * (_STATE_WIDTH + _TOPIC_WIDTH)).lstrip()
    )
