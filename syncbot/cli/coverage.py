import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from syncbot.cli.options import Options, print_json, shared_options
from syncbot.cli.output import show
from syncbot.errors import BadInput, Exit
from syncbot.flows.coverage.run import Reports, Request, open_coverage
from syncbot.model.names import DEFAULT_JOB
from syncbot.render.as_json import VERSION
from syncbot.render.coverage import as_json
from syncbot.render.coverage.trend import badge_svg, trend_json, trend_part, trend_svg
from syncbot.render.terminal import terminal

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command("coverage")
@click.argument("reports", nargs=-1, metavar="[JOB=]REPORT...")
@click.option("--base", metavar="REV", help="Compare with REV. With --pr, default: the pull request's base.")
@click.option("--head", metavar="REV", default="HEAD", help="The commit that the reports measured. Default: HEAD.")
@click.option(
    "--base-report",
    multiple=True,
    metavar="[JOB=]FILE",
    help="Measured at --base. Default: the nearest stored baseline.",
)
@click.option(
    "--upstream", metavar="REV", help="Also report the lines that differ from REV, and judge the patch by them."
)
@click.option(
    "--pr", type=click.IntRange(min=1), metavar="N", help="Post the comment and statuses on this pull request."
)
@click.option("--store", is_flag=True, help="Store the reports as the baseline of --head.")
@click.option("--badge", type=_FILE, metavar="FILE", help="Write an SVG badge of the newest stored baseline.")
@click.option("--trend", type=_FILE, metavar="FILE", help="Write an SVG chart of the stored baselines.")
@shared_options("repo", "config", "out")
def command(
    reports: tuple[str, ...],
    base: str | None,
    head: str,
    base_report: tuple[str, ...],
    upstream: str | None,
    pr: int | None,
    store: bool,
    badge: Path | None,
    trend: Path | None,
    options: Options,
) -> Exit:
    """Report the coverage diff from reports that were made elsewhere."""
    request = Request(_by_job(reports), _by_job(base_report), head, base, upstream, pr, store)
    _check_usage(request, draws=bool(badge or trend))
    with options.context() as context, open_coverage(context, request) as run:
        report = run.report() if reports else None
        history = run.trend() if badge or trend else None
    diff = report.coverage if report else None
    document: dict[str, Any] = {"version": VERSION, "coverage": as_json(diff) if diff else None}
    if history:
        document["trend"] = trend_json(history)
        _write(badge, badge_svg(history))
        _write(trend, trend_svg(history))
    if report:
        context.folder.make()
        return show(options, context, [report], document)
    if options.json:
        print_json(document)
    elif history and not options.quiet:
        click.echo(terminal([trend_part(history)]))
    return Exit.OK


def _by_job(arguments: Sequence[str]) -> Reports:
    jobs: dict[str, list[Path]] = {}
    for argument in dict.fromkeys(arguments):
        named = re.fullmatch(r"([^=/]{1,100})=(.+)", argument)
        job, path = named.groups() if named and not Path(argument).exists() else (DEFAULT_JOB, argument)
        jobs.setdefault(job, []).append(Path(path))
    return jobs


def _check_usage(request: Request, draws: bool) -> None:
    compares = request.base is not None or request.pull is not None
    if not request.reports and (compares or request.store or not draws):
        raise click.UsageError("Give at least one coverage report.")
    if request.reports and not compares and not request.store:
        raise click.UsageError("Give --base REV or --pr N to compare, or --store to keep a baseline.")
    if (request.base_reports or request.upstream) and not compares:
        raise click.UsageError("--base-report and --upstream go with --base or --pr.")
    if request.base_reports and request.base_reports.keys().isdisjoint(request.reports):
        raise click.UsageError(
            "No job has a report on both sides. Give each --base-report the JOB= of its head report."
        )
    if request.store and request.pull:
        raise click.UsageError("A baseline is stored from the target branch, so --store does not go with --pr.")


def _write(path: Path | None, picture: str) -> None:
    if path is None:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(picture, encoding="utf-8")
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
