"""What stops a sync, in words, with the ways out."""

import shlex
from collections.abc import Sequence

from syncbot.model.history import CommitId
from syncbot.model.names import some
from syncbot.model.sync import Blocker, Reason, Way
from syncbot.sync import trailers
from syncbot.sync.context import SyncContext

_MOST_PATCHES_NAMED = 2


def conflict(context: SyncContext, commit: CommitId, paths: tuple[str, ...], patches: tuple[CommitId, ...]) -> Blocker:
    message = f"Upstream {context.describe(commit)} conflicts with {_yours(context, patches)} in {some(paths)}."
    ways = (_resolve(context), Way("Or keep yours", f"add {some(paths)} to `keep`"))
    return Blocker(Reason.CONFLICT, message, commit, paths, patches, ways)


def sync_branch_conflict(context: SyncContext, person: CommitId, paths: tuple[str, ...]) -> Blocker:
    proposal = f"syncbot/{context.target.name}"
    message = (
        f"{proposal}, which holds {context.describe(person)}, conflicts with {context.target.branch} in {some(paths)}."
    )
    ways = (_resolve(context), Way("Or give those commits up", f"delete the branch {proposal}"))
    return Blocker(Reason.CONFLICT, message, None, paths, (), ways)


def kept_path(context: SyncContext, commit: CommitId, paths: tuple[str, ...]) -> Blocker:
    message = f"Upstream {context.describe(commit)} changes {some(paths)}, and a fast-forward cannot leave that out."
    return Blocker(Reason.CONFLICT, message, commit, paths, (), (Way("Keep yours", "set `strategy: merge`"),))


def diverged(context: SyncContext, commit: CommitId, patches: tuple[CommitId, ...]) -> Blocker:
    message = f"{context.target.branch} cannot be fast-forwarded: upstream lacks {_yours(context, patches)}."
    ways = (Way("Keep your commits", "set `strategy: merge`"), _reset())
    return Blocker(Reason.DIVERGED, message, commit, (), patches, ways)


def rewritten(context: SyncContext, withdrawn: CommitId, has_sync_branch: bool, is_only_proposed: bool) -> Blocker:
    target = context.target
    holder = f"syncbot/{target.name}" if is_only_proposed else target.branch
    message = (
        f"Upstream's {_short(target.upstream_ref)} was rewritten or rewound: it is at {target.upstream_tip[:8]} and no"
        f" longer holds {withdrawn[:8]}. Syncing on would leave the withdrawn changes in {target.branch}."
    )
    trailer = f"{trailers.ORIGIN}: {target.upstream_tip}"
    ways = (
        Way("If it was a mistake", "have upstream restore its history, and run again"),
        Way(
            "Or follow it",
            f"bring {holder} in line by hand, then: "
            f'git commit --allow-empty -m "Follow upstream\'s new history" --trailer "{trailer}"',
        ),
        *[Way("Or, if only the sync branch has it", f"delete the branch syncbot/{target.name}")] * has_sync_branch,
        _reset(),
    )
    return Blocker(Reason.REWRITTEN, message, ways_out=ways)


def unrelated(context: SyncContext) -> Blocker:
    message = f"{context.target.branch} shares no history with upstream's {_short(context.target.upstream_ref)}."
    ways = (
        Way("If that is the wrong project", "correct `upstream` and `ref`"),
        Way("If the fork began as a copy", "set `start` to the upstream commit that was copied"),
        Way("To import it into a folder", "set `strategy: replay` and a new folder as `into`"),
    )
    return Blocker(Reason.UNRELATED, message, ways_out=ways)


def _yours(context: SyncContext, patches: Sequence[CommitId]) -> str:
    named, more = patches[:_MOST_PATCHES_NAMED], len(patches) - _MOST_PATCHES_NAMED
    if not named:
        return "the fork's own changes"
    return f"your {', '.join(map(context.describe, named))}" + (f" and {more} more" if more > 0 else "")


def _resolve(context: SyncContext) -> Way:
    return Way("Fix it", f"syncbot resolve {shlex.quote(context.target.name)}")


def _reset() -> Way:
    return Way("Or drop the fork's commits", "set `strategy: reset`, which saves them under a backup ref")


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]
