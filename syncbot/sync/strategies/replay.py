"""One commit for each of upstream's steps, with its author and message. The fork's edits are merged at each."""

from syncbot.sync import trailers
from syncbot.sync.situation import Built, Situation


def build(situation: Situation) -> Built:
    objects, route = situation.bench.objects, situation.walk()
    head, tree = situation.onto, situation.ours
    for stop in route.stops:
        if stop.tree != tree:
            original, tree = objects.commit(stop.commit), stop.tree
            message = trailers.append(original.message, situation.trailers(stop.commit, head == situation.onto))
            head = objects.write_commit(situation.whole(tree), [head] if head else [], message, original)
    return Built(head, route)
