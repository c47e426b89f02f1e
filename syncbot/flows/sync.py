"""`syncbot sync` and `syncbot status`.

The imports inside functions keep an idle run, the most common kind by far, from loading what it does not use.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from syncbot.flows.project import Fork
from syncbot.flows.syncs import Sync, find_syncs, known_to_be_idle, note_idle, unstarted
from syncbot.flows.tags import copy_tags
from syncbot.judge.verdict import lost_patches
from syncbot.model.report import Outcome, Report

if TYPE_CHECKING:
    from syncbot.flows.publish import Attempt


def status(fork: Fork, names: Sequence[str]) -> list[Report]:
    return [guarded(fork, sync, partial(_look, fork)) for sync in find_syncs(fork, names)]


def sync(fork: Fork, names: Sequence[str], to: str | None = None) -> list[Report]:
    syncs = find_syncs(fork, names)
    reports = [guarded(fork, sync, lambda sync: copy_tags(fork, sync, _sync(fork, sync, to))) for sync in syncs]
    settle(fork, syncs, reports)
    return reports


def rehearse(fork: Fork, names: Sequence[str], to: str | None = None) -> list[Report]:
    """A dry run: all that comes before publishing."""
    return [guarded(fork, sync, lambda sync: _rehearse(fork, sync, to)) for sync in find_syncs(fork, names)]


def guarded(fork: Fork, sync: Sync | Report, step: Callable[[Sync], Report]) -> Report:
    if isinstance(sync, Report):
        return sync
    return fork.reporting(unstarted(sync.name), partial(step, sync))


def settle(fork: Fork, syncs: Sequence[Sync | Report], reports: Sequence[Report]) -> None:
    """Store what lets the next run see at a glance that there is nothing to do."""
    for sync, report in zip(syncs, reports, strict=True):
        if report.outcome in (Outcome.LANDED, Outcome.UP_TO_DATE) and not report.exit:
            guarded(fork, sync, partial(_settle, fork, report))
    fork.save_results()


def idle_report(fork: Fork, sync: Sync, to: str | None = None) -> Report | None:
    if to or (advance := known_to_be_idle(fork, sync)) is None:
        return None
    return Report(sync.name, Outcome.UP_TO_DATE, advance=advance, upstream=sync.upstream_name)


def _look(fork: Fork, sync: Sync) -> Report:
    if idle := idle_report(fork, sync):
        return idle
    from syncbot.flows.prepare import draft_of, prepare_sync

    fork.context.progress.say(f"{sync.name}: comparing with {sync.upstream_name}")
    report = draft_of(sync, prepare_sync(fork, sync))
    verb = "Take them" if report.advance and report.advance.taken else "Do so"
    next_step = f"{verb} with `syncbot sync {sync.name}`." if report.candidate else ""
    return replace(report, problems=tuple(lost_patches(report.advance)), next_step=next_step)


def _rehearse(fork: Fork, sync: Sync, to: str | None) -> Report:
    report = idle_report(fork, sync, to) or _attempt(fork, sync, to).report
    if report.outcome is not Outcome.PASSED:
        return report
    return replace(report, outcome=Outcome.BEHIND, next_step="The checks pass. This dry run pushed nothing.")


def _sync(fork: Fork, sync: Sync, to: str | None) -> Report:
    if idle := idle_report(fork, sync, to):
        return idle
    from syncbot.flows.publish import publish_sync

    report = publish_sync(fork, sync, _attempt(fork, sync, to))
    if report.jobs:
        # Tests take long, and the next sync should start from where the fork is now.
        fork.refresh()
    return report


def _attempt(fork: Fork, sync: Sync, to: str | None) -> "Attempt":
    from syncbot.flows.attempt import attempt
    from syncbot.flows.check import check

    done = attempt(fork, sync, to, check)
    assert done, "checks that run here are never put off"
    return done


def _settle(fork: Fork, report: Report, sync: Sync) -> Report:
    if (advance := known_to_be_idle(fork, sync)) is None:
        from syncbot.flows.prepare import prepare_sync

        prepared = prepare_sync(fork, sync)
        advance = prepared.advance
        if prepared.candidate or advance.blocker or any(lost_patches(advance)):
            return report
    note_idle(fork, sync, advance)
    return report
