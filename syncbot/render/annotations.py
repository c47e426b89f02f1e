"""Reports as GitHub Actions' workflow commands."""

from collections.abc import Iterator, Sequence

from syncbot.model.findings import Finding
from syncbot.model.report import Report
from syncbot.render.text import clipped, visible

# Actions shows no more than this many of each level for one step.
_SHOWN = 10


def annotations(reports: Sequence[Report]) -> list[str]:
    findings = [finding for report in reports for finding in _findings(report)]
    errors = [_command("error", finding) for finding in findings if finding.blocking]
    return errors[:_SHOWN] + [_command("warning", finding) for finding in findings if not finding.blocking][:_SHOWN]


def error_annotation(message: str) -> str:
    """For an error that ended the run before there was a report."""
    return _command("error", Finding("syncbot", message))


def _findings(report: Report) -> Iterator[Finding]:
    if report.blocker:
        yield Finding(report.name, report.blocker.message, blocking=True)
    for problem in report.problems:
        yield Finding(report.name, f"{problem.message} {problem.advice}".strip(), blocking=True)
    yield from report.findings
    if report.coverage:
        from syncbot.render.coverage import annotations as missed_lines

        yield from (finding for finding in missed_lines(report.coverage) if finding.path not in report.unlinked)


def _command(level: str, finding: Finding) -> str:
    given = {"file": finding.path, "line": finding.line, "endLine": finding.end_line, "title": finding.kind}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in given.items() if value
    )
    return f"::{level} {properties}::{_escaped(clipped(finding.message, 4000))}"


def _escaped(text: str) -> str:
    return visible(text).replace("%", "%25").replace("\n", "%0A")
