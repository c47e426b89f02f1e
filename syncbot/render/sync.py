"""The parts of a report that only a sync has."""

from collections import Counter
from collections.abc import Sequence

from syncbot.model.names import some
from syncbot.model.sync import Advance, Decision, Fate, Patch
from syncbot.render.blocks import Bullets, Code, Line, Part, Span, Strong, Table, Tone, count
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
_DECISIONS = {
    "moved": "The fork's change followed its code here",
    "stepwise": "One merge conflicts, and merging step by step does not",
}


def decision_parts(advance: Advance) -> list[Part]:
    if not advance.decisions:
        return []
    table = Table(("Decision", "File", "Upstream", "Why"), list(map(_decision_row, advance.decisions)))
    return [Part(f"{count(len(advance.decisions), 'decision')} that git merge would not make", [table], importance=85)]


def _decision_row(decision: Decision) -> list[Line]:
    why: list[Span] = [_DECISIONS[decision.kind]]
    if decision.sources:
        why += [", from ", Code(some(decision.sources))]
    return [decision.kind, Code(decision.path), Code(decision.commit[:8]), tuple(why)]


def patch_parts(advance: Advance) -> list[Part]:
    """With many patches, those that need a person come first, and the others are folded."""
    if not advance.patches:
        return []
    patches = sorted(advance.patches, key=lambda patch: list(_TONES).index(patch.fate))
    if len(patches) <= _PATCHES_UNFOLDED:
        return [_patch_part("The fork's patches", patches, importance=70)]
    urgent = [patch for patch in patches if _needs_a_person(patch)]
    others = [patch for patch in patches if not _needs_a_person(patch)]
    parts = [_patch_part("Patches that need a person", urgent, importance=80)] if urgent else []
    if others:
        title = "The fork's other patches" if urgent else "The fork's patches"
        parts.append(_patch_part(title, others, importance=40, folded=True))
    return parts


def _needs_a_person(patch: Patch) -> bool:
    return patch.fails_the_run or patch.fate is Fate.CONFLICTING


def _patch_part(title: str, patches: Sequence[Patch], importance: int, folded: bool = False) -> Part:
    tally = Counter(map(_label, patches))
    summary = ", ".join(f"{number:,} {label}" for label, number in tally.items())
    columns = 4 if any(patch.detail for patch in patches) else 3
    table = Table(("Fate", "Commit", "Subject", "Detail")[:columns], [_row(patch)[:columns] for patch in patches])
    return Part(f"{title}: {summary}", [table], importance=importance, folded=folded)


def _label(patch: Patch) -> str:
    return "lost earlier" if patch.historic else patch.fate


def _row(patch: Patch) -> list[Line]:
    fate = Strong(_label(patch), "dim" if patch.acknowledged else _TONES[patch.fate])
    if patch.acknowledged and not patch.historic:
        fate = Strong("lost, acknowledged", "dim")
    return [fate, Code(patch.commit[:8]), patch.subject, prose(patch.detail)]


def commit_parts(advance: Advance, upstream: str) -> list[Part]:
    if not advance.taken:
        return []
    # In a code span, a subject cannot mention, link or close anything.
    items = [(Code(commit.commit[:8]), " ", Code(commit.subject)) for commit in reversed(advance.taken)]
    return [Part(f"{count(len(items), 'commit')} from {upstream}", [Bullets(items)], importance=5, folded=True)]
