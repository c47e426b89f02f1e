"""One merge commit, however many steps it took to get there."""

from syncbot.sync.situation import Built, Situation
from syncbot.sync.walk import Route


def build(situation: Situation) -> Built:
    return along(situation, situation.leap())


def along(situation: Situation, route: Route) -> Built:
    bench, onto = situation.bench, situation.onto
    if not route.stops or not onto:
        return Built(onto, route)
    commit, tree = route.stops[-1].commit, situation.whole(route.stops[-1].tree)
    if tree == bench.tree(commit) and onto in bench.upstream.ancestors([commit]):
        return Built(commit, route)
    return Built(bench.objects.write_commit(tree, [onto, commit], situation.message("Merge", commit)), route)
