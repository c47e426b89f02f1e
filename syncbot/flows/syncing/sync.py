"""`syncbot status`, and `syncbot sync`, which runs every stage in this process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from syncbot.config.pull import PULL_PATH
from syncbot.config.schema import CONFIG_PATH
from syncbot.flows.session.project import Fork
from syncbot.flows.session.syncs import Sync
from syncbot.flows.syncing.each import for_each_sync, publish_each_sync, sync_status
from syncbot.flows.syncing.idle_cache import cache_answer
from syncbot.flows.syncing.position import idle_report
from syncbot.model.report import Outcome, Report
from syncbot.render.as_json import syncs_json

if TYPE_CHECKING:
    from syncbot.flows.syncing.attempt import Attempt


def status(fork: Fork, names: Sequence[str]) -> list[Report]:
    def step(sync: Sync) -> Report:
        if idle := idle_report(fork, sync):
            return idle
        fork.context.progress.say(f"{sync.name}: comparing with {sync.upstream_name}")
        report = sync_status(fork, sync)
        if not report.candidate:
            return report
        verb = "Take them" if report.advance and report.advance.taken else "Do so"
        return replace(report, next_step=f"{verb} with `syncbot sync {sync.name}`.")

    return for_each_sync(fork, names, step)


def sync(fork: Fork, names: Sequence[str], to: str | None = None) -> list[Report]:
    listings = [(fork.host.remote, fork.listing)]

    def step(sync: Sync) -> Report:
        if idle := idle_report(fork, sync, to):
            listings.append((sync.upstream, sync.listing))
            return idle
        from syncbot.flows.syncing.publish import publish_sync

        return publish_sync(fork, sync, _check_here(fork, sync, to))

    reports = publish_each_sync(fork, names, step)
    was_idle = reports and len(listings) == 1 + len(reports) and not any(report.exit for report in reports)
    # A warning has to be given again, and a pull.yml may extend a file in another repository.
    if was_idle and not fork.policy.warnings and PULL_PATH not in fork.policy.files:
        config = fork.policy.files[CONFIG_PATH] if fork.context.config else None
        cache_answer(fork.context, names, config, listings, syncs_json(reports))
    return reports


def dry_run_sync(fork: Fork, names: Sequence[str], to: str | None = None) -> list[Report]:
    """Prepare and check each sync, and publish nothing."""

    def step(sync: Sync) -> Report:
        report = idle_report(fork, sync, to) or _check_here(fork, sync, to).report
        if report.outcome is not Outcome.PASSED:
            return report
        return replace(report, outcome=Outcome.BEHIND, next_step="The checks pass. This dry run pushed nothing.")

    return for_each_sync(fork, names, step)


def _check_here(fork: Fork, sync: Sync, to: str | None) -> "Attempt":
    from syncbot.flows.check.live import Runner
    from syncbot.flows.syncing.check import check_sync

    return check_sync(fork, sync, Runner(), to)
