"""What stops a sync, in words, with the ways out."""

import shlex
from collections.abc import Sequence

from syncbot.model.history import CommitId
from syncbot.model.names import some
from syncbot.model.sync import Blocker, Reason, Way
from syncbot.sync import trailers
from syncbot.sync.workbench import Workbench

_MOST_PATCHES_NAMED = 2


def conflict(bench: Workbench, commit: CommitId, paths: tuple[str, ...], patches: tuple[CommitId, ...]) -> Blocker:
    message = f"Upstream {bench.describe(commit)} conflicts with {_yours(bench, patches)} in {some(paths)}."
    ways = (_resolve(bench), Way("Or keep yours", f"add {some(paths)} to `keep`"))
    return Blocker(Reason.CONFLICT, message, commit, paths, patches, ways)


def sync_branch_conflict(bench: Workbench, person: CommitId, paths: tuple[str, ...]) -> Blocker:
    proposal = f"syncbot/{bench.target.name}"
    message = (
        f"{proposal}, which holds {bench.describe(person)}, conflicts with {bench.target.branch} in {some(paths)}."
    )
    ways = (_resolve(bench), Way("Or give those commits up", f"delete the branch {proposal}"))
    return Blocker(Reason.CONFLICT, message, None, paths, (), ways)


def kept_path(bench: Workbench, commit: CommitId, paths: tuple[str, ...]) -> Blocker:
    message = f"Upstream {bench.describe(commit)} changes {some(paths)}, and a fast-forward cannot leave that out."
    return Blocker(Reason.CONFLICT, message, commit, paths, (), (Way("Keep yours", "set `strategy: merge`"),))


def diverged(bench: Workbench, commit: CommitId, patches: tuple[CommitId, ...]) -> Blocker:
    message = f"{bench.target.branch} cannot be fast-forwarded: upstream lacks {_yours(bench, patches)}."
    ways = (Way("Keep your commits", "set `strategy: merge`"), _reset())
    return Blocker(Reason.DIVERGED, message, commit, (), patches, ways)


def rewritten(bench: Workbench, withdrawn: CommitId, has_sync_branch: bool, is_only_proposed: bool) -> Blocker:
    target = bench.target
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


def unrelated(bench: Workbench) -> Blocker:
    message = f"{bench.target.branch} shares no history with upstream's {_short(bench.target.upstream_ref)}."
    ways = (
        Way("If that is the wrong project", "correct `upstream` and `ref`"),
        Way("If the fork began as a copy", "set `start` to the upstream commit that was copied"),
        Way("To import it into a folder", "set `strategy: replay` and a new folder as `into`"),
    )
    return Blocker(Reason.UNRELATED, message, ways_out=ways)


def _yours(bench: Workbench, patches: Sequence[CommitId]) -> str:
    named, more = patches[:_MOST_PATCHES_NAMED], len(patches) - _MOST_PATCHES_NAMED
    if not named:
        return "the fork's own changes"
    return f"your {', '.join(map(bench.describe, named))}" + (f" and {more} more" if more > 0 else "")


def _resolve(bench: Workbench) -> Way:
    return Way("Fix it", f"syncbot resolve {shlex.quote(bench.target.name)}")


def _reset() -> Way:
    return Way("Or drop the fork's commits", "set `strategy: reset`, which saves them under a backup ref")


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]
