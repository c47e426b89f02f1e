"""The tools that every part of preparing one sync shares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from syncbot.git.merge import Merger
from syncbot.git.objects import Objects
from syncbot.git.repository import EMPTY_TREE, Repository
from syncbot.git.trees import Trees
from syncbot.model.history import CommitId, TreeId
from syncbot.sync.targets import Target
from syncbot.sync.upstream import Position, Upstream
from syncbot.sync.view import View


@dataclass(frozen=True)
class SyncContext:
    target: Target
    objects: Objects
    trees: Trees
    merger: Merger
    view: View
    upstream: Upstream

    @classmethod
    @contextmanager
    def open(
        cls, repository: Repository, target: Target, fork: CommitId | None, aside: Sequence[CommitId]
    ) -> Iterator["SyncContext"]:
        """Of the commits `aside`, those that the repository lacks are left out."""
        with Objects.open(repository) as objects:
            trees = Trees(objects)
            merger = Merger(trees, objects.commit(fork).tree if fork else EMPTY_TREE)
            present = [commit for commit in aside if commit != target.upstream_tip and objects.find(commit)]
            upstream = Upstream(objects, merger, target.upstream_tip, present)
            yield cls(target, objects, trees, merger, View(trees, target.rule), upstream)

    def tree(self, commit: CommitId | None) -> TreeId:
        return self.objects.commit(commit).tree if commit else EMPTY_TREE

    def theirs(self, commit: CommitId | None) -> TreeId:
        """An upstream commit as the fork takes it."""
        return self.view.of(self.tree(commit))

    def base(self, position: Position, commit: CommitId) -> TreeId:
        """What to merge `theirs(commit)` from."""
        return self.view.of(self.upstream.base(position, commit) or EMPTY_TREE)

    def describe(self, commit: CommitId) -> str:
        return f'{commit[:8]} "{self.objects.commit(commit).subject}"'
