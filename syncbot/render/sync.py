"""The parts of a report that only a sync has."""

from collections import Counter

from syncbot.model.sync import Advance, Fate, Patch
from syncbot.render.blocks import Bullets, Code, Line, Part, Strong, Table, Tone, count
from syncbot.render.verdict import prose

# In the order in which a maintainer wants to see them.
_TONES: dict[Fate, Tone] = {
    Fate.LOST: "bad",
    Fate.CONFLICTING: "warn",
    Fate.MOVED: "plain",
    Fate.UPSTREAMED: "plain",
    Fate.SUPERSEDED: "dim",
    Fate.INTACT: "dim",
}
_PATCHES_UNFOLDED = 20


def patch_parts(advance: Advance) -> list[Part]:
    if not advance.patches:
        return []
    tally = Counter(patch.fate for patch in advance.patches)
    title = f"The fork's patches: {', '.join(f'{tally[fate]:,} {fate}' for fate in _TONES if tally[fate])}"
    patches = sorted(advance.patches, key=lambda patch: list(_TONES).index(patch.fate))
    columns = 4 if any(patch.detail for patch in patches) else 3
    table = Table(("Fate", "Commit", "Subject", "Detail")[:columns], [_row(patch)[:columns] for patch in patches])
    return [Part(title, [table], importance=70, folded=len(patches) > _PATCHES_UNFOLDED)]


def _row(patch: Patch) -> list[Line]:
    fate = Strong("lost, acknowledged", "dim") if patch.acknowledged else Strong(patch.fate, _TONES[patch.fate])
    return [fate, Code(patch.commit[:8]), patch.subject, prose(patch.detail)]


def commit_parts(advance: Advance, upstream: str) -> list[Part]:
    if not advance.taken:
        return []
    # In a code span, a subject cannot mention, link or close anything.
    items = [(Code(commit.commit[:8]), " ", Code(commit.subject)) for commit in reversed(advance.taken)]
    return [Part(f"{count(len(items), 'commit')} from {upstream}", [Bullets(items)], importance=5, folded=True)]
