"""Every line in which the fork differs from upstream, with the patch that owns it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from syncbot.model.history import CommitId
from syncbot.sync.lines import Bag, is_blank


@dataclass(eq=False, slots=True)
class Mark:
    patch: CommitId
    path: str
    line: bytes
    sign: int
    """1 for a line that the fork has and upstream lacks, -1 for the reverse."""
    essential: bool
    """A blank line is not, nor the old form of a line that the patch rewrote. A patch lives on without those."""
    moved_from: str | None = None
    """Where it was before upstream moved it."""


class Marks:
    def __init__(self) -> None:
        self._at: dict[str, dict[bytes, list[Mark]]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Mark]:
        return (mark for path in self.paths() for mark in self.at(path))

    def paths(self) -> list[str]:
        return list(self._at)

    def at(self, path: str) -> list[Mark]:
        return [mark for marks in self._at.get(path, {}).values() for mark in marks]

    def any_at(self, path: str) -> bool:
        return bool(self._at.get(path))

    def count(self, path: str, line: bytes) -> int:
        return len(self._at.get(path, {}).get(line, ()))

    def add(self, mark: Mark) -> None:
        self._at[mark.path].setdefault(mark.line, []).append(mark)

    def cancel(self, path: str, change: Bag) -> list[Mark]:
        """Remove the marks that a change undoes, and leave in `change` what is new."""
        here, gone = self._at.get(path, {}), []
        undone = [line for line, count in change.items() if line in here and here[line][0].sign * count < 0]
        # When several patches own the same line, it is taken from the one that is losing its other lines.
        losses: Counter[CommitId] = Counter()
        for line in sorted(undone, key=lambda line: len(here[line])):
            owners = sorted(here.pop(line), key=lambda mark: losses[mark.patch])
            taken = [owners.pop() for _ in range(min(len(owners), abs(change[line])))]
            losses.update(mark.patch for mark in taken)
            gone += taken
            take(change, line, -taken[0].sign, len(taken))
            if owners:
                here[line] = owners
        return gone

    def follow(self, gone: Iterable[Mark], new: dict[str, Bag], by_upstream: bool) -> list[Mark]:
        """Move marks to the file where most of their patch's lines turned up. Returns those that did not."""
        places = defaultdict(list)
        for path, change in new.items():
            for line, count in change.items():
                places[line, count > 0].append(path)
        left = []
        for (_, origin), group in grouped(gone).items():
            votes: Counter[str] = Counter()
            for mark in [mark for mark in group if mark.essential and not is_blank(mark.line)] or group:
                votes.update(places[mark.line, mark.sign > 0])
            voters = sum(mark.essential and not is_blank(mark.line) for mark in group) or len(group)
            # Upstream may split a file, and it adds no line of the fork's by chance. A person may do both.
            homes = [path for path, count in votes.most_common() if by_upstream or 2 * count > voters]
            for mark in group:
                home = next((path for path in homes if new[path].get(mark.line, 0) * mark.sign > 0), None)
                if home is None:
                    left.append(mark)
                    continue
                take(new[home], mark.line, mark.sign)
                if by_upstream:
                    mark.moved_from = None if mark.moved_from == home else mark.moved_from or origin
                mark.path = home
                self.add(mark)
        return left


def grouped(marks: Iterable[Mark]) -> dict[tuple[CommitId, str], list[Mark]]:
    groups = defaultdict(list)
    for mark in marks:
        groups[mark.patch, mark.path].append(mark)
    return groups


def take(change: Bag, line: bytes, sign: int, times: int = 1) -> None:
    change[line] -= sign * times
    if not change[line]:
        del change[line]
