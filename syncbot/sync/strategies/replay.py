"""One commit for each of upstream's steps, with its author and message. The fork's edits are merged at each."""

from collections.abc import Iterator, Sequence

from syncbot.git.objects import Commit
from syncbot.model.history import CommitId
from syncbot.sync import trailers
from syncbot.sync.situation import Built, Situation
from syncbot.sync.walk import Route


def build(situation: Situation) -> Built:
    bench, route = situation.bench, situation.walk()
    head, notes, passed = situation.onto, [], dict(_passed_over(situation.steps, route))
    for stop in situation.news(route):
        original, folded = bench.objects.commit(stop.commit), list(map(bench.objects.commit, passed[stop.commit]))
        ending = [*_credits(original, folded), *situation.trailers(stop.commit, is_first=head == situation.onto)]
        message = trailers.append(original.message, ending)
        head = bench.objects.write_commit(situation.whole(stop.tree), [head] if head else [], message, original)
        notes += [
            f"The steps from {bench.describe(first.id)} to {bench.describe(stop.commit)} merge only together, so they"
            " are one commit."
            for first in folded[:1]
        ]
    return Built(head, route, notes=tuple(notes))


def _passed_over(steps: Sequence[CommitId], route: Route) -> Iterator[tuple[CommitId, Sequence[CommitId]]]:
    """Each stop, with the steps just before it that would not merge until upstream rolled a conflict back."""
    stops, start = {stop.commit for stop in route.stops}, 0
    for index, step in enumerate(steps):
        if step in stops:
            yield step, steps[start:index]
            start = index + 1


def _credits(original: Commit, folded: Sequence[Commit]) -> list[trailers.Trailer]:
    own, *others = (commit.author.rpartition("> ")[0] + ">" for commit in (original, *folded))
    return [("Co-authored-by", author) for author in dict.fromkeys(others) if author != own]
