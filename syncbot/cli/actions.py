"""GitHub Actions' step summary, outputs and annotations."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from syncbot.model.report import Report
from syncbot.process.secrets import redact
from syncbot.render.annotations import annotations
from syncbot.render.markdown import markdown
from syncbot.render.report import whole

# The limit is 1 MiB, and a character can take three bytes for each unit counted.
_SUMMARY_LIMIT = 340_000


def tell_actions(environ: Mapping[str, str], reports: Sequence[Report], document: Mapping[str, Any]) -> None:
    blocks = [block for report in reports for block in whole(report)]
    _append(environ, "GITHUB_STEP_SUMMARY", markdown(blocks, _SUMMARY_LIMIT))
    # The runner reads commands from stderr too, which leaves stdout to --json.
    for command in annotations(reports):
        click.echo(redact(command), err=True)
    worst = max(reports, key=lambda report: report.exit, default=None)
    outputs = {
        "outcome": worst.outcome if worst else "",
        "pull-request": next((report.pull_request for report in reports if report.pull_request), ""),
        "json": json.dumps(document),
    }
    set_outputs(environ, outputs)


def set_outputs(environ: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """Each value is put on one line, so that none can end early and pass for another output."""
    _append(
        environ, "GITHUB_OUTPUT", "".join(f"{key}={' '.join(text.splitlines())}\n" for key, text in outputs.items())
    )


def _append(environ: Mapping[str, str], variable: str, text: str) -> None:
    if path := environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(redact(text))
