"""One sync from its remotes to a verdict: prepare, check, and bisect if the config asks."""

from dataclasses import replace

from syncbot.flows.assess import assess
from syncbot.flows.check import check, check_jobs
from syncbot.flows.prepare import change_of, draft_of, prepare_sync
from syncbot.flows.project import Fork
from syncbot.flows.publish import Attempt, declined
from syncbot.flows.syncs import Sync
from syncbot.model.history import CommitSummary
from syncbot.model.jobs import Cause, Job, JobOutcome
from syncbot.model.report import Report
from syncbot.model.sync import Blocker, Reason, Way
from syncbot.render.blocks import count
from syncbot.sync.prepare import Prepared


def attempt(fork: Fork, sync: Sync, to: str | None) -> Attempt:
    fork.context.progress.say(f"{sync.name}: comparing with {sync.upstream_name}")
    prepared = prepare_sync(fork, sync, to)
    if report := declined(fork, sync, prepared):
        return Attempt(replace(prepared, candidate=None), report)
    whole = _checked(fork, sync, prepared)
    jobs = _broken_by_upstream(whole.report) if sync.rule.on_failure == "bisect" else []
    return _bisected(fork, sync, whole, jobs) if jobs and prepared.advance.taken else whole


def _checked(fork: Fork, sync: Sync, prepared: Prepared) -> Attempt:
    draft = draft_of(sync, prepared)
    if prepared.candidate is None:
        return Attempt(prepared, draft)
    taken = count(len(prepared.advance.taken), "upstream commit")
    fork.context.progress.say(f"{sync.name}: checking {prepared.candidate.head[:8]}, which takes {taken}")
    return Attempt(prepared, assess(fork, draft, check(fork, change_of(fork, sync, prepared))))


def _broken_by_upstream(report: Report) -> list[Job]:
    """A job that was red before the sync is red at every step, and so cannot guide a search."""
    return [
        entry.job
        for entry in report.jobs
        if entry.result.outcome not in (JobOutcome.PASSED, JobOutcome.UNAVAILABLE)
        and all(failure.cause is not Cause.ALREADY_FAILING for failure in entry.result.failures)
    ]


def _bisected(fork: Fork, sync: Sync, whole: Attempt, jobs: list[Job]) -> Attempt:
    """Take the green part, and name the commit after it."""
    advance = whole.prepared.advance
    green, red = 0, len(advance.taken)
    while red - green > 1:
        middle = (green + red) // 2
        step = advance.taken[middle - 1]
        fork.context.progress.say(f"{sync.name}: bisecting, now at {step.commit[:8]}")
        probe = prepare_sync(fork, sync, step.commit)
        if probe.candidate is None or probe.advance.reached != step.commit:
            return _given_up(whole, f"{step.commit[:8]} cannot be merged by itself")
        # With no base or upstream to compare with, only the candidate's side runs.
        bare = replace(change_of(fork, sync, probe), base=None, upstream=None)
        trials = check_jobs(fork, replace(bare, name=f"{sync.name} at {step.commit[:8]}"), jobs)
        if any(trial.runs["head"].outcome is JobOutcome.UNAVAILABLE for trial in trials):
            return _given_up(whole, "a job could not be run")
        green, red = (green, middle) if any(trial.is_red for trial in trials) else (middle, red)

    blocker = _blocker(sync, advance.taken[green], whole.report, jobs)
    if green == 0:
        stuck = replace(advance, taken=(), remaining=advance.remaining + len(advance.taken), blocker=blocker)
        nothing = replace(whole.prepared, candidate=None, advance=stuck)
        return Attempt(nothing, replace(draft_of(sync, nothing), jobs=whole.report.jobs))
    part = prepare_sync(fork, sync, advance.taken[green - 1].commit)
    return _checked(fork, sync, replace(part, advance=replace(part.advance, blocker=blocker)))


def _given_up(whole: Attempt, reason: str) -> Attempt:
    return replace(whole, report=whole.report.noting(f"Bisecting was given up, because {reason}."))


def _blocker(sync: Sync, culprit: CommitSummary, report: Report, jobs: list[Job]) -> Blocker:
    tests = [failure.test for entry in report.jobs if entry.job in jobs for failure in entry.result.failures]
    message = f'Upstream {culprit.commit[:8]} "{culprit.subject}" breaks {", ".join(job.name for job in jobs)}.'
    if tests:
        message += f" At upstream's tip this fails: {', '.join(list(dict.fromkeys(tests))[:5])}."
    ways = (
        Way("Fix it", f"push a fix to {sync.target.branch}, or wait for upstream's"),
        Way("See it fail", f"syncbot sync {sync.name} --dry-run --to {culprit.commit[:8]}"),
    )
    return Blocker(Reason.TESTS, message, culprit.commit, ways_out=ways)
