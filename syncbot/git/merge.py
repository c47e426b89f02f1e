"""Three-way merges of trees. git merges; we only spare it the cases where the sides touch different files."""

import re
import tempfile
from dataclasses import dataclass
from functools import cached_property

from syncbot.git.repository import EMPTY_TREE, Damaged, decode, encode
from syncbot.git.trees import Node, Trees, folder_node, leaf, subtree
from syncbot.model.history import CommitId, TreeId

_SETTINGS = ("-c", "merge.directoryRenames=true", "-c", "merge.conflictStyle=diff3", "-c", "merge.renameLimit=10000")
_MERGE_RULE = re.compile(rb'^[ \t]*([^#"\s\[]\S*)[ \t].*?(?<!\S)([-!]?merge(?:=\S+)?|binary)(?!\S)', re.MULTILINE)
_SET_ASIDE = re.compile(r"~[0-9a-f]{40}$")


@dataclass(frozen=True)
class Stage:
    """One side of a conflicted path, as the index would hold it: 1 is the base, 2 ours, 3 theirs."""

    path: str
    number: int
    node: Node


@dataclass(frozen=True)
class Merged:
    tree: TreeId
    """It holds conflict markers unless `clean`."""
    clean: bool = True
    stages: tuple[Stage, ...] = ()
    labels: tuple[str, ...] = ()
    """What the markers call our side and theirs."""
    named: tuple[str, ...] = ()
    """The paths in git's account of the conflicts. Some kinds of conflict leave no stages."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted({_SET_ASIDE.sub("", stage.path) for stage in self.stages} or set(self.named)))


class Merger:
    def __init__(self, trees: Trees, attributes_from: TreeId) -> None:
        self._trees = trees
        self._objects = trees.objects
        self._attributes_from = attributes_from

    def merge(self, base: TreeId, ours: TreeId, theirs: TreeId) -> Merged:
        if tree := self._combine(base, ours, theirs):
            return Merged(tree)
        # git 2.39 takes only commits and finds the base itself, so it is given a history with just that base.
        root = self._objects.write_commit(base, [], "base\n")
        return self.merge_commits(*(self._objects.write_commit(side, [root], "side\n") for side in (ours, theirs)))

    def merge_commits(self, ours: CommitId, theirs: CommitId) -> Merged:
        self._objects.save(ours, theirs)
        repository = self._objects.repository
        # What a bare repository does with .gitattributes differs between versions of git. All of them read this file.
        with tempfile.NamedTemporaryFile(prefix="syncbot-attributes-") as attributes:
            attributes.write(self._attributes)
            attributes.flush()
            command = ("merge-tree", "--write-tree", "-z", "--allow-unrelated-histories", ours, theirs)
            finished = repository.attempt(*_SETTINGS, "-c", f"core.attributesFile={attributes.name}", *command)
        if finished.code not in (0, 1) or not finished.stdout:
            raise Damaged(
                f"git merge-tree failed in {repository.path}: {finished.complaint}",
                "Check for a full disk, and that git is 2.39 or newer.",
            )
        files, _, messages = decode(finished.stdout).partition("\0\0")
        tree, *rows = filter(None, files.split("\0"))
        return Merged(TreeId(tree), not finished.code, tuple(map(_stage, rows)), (ours, theirs), _named(messages))

    def common_tree(self, one: CommitId, *others: CommitId) -> TreeId:
        """The base for merging `one` into a merge of `others`. Several bases are merged into one, as git does."""
        self._objects.save(one, *others)
        found = self._objects.repository.ask("merge-base", "--all", one, *others)
        if not found:
            return EMPTY_TREE
        base, *more = map(CommitId, sorted(found.split()))
        for other in more:
            base = self._objects.write_commit(self.merge_commits(base, other).tree, [base, other], "base\n")
        return self._objects.commit(base).tree

    def _combine(self, base: TreeId, ours: TreeId, theirs: TreeId) -> TreeId | None:
        """The merge, if it needs no look inside a file and no rename can bear on it."""
        if base in (ours, theirs):
            return theirs if base == ours else ours
        folder = dict(self._trees.read(ours))
        for name in self._trees.differing(base, theirs):
            old, mine, new = self._trees.read(base).get(name), folder.get(name), self._trees.read(theirs).get(name)
            if mine == old or (leaf(mine) and mine == new):
                result = new
            elif mine and new and not any(map(leaf, (old, mine, new))):
                inner = self._combine(subtree(old), subtree(mine), subtree(new))
                if not inner:
                    return None
                result = folder_node(inner)
            else:
                # Even a file that both sides removed: one of them may have renamed it.
                return None
            if result:
                folder[name] = result
            else:
                del folder[name]
        return self._trees.write(folder)

    @cached_property
    def _attributes(self) -> bytes:
        """How the tree's .gitattributes files say to merge, as one file for the root. Deeper files win."""
        self._objects.save(self._attributes_from)
        files = [
            entry
            for entry in self._objects.repository.entries(self._attributes_from)
            if entry.is_regular and entry.path.rpartition("/")[2] == ".gitattributes"
        ]
        rules = []
        for entry in sorted(files, key=lambda entry: entry.path.count("/")):
            folder = re.sub(rb"[\s*?\[\\]", b"?", encode(entry.path.removesuffix(".gitattributes")))
            for pattern, setting in _MERGE_RULE.findall(self._objects.read(entry.object)):
                anchored = pattern.lstrip(b"/") if b"/" in pattern else b"**/" + pattern
                rules.append(b"/%s%s %s\n" % (folder, anchored, setting))
        return b"".join(rules)


def _stage(row: str) -> Stage:
    info, _, path = row.partition("\t")
    mode, name, number = info.split()
    return Stage(path, int(number), Node(mode, name))


def _named(messages: str) -> tuple[str, ...]:
    """Each message is a count, that many paths, a kind and a text. Advice in prose may follow the last."""
    fields, paths = iter(messages.split("\0")), []
    while (count := next(fields, "")).isdecimal():
        *named, kind, _ = (next(fields, "") for _ in range(int(count) + 2))
        paths += named if kind.startswith("CONFLICT") else []
    return tuple(paths)
