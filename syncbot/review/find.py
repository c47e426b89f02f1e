"""Every finding in a change, at the level that the config gives its kind."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from syncbot.config.findings import FindingSettings
from syncbot.git.diff import changed_files
from syncbot.git.repository import Repository
from syncbot.model.findings import Finding
from syncbot.model.history import CommitId
from syncbot.model.notebooks import NotebookDiff
from syncbot.review.conflict_markers import conflict_markers
from syncbot.review.contents import Contents
from syncbot.review.hidden_unicode import hidden_unicode
from syncbot.review.notable import notable_files
from syncbot.review.notebooks import notebook_changes

MAX_OF_A_KIND = 500


def in_files(
    repository: Repository, settings: FindingSettings, base: CommitId, head: CommitId, upstream: CommitId | None
) -> tuple[list[Finding], list[NotebookDiff]]:
    files = changed_files(repository, base, head)
    contents = Contents(repository, files)
    findings: list[Finding] = []
    if settings.hidden_unicode != "off":
        findings += _first(hidden_unicode(repository, files, contents))
    if settings.conflict_marker != "off":
        findings += _first(_own(repository, list(conflict_markers(repository, files, contents)), upstream, head))
    in_notebooks, notebooks = notebook_changes(files if settings.notebook != "off" else (), contents)
    return [*findings, *notable_files(files, contents), *in_notebooks], notebooks


def _own(repository: Repository, markers: list[Finding], upstream: CommitId | None, head: CommitId) -> list[Finding]:
    """Leave out conflict markers that upstream ships, as in a test's data."""
    if not (markers and upstream):
        return markers
    paths = {marker.path for marker in markers}
    files = [file for file in changed_files(repository, upstream, head) if file.new and file.new.path in paths]
    own = set(conflict_markers(repository, files, Contents(repository, files)))
    return [marker for marker in markers if marker in own]


def _first(findings: Iterable[Finding]) -> list[Finding]:
    first = list(islice(findings, MAX_OF_A_KIND + 1))
    return first[:MAX_OF_A_KIND] + [Finding(more.kind, "There are more.") for more in first[MAX_OF_A_KIND:]]


def graded(findings: Iterable[Finding], settings: FindingSettings) -> tuple[Finding, ...]:
    """Drop the findings that are off, and put the blocking ones first."""
    levels = ((finding, settings.level(finding.kind)) for finding in findings)
    kept = (replace(finding, blocking=level == "block") for finding, level in levels if level != "off")
    return tuple(sorted(kept, key=lambda finding: not finding.blocking))
