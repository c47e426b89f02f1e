"""One commit for each of upstream's steps, with its author and message. The fork's edits are merged at each."""

from syncbot.sync import trailers
from syncbot.sync.situation import Built, Situation


def build(situation: Situation) -> Built:
    objects, route = situation.bench.objects, situation.walk()
    head = situation.onto
    for stop in situation.news(route):
        original = objects.commit(stop.commit)
        message = trailers.append(original.message, situation.trailers(stop.commit, is_first=head == situation.onto))
        head = objects.write_commit(situation.whole(stop.tree), [head] if head else [], message, original)
    return Built(head, route)
