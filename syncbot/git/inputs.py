"""The part of a commit that a job with `inputs` sees. Its id is also the key to the job's stored result."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from syncbot.git.repository import EMPTY_TREE, Repository, encode
from syncbot.model.history import CommitId, Entry, TreeId

# They decide what a checkout makes of the other files.
_CHECKOUT_RULES = (".gitattributes", ".gitmodules")


def input_tree(repository: Repository, commit: CommitId, patterns: Sequence[str]) -> TreeId:
    """Write the tree of the files that gitignore-style `patterns` match."""
    entries = repository.entries(commit)
    chosen = _chosen(entries, patterns)
    if not chosen:
        return EMPTY_TREE
    folders = {folder for entry in chosen for folder in PurePosixPath(entry.path).parents}
    rules = {str(folder / name) for folder in folders for name in _CHECKOUT_RULES}
    chosen += [entry for entry in entries if entry.path in rules]
    with repository.scratch_index() as index:
        rows = "".join(f"{entry.mode} {entry.object}\t{entry.path}\0" for entry in chosen)
        repository.git("update-index", "-z", "--index-info", stdin=encode(rows), env=index)
        return TreeId(repository.text("write-tree", env=index))


def _chosen(entries: Sequence[Entry], patterns: Sequence[str]) -> list[Entry]:
    """The last pattern that matches a file or its folder decides. Exclusions alone start from every file."""
    from pathspec import GitIgnoreSpec

    by_default = all(pattern.startswith("!") for pattern in patterns)
    # One at a time: to git, nothing can be taken back out of a folder that has matched.
    rules = [(GitIgnoreSpec.from_lines([each.removeprefix("!")]), not each.startswith("!")) for each in patterns]

    def is_input(path: str) -> bool:
        return next((includes for spec, includes in reversed(rules) if spec.match_file(path)), by_default)

    return [entry for entry in entries if is_input(_as_matched(entry))]


def _as_matched(entry: Entry) -> str:
    """pathspec's wildcards stop at a line end, and git's do not. To git a submodule is a folder."""
    return entry.path.replace("\n", "\1") + "/" * entry.is_submodule
