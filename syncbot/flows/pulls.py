"""PREPARE and PUBLISH for a contributor's pull request. It runs no project code."""

from dataclasses import replace

from syncbot.config.hooks import HOOKS_PATH, read_ci
from syncbot.errors import BadInput, Exit, Unavailable
from syncbot.flows.announce import announce, withdraw_stale
from syncbot.flows.assess import assess
from syncbot.flows.change import Change, proposed_change
from syncbot.flows.line import checked_mark, is_long_lived
from syncbot.flows.links import linked
from syncbot.flows.project import Fork
from syncbot.flows.trials import Evidence
from syncbot.flows.trust import Pull, Trust
from syncbot.git.remote import Moved, Update, push
from syncbot.git.repository import BOT_EMAIL
from syncbot.hosts.locate import open_remote
from syncbot.judge.coverage.rules import STATUS_CONTEXT
from syncbot.model.history import CommitId
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Outcome, Problem, Report
from syncbot.model.sync import Blocker


def open_pull(fork: Fork, number: int) -> PullRequest:
    request = fork.host.pull_request(number)
    if request.state != "open":
        raise BadInput(f"Pull request {number} is {request.state}.", "Only open ones are checked.")
    return request


def prepare_pull(fork: Fork, pull: Pull, earlier_base: CommitId | None = None) -> Change | Blocker:
    """`earlier_base` is used if the target branch has ever been there, since a result for it is still true."""
    request = pull.request
    base = fork.listing.branch(request.base_branch)
    if base is None:
        raise Unavailable(f"The base branch of {pull.name}, {request.base_branch}, is gone.", "Run again.")
    fork.fetch_branches(request.base_branch)
    fork.mirror.fetch(fork.host.remote, {f"refs/pull/{request.number}/head": request.head})
    earlier = fork.repository.resolve(earlier_base) if earlier_base else None
    if earlier and fork.repository.is_ancestor(earlier, base):
        base = earlier
    return proposed_change(fork.repository, pull.name, base, request.head, _takes_fixes(fork, pull, base))


def _takes_fixes(fork: Fork, pull: Pull, base: CommitId) -> bool:
    request = pull.request
    if request.head_remote is None or not (request.same_repository or request.maintainer_can_modify):
        return False
    if request.same_repository and is_long_lived(fork, request.head_branch):
        # A pull request from main to a release branch must not put an unreviewed commit on main.
        return False
    if pull.commands.autofix:
        return True
    # Fixing our own fix could go on for ever, one run at a time.
    is_ours = fork.repository.text("log", "-1", "--format=%ce", request.head) == BOT_EMAIL
    try:
        is_wanted = read_ci(fork.repository.read(base, HOOKS_PATH)).autofix_prs
    except BadInput:
        is_wanted = False
    return fork.policy.config.pre_commit.autofix and is_wanted and not is_ours


def awaiting_approval(pull: Pull) -> Report:
    problem = Problem(
        Exit.NEEDS_PERSON,
        f"{pull.name} comes from outside, so its code was not run.",
        f"A maintainer must first approve it in a review, or comment `/syncbot approve {pull.request.head}`.",
    )
    return replace(pull.draft, outcome=Outcome.BLOCKED, problems=(problem,))


def publish_evidence(fork: Fork, pull: Pull, evidence: Evidence) -> Report:
    """Push the hooks' fixes, then the verdict."""
    change = evidence.change
    report = linked(fork.host, fork.repository, assess(fork, pull.draft, evidence), change.tip, change.head)
    if evidence.took_fixes:
        try:
            _push_fixes(fork, pull.request, evidence.change.tip)
        except Moved as error:
            return report.ending_in(error)
        except Unavailable as error:
            unfixed = assess(fork, pull.draft, replace(evidence, took_fixes=False))
            note = f"The jobs ran with the hooks' fixes, which could not be pushed. {error.message}"
            return publish_verdict(fork, pull, unfixed.noting(note))
        # The host may take a moment to notice the push, so either head will do.
        return publish_verdict(fork, pull, report, evidence.change.tip)
    return publish_verdict(fork, pull, _with_coverage_from_elsewhere(fork, pull.request, report))


def publish_verdict(fork: Fork, pull: Pull, report: Report, fixed: CommitId | None = None) -> Report:
    request = pull.request
    head = fixed or request.head
    try:
        now = fork.host.pull_request(request.number)
        if now.head not in (head, request.head):
            withdraw_stale(fork, now)
            raise Moved(f"{pull.name} got a new commit during the checks, so this was not posted.", "Run again.")
        announce(fork, report, head, now)
    except Unavailable as error:
        report = report.ending_in(error)
    if pull.trust is not Trust.MEMBER:
        # An outsider's code could have written any result, the base's included.
        fork.results.discard()
    if report.exit is not Exit.UNAVAILABLE and not fork.skips_jobs:
        waiting = report.outcome is Outcome.BLOCKED and not report.blocker
        fork.results.note_pull(request.number, checked=checked_mark(replace(request, head=head), waiting))
    if pull.commands.newest:
        fork.results.note_pull(request.number, command=pull.commands.newest, refused="")
    fork.save_results()
    return report


def _with_coverage_from_elsewhere(fork: Fork, request: PullRequest, report: Report) -> Report:
    """Where no job measures it, the rules' verdict is the one that `syncbot coverage --pr` gave this head."""
    if (
        report.coverage
        or report.problems
        or fork.skips_jobs
        or not (fork.policy.coverage and fork.policy.coverage.rules)
    ):
        return report
    problems = tuple(
        Problem(Exit.FAILED, f"{status.context} failed. {status.description}")
        for status in fork.host.statuses(request.head)
        if status.context.startswith(f"{STATUS_CONTEXT}/") and status.state == "failure"
    )
    return replace(report, outcome=Outcome.FAILED, problems=problems) if problems else report


def _push_fixes(fork: Fork, request: PullRequest, fixed: CommitId) -> None:
    assert request.head_remote
    if (state := fork.host.pull_request(request.number).state) != "open":
        raise Unavailable(f"The pull request was {state} during the checks.")
    update = Update(f"refs/heads/{request.head_branch}", request.head, fixed)
    if request.same_repository:
        fork.push([update])
    else:
        push(fork.repository, open_remote(request.head_remote, fork.context.environ, fork.context.cwd), [update])
