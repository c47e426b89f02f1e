"""Moving a branch to a tested commit, from the base that it was built on, or not at all."""

from collections.abc import Mapping

from syncbot.errors import NeedsPerson, SyncbotError
from syncbot.flows.session.project import Fork
from syncbot.git.remote import Moved, Refused, Update
from syncbot.hosts.pulls import MergeMethod
from syncbot.model.history import Candidate, CommitId
from syncbot.model.pulls import PullRequest


def land(
    fork: Fork,
    branch: str,
    candidate: Candidate,
    pull: PullRequest | None,
    backups: Mapping[str, CommitId] | None = None,
    method: MergeMethod = "merge",
) -> bool:
    """Push, or merge `pull` through the host if the branch is protected. False while its required checks wait."""
    base, head = candidate.base, candidate.head
    backups = backups or {}
    # A matching lease still allows a non-fast-forward, so ancestry is checked apart.
    if base and not fork.repository.is_ancestor(base, head) and base not in backups.values():
        raise SyncbotError(f"Landing {head} would drop commits of {branch}, so it was not done.")
    updates = [Update(ref, fork.listing.refs.get(ref), commit) for ref, commit in backups.items()]
    try:
        fork.push([*updates, Update(f"refs/heads/{branch}", base, head)])
    except Moved:
        raise _overtaken(branch) from None
    except Refused:
        if pull is None:
            raise
        # A squash must keep the trailers, which are all that says how much of upstream it holds.
        log = ("log", "--reverse", "--first-parent", "--format=%B", f"{base}..{head}")
        message = fork.repository.text(*log) if method == "squash" else None
        return merge_on_host(fork, branch, candidate, pull, method, message)
    fork.results.mark_baseline(fork.repository.tree_of(head), head)
    return True


def merge_on_host(
    fork: Fork,
    branch: str,
    candidate: Candidate,
    pull: PullRequest,
    method: MergeMethod,
    message: str | None,
) -> bool:
    # The host pins the head but not the base, so look at that just before, and at the tree just after.
    fork.refresh()
    if fork.listing.branch(branch) != candidate.base:
        raise _overtaken(branch)
    merged = fork.host.pulls.merge(pull, method, message)
    if merged is None:
        return False
    fork.refresh()
    fork.fetch_branches(branch)
    if fork.repository.tree_of(merged) != fork.repository.tree_of(candidate.head):
        raise NeedsPerson(
            f"{branch} moved at the moment of merging, so {merged[:8]} is not the tree that was tested.",
            f"Test it with `syncbot check --base {merged[:8]}~1 --head {merged[:8]}`.",
        )
    fork.results.mark_baseline(fork.repository.tree_of(merged), merged)
    return True


def _overtaken(branch: str) -> Moved:
    return Moved(f"Someone pushed to {branch} during the checks, so nothing landed.", "Run again to build on that.")
