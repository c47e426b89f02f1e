"""Changed notebooks, with their cells paired up."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from syncbot.errors import BadInput
from syncbot.formats.notebook import read_notebook
from syncbot.model.findings import Finding
from syncbot.model.history import FileChange
from syncbot.model.notebooks import Cell, CellChange, NotebookDiff
from syncbot.review.contents import Contents

MAX_BYTES = 20 << 20
MAX_BYTES_IN_ALL = 100 << 20
_LIKENESS = 0.4
_LOOK_AHEAD = 20


def notebook_changes(files: Sequence[FileChange], contents: Contents) -> tuple[list[Finding], list[NotebookDiff]]:
    findings, diffs, budget = [], [], MAX_BYTES_IN_ALL
    for file in files:
        sides = [entry if entry and entry.is_regular else None for entry in (file.old, file.new)]
        if not file.path.lower().endswith(".ipynb") or not any(sides):
            continue
        sizes = [contents.size(entry) for entry in sides if entry]
        try:
            if max(sizes) > MAX_BYTES:
                raise BadInput(f"it is larger than {MAX_BYTES >> 20} MiB")
            if (budget := budget - sum(sizes)) < 0:
                raise BadInput(f"the changed notebooks are larger than {MAX_BYTES_IN_ALL >> 20} MiB together")
            old, new = (read_notebook(contents.read(entry)) if entry else [] for entry in sides)
        except BadInput as error:
            findings.append(Finding("notebook", f"Not compared, since {error.message}.", file.path))
            continue
        if cells := tuple(compare_cells(old, new)):
            findings.append(Finding("notebook", _summary(cells), file.path))
            diffs.append(NotebookDiff(file.path, cells))
    return findings, diffs


def compare_cells(old: Sequence[Cell], new: Sequence[Cell]) -> Iterator[CellChange]:
    old_keys, new_keys = ([(cell.kind, cell.source) for cell in cells] for cells in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = range(old_start, old_end), range(new_start, new_end)
        pairs = zip(olds, news, strict=True) if tag == "equal" else _paired(old, olds, new, news)
        for before, after in pairs:
            if before is None and after is not None:
                yield CellChange(after + 1, None, new[after])
            elif after is None and before is not None:
                yield CellChange(before + 1, old[before], None)
            elif before is not None and after is not None and old[before] != new[after]:
                yield CellChange(after + 1, old[before], new[after])


def _paired(old: Sequence[Cell], olds: range, new: Sequence[Cell], news: range) -> list[tuple[int | None, int | None]]:
    """Within a stretch where every cell differs, an old cell goes with the new one that is most like it."""
    if len(olds) == len(news) == 1 and old[olds[0]].kind == new[news[0]].kind:
        return [(olds[0], news[0])]
    pairs: list[tuple[int | None, int | None]] = []
    for before in olds:
        best = max(news[:_LOOK_AHEAD], key=lambda after: _likeness(old[before], new[after]), default=None)
        if best is None or _likeness(old[before], new[best]) < _LIKENESS:
            pairs.append((before, None))
        else:
            pairs += [*((None, added) for added in range(news.start, best)), (before, best)]
            news = range(best + 1, news.stop)
    return [*pairs, *((None, added) for added in news)]


def _likeness(one: Cell, other: Cell) -> float:
    words, other_words = set(one.source.split()), set(other.source.split())
    return 2 * len(words & other_words) / (len(words) + len(other_words) or 1) if one.kind == other.kind else 0


def _summary(cells: Sequence[CellChange]) -> str:
    added, removed = sum(cell.old is None for cell in cells), sum(cell.new is None for cell in cells)
    counts = {"changed": len(cells) - added - removed, "added": added, "removed": removed}
    return f"Cells: {', '.join(f'{number} {word}' for word, number in counts.items() if number)}."
