"""The changed files' source, coloured by what the tests ran. Only the page shows it."""

from collections.abc import Iterator

from syncbot.model.coverage import ChangedFile, CoverageDiff, State
from syncbot.render.blocks import Block, Code, Paragraph, Part, SourceLines, Strong, Tone, count

_TONES: dict[State, Tone] = {State.HIT: "good", State.PARTIAL: "warn", State.MISS: "bad"}
_WHOLE_FILE = 120
"""A longer file is shown only around its changes."""
_CONTEXT = 8
_PAGE_LINES = 20_000
_LINE_LENGTH = 400
_KEY = Paragraph(
    (
        Strong("Hit", "good"),
        ", ",
        Strong("partial", "warn"),
        " or ",
        Strong("missed", "bad"),
        ". ",
        Code("+"),
        " marks a changed line.",
    )
)


def source_part(diff: CoverageDiff) -> Part | None:
    # A file that both the fork and upstream changed is shown for the fork's lines.
    own = {file.path for file in diff.own_files}
    changed = [*diff.own_files, *(file for file in diff.files if file.path not in own)]
    files = [file for file in changed if file.source is not None]
    blocks: list[Block] = [_KEY]
    room = _PAGE_LINES
    for shown, file in enumerate(files):
        if room <= 0:
            blocks.append(Paragraph(f"{count(len(files) - shown, 'more file')} left out, to keep this page small."))
            break
        lines = list(_listing(file))
        listing: list[Block] = [SourceLines(lines[:_PAGE_LINES])]
        if len(lines) > _PAGE_LINES:
            listing.append(Paragraph("The rest of this file is left out, to keep this page small."))
        room -= len(lines)
        totals = file.totals
        whose = "the fork's own" if file.path in own else "changed"
        summary = f": {totals.hits:,} of {totals.lines:,} {whose} lines hit" if totals.lines else ""
        blocks.append(Part((Code(file.path), summary), listing, folded=totals.hits == totals.lines, page_only=True))
    return Part("Changed source", blocks, importance=0, page_only=True) if files else None


def _listing(file: ChangedFile) -> Iterator[tuple[int | None, str, Tone]]:
    # Only LF ends a line for git and for coverage tools, so `splitlines` would count differently.
    texts = (file.source or "").removesuffix("\n").split("\n")
    written = set(file.written)
    near = {line for number in written for line in range(number - _CONTEXT, number + _CONTEXT + 1)}
    tones = {number: _TONES[mark.state] for number, mark in file.coverage}
    in_gap = False
    for number, text in enumerate(texts, 1):
        if len(texts) <= _WHOLE_FILE or number in near:
            clipped = text.removesuffix("\r") if len(text) <= _LINE_LENGTH else f"{text[:_LINE_LENGTH]}…"
            yield number, f"{'+' if number in written else ' '} {clipped}", tones.get(number, "plain")
            in_gap = False
        elif not in_gap:
            yield None, "", "dim"
            in_gap = True
