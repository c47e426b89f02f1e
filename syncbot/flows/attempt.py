"""One sync from its remotes to a verdict. `sync`, `plan` and `publish` differ only in where the evidence comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from syncbot.flows.assess import assess
from syncbot.flows.change import Change
from syncbot.flows.prepare import change_of, draft_of, prepare_no_further, prepare_sync
from syncbot.flows.project import Fork
from syncbot.flows.publish import Attempt, declined
from syncbot.flows.syncs import Sync, last_position, update_position
from syncbot.flows.trials import Evidence
from syncbot.flows.trust import as_commanded, commands_on
from syncbot.judge.verdict import lost_patches
from syncbot.model.history import CommitSummary
from syncbot.model.jobs import Cause, Job, JobOutcome
from syncbot.model.report import Outcome, Report
from syncbot.model.sync import Blocker, Reason, Way
from syncbot.render.blocks import count
from syncbot.sync.prepare import Prepared

Examine = Callable[[Fork, Change, Sequence[Job] | None], Evidence | None]
"""The evidence on a change: all of it, or only these jobs'. None when it is left to a later stage or run."""


def attempt(
    fork: Fork, sync: Sync, to: str | None, examine: Examine, newest_comment: int | None = None
) -> Attempt | None:
    """None if the candidate has yet to be examined."""
    fork.context.progress.say(f"{sync.name}: comparing with {sync.upstream_name}")
    prepared = _prepare(fork, sync, to)
    pull = fork.host.latest_pull_request(sync.proposal_branch) if prepared.candidate else None
    if report := declined(sync, prepared, pull):
        return Attempt(replace(prepared, candidate=None), report, pull)
    checker = _Checker(fork, sync, examine)
    whole, command = checker.checked(prepared), 0
    if whole and whole.is_stored_failure and pull and pull.state == "open":
        commands = commands_on(fork, pull, newest_comment)
        if command := commands.newest:
            whole = _Checker(as_commanded(fork, commands), sync, examine).checked(prepared)
    if whole and sync.rule.on_failure == "bisect":
        whole = checker.bisected(whole)
    return replace(whole, pull=pull, command=command) if whole else None


def _prepare(fork: Fork, sync: Sync, to: str | None) -> Prepared:
    """A search that takes several runs keeps to its range, or a busy upstream would start it afresh each time."""
    prepared = prepare_no_further(fork, sync, to)
    searched = last_position(fork, sync).searching
    is_inside = any(step.commit == searched for step in prepared.advance.taken[:-1])
    return prepare_sync(fork, sync, searched) if is_inside else prepared


@dataclass(frozen=True)
class _Checker:
    fork: Fork
    sync: Sync
    examine: Examine

    def checked(self, prepared: Prepared) -> Attempt | None:
        fork, sync = self.fork, self.sync
        draft = draft_of(sync, prepared)
        if prepared.candidate is None:
            lost = tuple(lost_patches(draft.advance))
            outcome = Outcome.FAILED if lost and not draft.blocker else draft.outcome
            return Attempt(prepared, replace(draft, outcome=outcome, problems=lost))
        taken = count(len(prepared.advance.taken), "upstream commit")
        fork.context.progress.say(f"{sync.name}: checking {prepared.candidate.head[:8]}, which takes {taken}")
        evidence = self.examine(fork, change_of(fork, sync, prepared), None)
        return Attempt(prepared, assess(fork, draft, evidence)) if evidence else None

    def bisected(self, whole: Attempt) -> Attempt:
        """Take the green part, and name the commit after it."""
        fork, sync, advance = self.fork, self.sync, whole.prepared.advance
        jobs, suspect = _broken_by_upstream(whole.report), last_position(fork, sync).culprit
        if not (jobs and advance.taken):
            return whole
        # The last search's culprit is most likely still the one, which two looks confirm.
        hints = [n for index, step in enumerate(advance.taken) if step.commit == suspect for n in (index + 1, index)]
        green, red = 0, len(advance.taken)
        unmergeable: set[int] = set()
        while left := [number for number in range(green + 1, red) if number not in unmergeable]:
            middle = next((hint for hint in hints if hint in left), left[(len(left) - 1) // 2])
            step = advance.taken[middle - 1]
            fork.context.progress.say(f"{sync.name}: bisecting, now at {step.commit[:8]}")
            probe = prepare_sync(fork, sync, step.commit)
            if probe.advance.reached != step.commit:
                unmergeable.add(middle)
                continue
            verdict = self._is_red(probe, step, jobs)
            if verdict is None:
                return _unfinished(whole, f"the culprit is one of {red - green} commits")
            if isinstance(verdict, str):
                return _given_up(whole, verdict)
            green, red = (green, middle) if verdict else (middle, red)
        if red - green > 1:
            first, last = advance.taken[green].commit[:8], advance.taken[red - 1].commit[:8]
            return _given_up(whole, f"the culprit is from {first} to {last}, and those only merge together")

        culprit = advance.taken[green]
        update_position(fork, sync, culprit=culprit.commit)
        blocker = _blocker(sync, culprit, whole.report, jobs)
        if green == 0:
            # Nothing is taken, so the patches stay as they are before the culprit.
            before = fork.repository.resolve(f"{culprit.commit}^")
            patches = prepare_sync(fork, sync, before).advance.patches if before else ()
            remaining = advance.remaining + len(advance.taken)
            stuck = replace(advance, taken=(), remaining=remaining, blocker=blocker, patches=patches)
            nothing = replace(whole.prepared, candidate=None, advance=stuck)
            return Attempt(nothing, replace(draft_of(sync, nothing), jobs=whole.report.jobs))
        part = prepare_sync(fork, sync, advance.taken[green - 1].commit)
        taken = self.checked(replace(part, advance=replace(part.advance, blocker=blocker)))
        return taken or _unfinished(whole, f"the culprit is {culprit.commit[:8]}, and what comes before it is next")

    def _is_red(self, probe: Prepared, step: CommitSummary, jobs: Sequence[Job]) -> bool | str | None:
        """Whether the jobs are red there; or why that cannot be known; or None if it is not known yet."""
        fork, sync, short = self.fork, self.sync, step.commit[:8]
        if probe.candidate is None:
            # The steps so far change only what is kept or excluded.
            return False
        # With no base or upstream to compare with, only the candidate's side runs.
        head = probe.candidate.head
        evidence = self.examine(fork, Change(f"{sync.name} at {short}", None, None, head, head), jobs)
        if evidence and any(trial.runs["head"].outcome is JobOutcome.UNAVAILABLE for trial in evidence.trials):
            return "a job could not be run"
        return any(trial.is_red for trial in evidence.trials) if evidence else None


def _broken_by_upstream(report: Report) -> list[Job]:
    """A job that was red before the sync is red at every step, and so cannot guide a search."""
    return [
        entry.job
        for entry in report.jobs
        if entry.result.outcome not in (JobOutcome.PASSED, JobOutcome.UNAVAILABLE)
        and all(failure.cause is not Cause.ALREADY_FAILING for failure in entry.result.failures)
    ]


def _given_up(whole: Attempt, reason: str) -> Attempt:
    return replace(whole, report=whole.report.noting(f"Bisecting was given up, because {reason}."))


def _unfinished(whole: Attempt, state: str) -> Attempt:
    return replace(whole, report=whole.report.noting(f"Bisecting, one step a run: {state}."), is_searching=True)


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
