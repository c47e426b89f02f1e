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
from syncbot.review.contents import Contents
from syncbot.review.hidden_unicode import hidden_unicode
from syncbot.review.notable import notable_files
from syncbot.review.notebooks import notebook_changes

MAX_HIDDEN = 500


def in_files(
    repository: Repository, settings: FindingSettings, base: CommitId, head: CommitId
) -> tuple[list[Finding], list[NotebookDiff]]:
    files = changed_files(repository, base, head)
    contents = Contents(repository, files)
    findings: list[Finding] = []
    if settings.hidden_unicode != "off":
        findings += islice(hidden_unicode(repository, files, contents), MAX_HIDDEN + 1)
        findings[MAX_HIDDEN:] = [Finding("hidden-unicode", "There are more.") for _ in findings[MAX_HIDDEN:]]
    in_notebooks, notebooks = notebook_changes(files if settings.notebook != "off" else (), contents)
    return [*findings, *notable_files(files, contents), *in_notebooks], notebooks


def graded(findings: Iterable[Finding], settings: FindingSettings) -> tuple[Finding, ...]:
    """Without those that are off, and the blocking ones first."""
    levels = ((finding, settings.level(finding.kind)) for finding in findings)
    kept = (replace(finding, blocking=level == "block") for finding, level in levels if level != "off")
    return tuple(sorted(kept, key=lambda finding: not finding.blocking))
