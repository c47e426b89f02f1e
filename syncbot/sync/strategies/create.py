"""A branch that the fork lacks begins as upstream's. Every strategy but `replay` starts this way."""

from syncbot.config.schema import CONFIG_PATH
from syncbot.sync.situation import Built, Situation
from syncbot.sync.walk import Route, Stop


def build(situation: Situation) -> Built:
    bench, goal, seed = situation.bench, situation.goal, situation.bench.target.seed
    route = Route((Stop(goal, bench.theirs(goal)),))
    if not seed or bench.target.rule.strategy == "fast-forward":
        return Built(goal, route)
    kept = bench.view.kept(bench.tree(seed))
    if not bench.trees.file(bench.tree(goal), CONFIG_PATH):
        # The config is read from the default branch, so a copy would only keep this branch off upstream's history.
        kept.pop(CONFIG_PATH, None)
    tree = bench.trees.edit(bench.theirs(goal), kept)
    if tree == bench.tree(goal):
        return Built(goal, route)
    message = situation.message("Keep the fork's own paths over", goal)
    return Built(bench.objects.write_commit(tree, [goal], message), route)
