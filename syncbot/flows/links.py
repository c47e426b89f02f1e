"""Pointing a pull request's report at its files on the host."""

from dataclasses import replace

from syncbot.git.diff import changed_files
from syncbot.git.repository import Repository
from syncbot.hosts.host import Host
from syncbot.model.history import CommitId
from syncbot.model.report import Report


def linked(host: Host, repository: Repository, report: Report, tip: CommitId, measured: CommitId) -> Report:
    """The host has the pull request's tip, not our merge of it, so only files that are the same in both get links."""
    differing = frozenset(file.path for file in changed_files(repository, tip, measured))
    return replace(report, source_url=host.source_url(tip), unlinked=differing)
