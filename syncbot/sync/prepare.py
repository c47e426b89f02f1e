"""From the tips of upstream and the fork to a candidate. It writes only objects, and always the same ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from syncbot.errors import BadInput
from syncbot.git.conflict import Unresolved
from syncbot.git.repository import Repository
from syncbot.model.history import Candidate, CommitId
from syncbot.model.sync import Advance, Proposed, Reason
from syncbot.sync import blockers, guards, resolution
from syncbot.sync.patches.fates import merged_upstream
from syncbot.sync.pending import footing
from syncbot.sync.position.history import History
from syncbot.sync.situation import Built, Situation
from syncbot.sync.strategies import STRATEGIES, create
from syncbot.sync.targets import Target
from syncbot.sync.view import View
from syncbot.sync.workbench import Workbench


@dataclass(frozen=True)
class Tips:
    fork: CommitId | None
    """Of the target branch."""
    pending: CommitId | None
    """Of `syncbot/<name>`."""
    last_seen: CommitId | None
    """Upstream's tip at the last run. The repository may lack it."""
    proposed: tuple[Proposed, ...] = ()


@dataclass(frozen=True)
class Prepared:
    """With no candidate and no blocker, the fork is up to date."""

    candidate: Candidate | None
    advance: Advance
    backups: Mapping[str, CommitId] = field(default_factory=dict)
    """Refs to create in the same push that lands the candidate."""
    unresolved: Unresolved | None = None
    """The blocker, if it is a conflict that a person can resolve."""
    upstream: CommitId | None = None
    unpatched: CommitId | None = None
    """What the candidate is compared with. Both are the commit reached, unless a replay moves or edits its files."""


def prepare(repository: Repository, target: Target, tips: Tips, to: CommitId | None = None) -> Prepared:
    """The repository must hold the whole history of the fork, the pending branch and upstream's tip."""
    aside = [*target.releases, *filter(None, [tips.last_seen])]
    with Workbench.open(repository, target, tips.fork, aside) as bench:
        if to and not bench.upstream.is_current(to):
            raise BadInput(f"{to[:12]} is not in the history of upstream's {target.upstream_ref}.")
        stand = footing(bench, tips.fork, tips.pending)
        history = History(bench, stand.commit, tips.pending, tips.last_seen, tips.proposed)
        goal = to or target.upstream_tip
        situation = Situation(bench, history, tips.fork, stand.commit, stand.person, goal, tips.pending)
        if blocker := guards.obstacle(situation, tips.last_seen):
            return _conclude(situation, Built(tips.fork, blocker=blocker))
        if stand.conflict and stand.person and tips.fork:
            blocker = blockers.sync_branch_conflict(bench, stand.person, stand.conflict.paths)
            unresolved = resolution.with_fork(bench, stand.person, tips.fork, stand.conflict)
            return replace(_conclude(situation, Built(tips.fork, blocker=blocker)), unresolved=unresolved)
        is_new = not stand.commit and target.rule.strategy != "replay"
        return _conclude(situation, (create.build if is_new else STRATEGIES[target.rule.strategy])(situation))


def _conclude(situation: Situation, built: Built) -> Prepared:
    bench, history, route = situation.bench, situation.history, built.route
    upstream, blocker, unresolved = bench.upstream, built.blocker, None
    candidate = Candidate(situation.fork, built.head) if built.head and built.head != situation.fork else None
    before = history.position_of(situation.fork)
    after = history.position if built.head == situation.onto else before
    if route.stops:
        after = upstream.advance(history.position, route.stops[-1].commit)
    if blocker and blocker.reason in (Reason.UNRELATED, Reason.REWRITTEN):
        # How far behind the fork is has no meaning until a person says where it stands.
        patches = situation.fates(route).patches() if blocker.reason is Reason.REWRITTEN else ()
        return Prepared(None, Advance(blocker=blocker, patches=patches))

    fates = situation.fates(route)
    hit = fates.hit_by(route.conflict.merged) if route.conflict else ()
    if route.conflict and built.head:
        blocker = blockers.conflict(bench, route.conflict.commit, route.conflict.merged.paths, hit)
        unresolved = resolution.with_upstream(situation, built.head, route.conflict)
    patches = (*merged_upstream(bench, history, after.commit), *(built.patches or fates.patches(hit)))
    taken = upstream.steps(before, after.commit) if candidate and after.commit else []
    if candidate:
        bench.objects.save(candidate.head)
    advance = Advance(
        reached=after.commit if after.commit and after.commit in upstream else None,
        taken=tuple(bench.objects.commit(commit).summary for commit in taken),
        remaining=len(upstream.steps(after)),
        blocker=blocker,
        patches=patches,
        notes=(*built.notes, *(_notes(situation) if candidate else ())),
    )
    prepared = Prepared(candidate, advance, built.backups, unresolved)
    if not (candidate and advance.reached):
        return prepared
    unpatched = _unpatched(bench, advance.reached)
    # Under `into`, the fork's jobs would find nothing of plain upstream where they look for it.
    return replace(prepared, upstream=unpatched if bench.view.into else advance.reached, unpatched=unpatched)


def _unpatched(bench: Workbench, commit: CommitId) -> CommitId:
    """After `into` and `replace`. Excluded files stay, since a failure for want of one is not upstream's."""
    view = View(bench.trees, bench.target.rule.model_copy(update={"exclude": ()}))
    tree = view.imported(bench.tree(commit))
    if tree != bench.tree(commit):
        commit = bench.objects.write_commit(tree, [commit], "Lay upstream out as the fork has it\n")
        bench.objects.save(commit)
    return commit


def _notes(situation: Situation) -> Iterator[str]:
    bench = situation.bench
    if situation.person:
        yield f"This builds on {bench.describe(situation.person)}, which was pushed to syncbot/{bench.target.name}."
    for found in situation.history.newly_found[-1:]:
        yield f"By its content, {bench.describe(found.last)} is a sync up to upstream's {found.upstream[:8]}."
