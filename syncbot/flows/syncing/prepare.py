"""Preparing a sync: fetch, and let the strategy make a candidate. It runs no project code."""

import re

from syncbot.errors import BadInput
from syncbot.flows.change import Change
from syncbot.flows.session.policy import Policy
from syncbot.flows.session.project import Fork
from syncbot.flows.session.syncs import Sync
from syncbot.flows.syncing.position import last_position
from syncbot.git.repository import Repository
from syncbot.model.history import CommitId
from syncbot.model.report import Outcome, Report
from syncbot.sync.prepare import Prepared, Tips, prepare


def prepare_sync(fork: Fork, sync: Sync, to: str | None = None) -> Prepared:
    """Build the candidate, up to the upstream revision `to`."""
    target = sync.target
    # Upstream first: its server can send a stored pack whole, and the fork then adds only its own commits.
    releases = {f"release {commit}": commit for commit in target.releases}
    fork.mirror.fetch(sync.upstream, {target.upstream_ref: target.upstream_tip, **releases})
    seed = fork.listing.default_branch if target.seed else None
    fork.fetch_branches(target.branch, sync.proposal_branch, *filter(None, [seed]))
    position = last_position(fork.results, sync)
    tips = Tips(
        fork=fork.listing.branch(target.branch),
        pending=fork.listing.branch(sync.proposal_branch),
        last_seen=position.upstream_tip,
        proposed=position.proposed,
    )
    return prepare(fork.repository, target, tips, _resolve(fork.repository, sync, to) if to else None)


def refuse_overshoot(repository: Repository, sync: Sync, prepared: Prepared, to: str) -> None:
    """Fail if the candidate goes past `--to`, as it can when it builds on a person's commit on the sync branch."""
    taken = prepared.advance.taken
    if taken and not repository.is_ancestor(taken[-1].commit, _resolve(repository, sync, to)):
        last = taken[-1].commit[:8]
        raise BadInput(
            f"Cannot stop at {to}: {sync.proposal_branch} has a person's commit, and already holds upstream's {last}.",
            f"Give `--to {last}`, or save that commit elsewhere and delete the branch.",
        )


def change_of(policy: Policy, sync: Sync, prepared: Prepared) -> Change:
    assert prepared.candidate
    base, head = prepared.candidate.base, prepared.candidate.head
    # A fix commit would take the branch off upstream's own history, which such a strategy exists to follow.
    takes_fixes = policy.config.pre_commit.autofix and not sync.target.strategy.follows_upstream
    return Change(sync.name, base, base, head, head, prepared.upstream, takes_fixes, prepared.unpatched)


def draft_of(sync: Sync, prepared: Prepared) -> Report:
    """What is known before any check has run."""
    advance = prepared.advance
    outcome = Outcome.BEHIND if prepared.candidate or advance.remaining else Outcome.UP_TO_DATE
    return Report(
        sync.name,
        Outcome.BLOCKED if advance.blocker and not prepared.candidate else outcome,
        base_label=sync.target.branch,
        head_label=sync.proposal_branch,
        candidate=prepared.candidate,
        advance=advance,
        upstream=sync.upstream_name,
    )


def _resolve(repository: Repository, sync: Sync, revision: str) -> CommitId:
    """A revision in upstream's terms: an id, a branch or a tag, with any `~` and `^` after it."""
    name, steps = re.fullmatch(r"(?s)([^~^]*)(.*)", revision).groups()  # type: ignore[union-attr]
    refs = (f"{prefix}{name}" for prefix in ("", "refs/", "refs/tags/", "refs/heads/"))
    start = next(filter(None, map(sync.listing.commit, refs)), name)
    commit = repository.resolve(start + steps) if re.fullmatch("[0-9a-fA-F]{4,}", start) else None
    if commit is None:
        raise BadInput(f"--to {revision} is not in the history of upstream's {sync.target.upstream_ref}.")
    return commit
