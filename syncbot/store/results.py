"""What runs remember, kept under one ref of the fork so that any machine finds it.

    state.json                 the position of each sync, the pull requests' heads checked, and the trees below
    trees/TREE/DIGEST.json     one job's result on that tree
    trees/TREE/DIGEST-ID.json  the same for a job with `inputs`, where ID is the tree of those
    trees/TREE/hooks-KEY.json  what the hooks made of it
    conflicts/KEY.json         how a person resolved a conflict, or what a `resolve` rule's command made of some

All of it can be worked out again, so damage is a warning, never an error.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from syncbot.errors import BadInput, TooNew
from syncbot.formats.documents import build, from_bytes, to_bytes
from syncbot.formats.results import hooks_from_json, hooks_to_json, result_from_json, result_to_json
from syncbot.git.objects import commit_tree
from syncbot.git.remote import Moved, Remote, Update, list_refs
from syncbot.git.repository import encode
from syncbot.model.history import CommitId, Entry, TreeId
from syncbot.model.jobs import HookRun, JobResult
from syncbot.model.progress import Progress
from syncbot.model.sync import Advance, Proposed
from syncbot.store.mirror import Mirror

RESULTS_REF = "refs/syncbot/results"
TREES_KEPT = 40
"""This many baselines, and as many other trees."""
_PULLS_KEPT = 5000
_CONFLICTS_KEPT = {"resolved-": 2000, "command-": 200}
"""By the start of their keys."""
_STATE = "state.json"
# Parents let a fetch skip what it has, but they also keep pruned results alive, so the chain is cut now and then.
_CHAIN = 50
_ATTEMPTS = 5
T = TypeVar("T")


@dataclass(frozen=True)
class SyncMemo:
    """What the last run saw of one sync."""

    upstream: str
    """A digest of upstream's address and ref. The rest means nothing once the config names another."""
    upstream_tip: CommitId | None = None
    settled_on: str = ""
    """A digest of the inputs for which there is nothing to do, if there are such."""
    advance: Advance = field(default_factory=Advance)
    """What to report for those inputs."""
    published: str = ""
    """A digest of all that the host was last told about the open pull request."""
    searching: CommitId | None = None
    """The red end of a bisection that has not finished."""
    culprit: CommitId | None = None
    """What the last one found."""
    proposed: tuple[Proposed, ...] = ()
    """The last candidate on each base, oldest first."""
    adopted: CommitId | None = None
    """The target branch's tip when syncbot first ran there."""

    @property
    def adopted_at(self) -> CommitId | None:
        """0.1.0 did not store `adopted`, so the base of its oldest candidate stands in."""
        return self.adopted or next((each.base for each in self.proposed), None)


@dataclass(frozen=True)
class PullMemo:
    checked: str = ""
    """A digest of the head that was last checked."""
    refused: str = ""
    """A digest of the head that `land` last dropped from the queue."""
    landing: str = ""
    """The head that `land` set out to land, until its branch has been tidied away."""
    waiting: str = ""
    """The head that could not land through no fault of its own, and must not hold up the queue."""
    command: int = 0
    """The id of the newest comment whose command was acted on."""
    answered: int = 0
    """The id of the newest comment that was told why its command was not followed."""
    retried: str = ""
    """The head for which its author has had one more run."""
    moved_to: str = ""
    carried: tuple[int, ...] = ()
    """The approvals that stood when the bot itself pointed it at the branch `moved_to`, and still hold there."""


@dataclass(frozen=True)
class StoredTree:
    tree: TreeId
    commit: CommitId
    baseline: bool
    """Whether the commit was on a target branch, as opposed to a candidate or plain upstream."""


@dataclass(frozen=True)
class ResultsState:
    syncs: Mapping[str, SyncMemo] = field(default_factory=dict)
    pulls: Mapping[int, PullMemo] = field(default_factory=dict)
    trees: tuple[StoredTree, ...] = ()
    """Oldest first."""
    saves: int = 0
    conflicts: tuple[str, ...] = ()
    """The keys under `conflicts/`, oldest first."""


class Results:
    """Reads see this run's own writes at once. The remote sees them at `save`, which a dry run never calls."""

    def __init__(self, mirror: Mirror, remote: Remote, tip: CommitId | None, progress: Progress) -> None:
        self._mirror, self._remote, self._tip, self._progress = mirror, remote, tip, progress
        self._edits: list[Callable[[ResultsState], ResultsState]] = []
        self._files: dict[str, bytes] = {}

    @property
    def state(self) -> ResultsState:
        state = self._stored_state
        for edit in self._edits:
            state = edit(state)
        return state

    def edit(self, change: Callable[[ResultsState], ResultsState]) -> None:
        """Change the state at the next save. `change` is applied again if another run saves first."""
        self._edits.append(change)

    def set_position(self, name: str, position: SyncMemo) -> None:
        self.edit(lambda state: replace(state, syncs={**state.syncs, name: position}))

    def pull(self, number: int) -> PullMemo:
        return self.state.pulls.get(number, PullMemo())

    def note_pull(self, number: int, **changes: Any) -> None:
        def note(state: ResultsState) -> ResultsState:
            pulls = {**state.pulls, number: replace(state.pulls.get(number, PullMemo()), **changes)}
            return replace(state, pulls={key: pulls[key] for key in sorted(pulls)[-_PULLS_KEPT:]})

        self.edit(note)

    def job(self, tree: TreeId, digest: str, inputs: TreeId | None = None) -> JobResult | None:
        return self._load(tree, _job_name(digest, inputs), result_from_json)

    def on_any_tree(self, digest: str, inputs: TreeId | None = None) -> Iterator[JobResult]:
        """A job's results, or only those with these inputs: the baselines' from the newest, then the others'."""
        start = _job_name(digest, inputs)
        paths = (path.removesuffix(".json").split("/") for path in {*self._entries, *self._files})
        names = {parts[1]: parts[2] for parts in paths if len(parts) == 3 and parts[2].startswith(start)}
        newest_first = self.state.trees[::-1]
        for stored in sorted(newest_first, key=lambda stored: not stored.baseline):
            if stored.tree in names and (result := self._load(stored.tree, names[stored.tree], result_from_json)):
                yield result

    def jobs(self, tree: TreeId) -> list[JobResult]:
        """Every result on a tree, whichever config it was made under."""
        prefix = _path(tree, "").removesuffix(".json")
        paths = sorted(path for path in {*self._entries, *self._files} if path.startswith(prefix))
        digests = (path.removeprefix(prefix).removesuffix(".json") for path in paths)
        return [result for digest in digests if not digest.startswith("hooks-") and (result := self.job(tree, digest))]

    def add_job(self, commit: CommitId, result: JobResult) -> None:
        name = _job_name(result.digest, result.inputs)
        self._add(StoredTree(result.tree, commit, baseline=False), name, result_to_json(result))

    def hooks(self, tree: TreeId, key: str) -> HookRun | None:
        return self._load(tree, f"hooks-{key}", lambda document: hooks_from_json(document, RESULTS_REF))

    def add_hooks(self, tree: TreeId, commit: CommitId, key: str, run: HookRun) -> None:
        self._add(StoredTree(tree, commit, baseline=False), f"hooks-{key}", hooks_to_json(run))

    def conflict(self, key: str, parse: Callable[[dict[str, Any]], T]) -> T | None:
        return self._read(f"conflicts/{key}.json", key in self._stored_state.conflicts, parse)

    def add_conflict(self, key: str, document: Mapping[str, Any]) -> None:
        self._files[f"conflicts/{key}.json"] = to_bytes(document)
        self.edit(lambda state: replace(state, conflicts=(*(each for each in state.conflicts if each != key), key)))

    def mark_baseline(self, tree: TreeId, commit: CommitId) -> None:
        """Say that a commit is on a target branch. Nothing happens if no result is stored for its tree."""

        def mark(state: ResultsState) -> ResultsState:
            known = next((stored for stored in state.trees if stored.tree == tree), None)
            if known is None or known.baseline:
                return state
            others = (stored for stored in state.trees if stored is not known)
            return replace(state, trees=(*others, StoredTree(tree, commit, baseline=True)))

        self.edit(mark)

    def save(self) -> None:
        repository = self._mirror.repository
        for attempts_left in reversed(range(_ATTEMPTS)):
            state = _pruned(self.state)
            if state == self._stored_state and not self._files:
                break
            try:
                if commit := self._commit(state):
                    self._mirror.push(self._remote, [Update(RESULTS_REF, self._tip, commit)])
                    self._move_to(commit)
                break
            except Moved:
                if not attempts_left:
                    raise
                self._move_to(list_refs(repository, self._remote).commit(RESULTS_REF))
        self.discard()

    def discard(self) -> None:
        """Forget what has not been saved."""
        self._edits, self._files = [], {}

    def _commit(self, state: ResultsState) -> CommitId | None:
        """Write the results ref's next commit. None if it would hold just what the ref does."""
        repository = self._mirror.repository
        stored = {
            path: entry.object for path, entry in self._entries.items() if path.startswith(("trees/", "conflicts/"))
        }
        # --retest reads no result, and still must not write over one that a later release stored.
        for path in stored.keys() & self._files.keys():
            self._parse(repository.git("cat-file", "blob", stored[path]), path, dict)
        objects = stored | {path: repository.write_blob(data) for path, data in self._files.items()}
        kept = {*(tree.tree for tree in state.trees), *(f"{key}.json" for key in state.conflicts)}
        objects = {path: blob for path, blob in objects.items() if path.split("/")[1] in kept}
        if objects == stored and state == self._stored_state:
            return None
        objects[_STATE] = repository.write_blob(to_bytes(asdict(replace(state, saves=state.saves + 1))))
        with repository.scratch_index() as index:
            rows = "".join(f"100644 {blob}\t{path}\0" for path, blob in objects.items())
            repository.git("update-index", "-z", "--index-info", stdin=encode(rows), env=index)
            tree = TreeId(repository.text("write-tree", env=index))
        return commit_tree(repository, tree, [self._tip] if self._tip and state.saves % _CHAIN else [], "Store results")

    def _move_to(self, tip: CommitId | None) -> None:
        self._tip = tip
        for stale in ("_stored_state", "_entries"):
            self.__dict__.pop(stale, None)

    @cached_property
    def _stored_state(self) -> ResultsState:
        data = self._mirror.read(self._remote, RESULTS_REF, self._tip, [_STATE]).get(_STATE) if self._tip else None
        return self._parse(data, _STATE, lambda document: build(ResultsState, document, RESULTS_REF)) or ResultsState()

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        self._mirror.fetch(self._remote, {RESULTS_REF: self._tip})
        return {entry.path: entry for entry in self._mirror.repository.entries(self._tip)} if self._tip else {}

    def _add(self, stored: StoredTree, name: str, document: Mapping[str, Any]) -> None:
        self._files[_path(stored.tree, name)] = to_bytes(document)
        self.edit(
            lambda state: (
                state
                if any(known.tree == stored.tree for known in state.trees)
                else replace(state, trees=(*state.trees, stored))
            )
        )

    def _load(self, tree: TreeId, name: str, parse: Callable[[dict[str, Any]], T]) -> T | None:
        return self._read(_path(tree, name), any(known.tree == tree for known in self._stored_state.trees), parse)

    def _read(self, path: str, is_listed: bool, parse: Callable[[dict[str, Any]], T]) -> T | None:
        data = self._files.get(path)
        if data is None and is_listed and path in self._entries:
            data = self._mirror.repository.git("cat-file", "blob", self._entries[path].object)
        return self._parse(data, path, parse)

    def _parse(self, data: bytes | None, path: str, parse: Callable[[dict[str, Any]], T]) -> T | None:
        try:
            return None if data is None else parse(from_bytes(data, f"{RESULTS_REF}:{path}"))
        except TooNew:
            raise
        except BadInput as error:
            self._progress.warn(f"{error.message} It will be worked out again.")
            return None


def _job_name(digest: str, inputs: TreeId | None) -> str:
    return f"{digest}-{inputs}" if inputs else digest


def _path(tree: TreeId, name: str) -> str:
    return f"trees/{tree}/{name}.json"


def _pruned(state: ResultsState) -> ResultsState:
    kept = {
        stored
        for baseline in (True, False)
        for stored in [stored for stored in state.trees if stored.baseline == baseline][-TREES_KEPT:]
    }
    newest = {
        key
        for kind, most in _CONFLICTS_KEPT.items()
        for key in [k for k in state.conflicts if k.startswith(kind)][-most:]
    }
    conflicts = tuple(key for key in state.conflicts if key in newest)
    return replace(state, trees=tuple(stored for stored in state.trees if stored in kept), conflicts=conflicts)
