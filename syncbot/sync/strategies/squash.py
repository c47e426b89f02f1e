"""One ordinary commit with all of upstream's changes. Its trailer keeps the position."""

from syncbot.sync.situation import Built, Situation


def build(situation: Situation) -> Built:
    route, onto = situation.leap(), situation.onto
    if not situation.news(route) or not onto:
        return Built(onto, route)
    commit, tree = route.stops[-1].commit, situation.whole(route.stops[-1].tree)
    return Built(situation.bench.objects.write_commit(tree, [onto], situation.message("Take", commit)), route)
