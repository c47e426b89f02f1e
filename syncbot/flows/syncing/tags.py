"""Copying upstream's tags. One that the fork has is never moved."""

from collections.abc import Iterable

from syncbot.errors import Unavailable
from syncbot.flows.session.project import Fork
from syncbot.flows.session.syncs import Sync
from syncbot.git.remote import Update
from syncbot.model.names import some
from syncbot.model.report import Outcome, Report
from syncbot.sync.targets import differing_tags, new_tags

_AT_ONCE = 200


def copy_tags(fork: Fork, sync: Sync, report: Report) -> Report:
    if report.outcome in (Outcome.BLOCKED, Outcome.ERROR):
        return report
    if differing := differing_tags(sync.rule, sync.listing, fork.listing):
        report = report.noting(f"Upstream's tags differ from the fork's, which stay as they are: {_names(differing)}.")
    if not (tags := new_tags(sync.rule, sync.listing, fork.listing)):
        return report
    from syncbot.flows.syncing.large_files import copy_large_files

    updates = [Update(ref, None, target) for ref, target in tags.items()]
    try:
        fork.mirror.fetch(sync.upstream, tags)
        for start in range(0, len(updates), _AT_ONCE):
            batch = updates[start : start + _AT_ONCE]
            copy_large_files(fork, sync, [tags[update.ref] for update in batch])
            fork.push(batch)
    except Unavailable as error:
        return report.ending_in(error)
    return report.noting(f"Copied upstream's tags: {_names(tags)}.")


def _names(refs: Iterable[str]) -> str:
    return some((ref.removeprefix("refs/tags/") for ref in refs), most=10)
