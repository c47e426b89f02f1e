"""The parts of a fork's history for which nobody has to answer to syncbot."""

from collections.abc import Iterator

from syncbot.model.history import CommitId
from syncbot.sync import trailers
from syncbot.sync.context import SyncContext
from syncbot.sync.position.history import History
from syncbot.sync.upstream import list_commits


def before_syncbot(context: SyncContext, history: History, adopted: CommitId | None) -> set[CommitId]:
    """The fork's commits that were on the target branch before syncbot first ran there.

    `adopted` is the branch's tip at that run, if the results ref remembers it. Otherwise this may be the first run,
    unless a commit of syncbot's shows that it is not.
    """
    tip = adopted if adopted and context.objects.find(adopted) else context.fork
    if not tip:
        return set()
    commits = set(list_commits(context.objects, [tip], context.upstream.tips))
    for commit in history.with_sync_branch:
        if any(claim.sync for claim in trailers.claims(commit.message)):
            return commits & history.ancestors(commit.parent)
    return commits


def from_upstreams_other_refs(context: SyncContext, history: History, looks_further: bool) -> dict[CommitId, str]:
    """Commits that came with one of upstream's release branches or tags, each with the name of that ref.

    Without `looks_further`, only refs whose very tip the fork holds are considered.
    """
    own_line = set(_first_parents(context, history))
    found: dict[CommitId, str] = {}
    for ref, tip in context.target.other_refs.items():
        if history.owns(tip):
            commits = history.ancestors(tip)
        elif looks_further and tip not in context.upstream and context.objects.find(tip):
            commits = set(filter(history.owns, list_commits(context.objects, [tip], context.upstream.tips)))
        else:
            continue
        # A branch that holds the fork's own line is one on which upstream is trying the fork's patches.
        if ref.startswith("refs/tags/") or own_line.isdisjoint(commits):
            found = dict.fromkeys(commits, ref.split("/", 2)[2]) | found
    return found


def _first_parents(context: SyncContext, history: History) -> Iterator[CommitId]:
    commit = context.fork
    while commit and history.owns(commit):
        yield commit
        commit = context.objects.commit(commit).parent
