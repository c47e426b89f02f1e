"""A blocking conflict, in the form that `git merge` would leave in a checkout."""

import re
from collections.abc import Sequence

from syncbot.git.conflict import Unresolved
from syncbot.git.merge import Merged
from syncbot.git.repository import encode
from syncbot.git.trees import Node
from syncbot.model.history import CommitId, TreeId
from syncbot.sync import trailers
from syncbot.sync.situation import Situation
from syncbot.sync.walk import Conflict
from syncbot.sync.workbench import Workbench

_LINEAR = ("squash", "replay")
_BASE_LABEL = re.compile(rb"^\|{7} [0-9a-f]{7,40}", re.MULTILINE)


def with_upstream(situation: Situation, head: CommitId, conflict: Conflict) -> Unresolved:
    bench, commit = situation.bench, conflict.commit
    tree = situation.whole(_relabelled(bench, conflict.merged, (bench.target.branch, f"upstream {commit[:8]}")))
    claim, original = trailers.claim(bench.target.name, commit), bench.objects.commit(commit)
    message, merge_head = trailers.append(f"Merge upstream {commit[:8]}", claim), commit
    if bench.target.rule.strategy in _LINEAR:
        # git drops a parent that another one descends from, so merging a child of HEAD gives an ordinary commit.
        marker = trailers.append(f"Begin taking upstream {commit[:8]} by hand", [(trailers.RESOLVES, commit)])
        merge_head = bench.objects.write_commit(bench.tree(head), [head], marker, original)
        message = trailers.append(original.message, claim)
    return Unresolved.bundle(bench.trees, head, merge_head, tree, conflict.merged.stages, message)


def with_fork(bench: Workbench, person: CommitId, fork: CommitId, merged: Merged) -> Unresolved:
    proposal, branch = f"syncbot/{bench.target.name}", bench.target.branch
    tree = _relabelled(bench, merged, (proposal, branch))
    return Unresolved.bundle(bench.trees, person, fork, tree, merged.stages, f"Merge {branch} into {proposal}\n")


def _relabelled(bench: Workbench, merged: Merged, names: Sequence[str]) -> TreeId:
    """git labels the markers with the ids of commits that were made only to hold the two sides."""
    files: dict[str, Node | None] = {}
    for path in {stage.path for stage in merged.stages}:
        node = bench.trees.file(merged.tree, path)
        if node and (text := bench.trees.text(node)):
            for label, name in zip(merged.labels, names, strict=True):
                text = text.replace(label.encode(), encode(name))
            files[path] = Node(node.mode, bench.objects.write("blob", _BASE_LABEL.sub(b"||||||| base", text)))
    return bench.trees.edit(merged.tree, files)
