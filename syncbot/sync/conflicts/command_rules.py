"""The rules that run project code: `format`, `regenerate` and `driver`.

Nothing runs here. Each rule makes a commit that holds all that its command needs, and asks the caller for the answer.
"""

from collections.abc import Callable, Iterator, Sequence

from syncbot.config.syncs import ResolveRule
from syncbot.errors import BadInput
from syncbot.git import markers
from syncbot.git.markers import Versions
from syncbot.git.merge import Sides
from syncbot.git.repository import EMPTY_TREE
from syncbot.git.trees import Node, is_binary
from syncbot.model.history import CommitId, TreeId
from syncbot.model.resolving import INPUTS, SIDES, RuleAnswer, RuleRequest
from syncbot.sync.conflicts.file import ConflictedFile
from syncbot.sync.context import SyncContext

Ask = Callable[[RuleRequest], RuleAnswer | None]
"""Gives None when no command may run now, and no answer is stored."""


class CommandRules:
    def __init__(self, context: SyncContext, ask: Ask) -> None:
        self._context = context
        self._trees = context.trees
        self._ask = ask

    def format(self, rule: ResolveRule, files: Sequence[ConflictedFile], step: CommitId) -> None:
        """Format all three sides in a checkout of upstream's step, and merge them again."""
        paths = [self._context.view.upstreams_path(file.path) for file in files]
        checkout = self._with_inputs(self._context.tree(step), files)
        formatted = {file.path: Versions(*texts) for file, texts in self._answers(rule, checkout, files, paths)}
        sides = (self._tree_of({path: texts[side] for path, texts in formatted.items()}) for side in range(3))
        merged = self._context.merger.merge(Sides(*sides))
        for file in files:
            if file.path not in formatted:
                continue
            text = self._trees.text(self._trees.file(merged.tree, file.path)) or b""
            sections = merged.sections(self._trees, file.path) or [text]
            # Unless formatting helps, the person gets the conflict as git left it.
            if _size(sections) < _size(file.conflicts):
                file.become(rule.kind, sections)

    def regenerate(self, rule: ResolveRule, files: Sequence[ConflictedFile], merged: TreeId) -> None:
        """Run in the merged tree. The files start with upstream's side of each conflict, since tools reject markers."""
        starts = {file.path: self._trees.write_file(file.versions.theirs) for file in files}
        self._take_results(rule, self._trees.edit(merged, starts), files)

    def driver(self, rule: ResolveRule, files: Sequence[ConflictedFile], merged: TreeId) -> None:
        self._take_results(rule, self._with_inputs(merged, files), files)

    def _take_results(self, rule: ResolveRule, checkout: TreeId, files: Sequence[ConflictedFile]) -> None:
        for file, (text,) in self._answers(rule, checkout, files, [file.path for file in files]):
            file.become(rule.kind, [text])

    def _answers(
        self, rule: ResolveRule, checkout: TreeId, files: Sequence[ConflictedFile], paths: Sequence[str]
    ) -> Iterator[tuple[ConflictedFile, list[bytes]]]:
        commit = self._context.objects.write_commit(checkout, [], "A conflict\n")
        self._context.objects.save(commit)
        request = RuleRequest(rule.kind, rule.run, commit, tuple(paths), rule.timeout_minutes * 60)
        answer = self._ask(request)
        if answer is None:
            for file in files:
                file.will_try = file.will_try or rule.kind
            return
        asked = {name for number in range(len(files)) for name in request.names(number)}
        if not asked.issuperset(answer.contents):
            raise BadInput(f"The answer to `{rule.kind}` has contents for a file that does not conflict.")
        for number, (file, path) in enumerate(zip(files, paths, strict=True)):
            texts = [text for name in request.names(number) if (text := answer.content(name)) is not None]
            if len(texts) < len(request.names(number)):
                file.failures.append(f"`{rule.kind}` {answer.failures.get(path, 'gave no result')}")
            elif any(map(is_binary, texts)):
                file.failures.append(f"`{rule.kind}` gave something that is not text")
            elif any(markers.marker_lines(text) - markers.marker_lines(b"".join(file.versions)) for text in texts):
                file.failures.append(f"`{rule.kind}` left conflict markers")
            else:
                yield file, texts

    def _with_inputs(self, tree: TreeId, files: Sequence[ConflictedFile]) -> TreeId:
        inputs: dict[str, Node | None] = {}
        for number, file in enumerate(files):
            originals = [self._trees.text(node) or b"" for node in file.stages]
            for side, text in zip(SIDES, file.versions if file.kinds else originals, strict=True):
                inputs[f"{INPUTS}/{side}/{number}"] = self._trees.write_file(text)
        return self._trees.edit(tree, inputs)

    def _tree_of(self, texts: dict[str, bytes]) -> TreeId:
        return self._trees.edit(EMPTY_TREE, {path: self._trees.write_file(text) for path, text in texts.items()})


def _size(sections: Sequence[markers.Section]) -> int:
    """Of what is left to a person, without white space, which a formatter may add."""
    conflicts = (section for section in sections if isinstance(section, Versions))
    return sum(1 + len(b"".join(b"".join(conflict).split())) for conflict in conflicts)
