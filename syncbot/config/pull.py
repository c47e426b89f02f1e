"""`.github/pull.yml`, the config of the pull app, read as ours.

One thing differs on purpose. pull hard-resets a fork whose file is missing or has no `version`; here that is an error.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from syncbot.config.document import Document, read_document
from syncbot.config.schema import Config
from syncbot.config.section import Section, Strings, listed, suggestion, validate
from syncbot.config.syncs import is_ref_name
from syncbot.errors import BadInput

PULL_PATH = ".github/pull.yml"
# A reset would otherwise remove the files that make the next run happen.
_BOTS_FILES = (PULL_PATH, ".github/workflows/syncbot*.yml")
_STRATEGIES = {"none": "merge", "merge": "merge", "squash": "squash", "rebase": "replay", "hardreset": "reset"}
_EXTENDS = re.compile(r"(?:(?P<owner>[\w.-]+)/)?(?P<repository>[\w.-]+)(?::(?P<path>\S+))?")
_MOST_EXTENSIONS = 5


@dataclass(frozen=True)
class Surroundings:
    """What pull's names are relative to."""

    fork: str
    """The fork's own address."""
    branches: Collection[str]
    default_branch: str | None
    relative: Callable[[str], str]
    """The address of an owner's repository in the same fork network."""
    read: Callable[[str | None, str, str], bytes | None]
    """A file on the default branch of another repository: by owner (None for the fork's), name and path."""


def _branch(text: str) -> str:
    if not is_ref_name(text):
        raise ValueError(f"'{text}' is not the name of a branch.")
    return text


def _upstream(text: str) -> str:
    if not re.fullmatch(r"(\w[\w.-]*:)?[^:]+", text):
        raise ValueError(f"'{text}' is neither OWNER:BRANCH nor a branch of the fork.")
    _branch(text.rpartition(":")[2])
    return text


class _PullSection(Section):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class _Rule(_PullSection):
    base: Annotated[str, AfterValidator(_branch)]
    upstream: Annotated[str, AfterValidator(_upstream)]
    merge_method: Literal["none", "merge", "squash", "rebase", "hardreset"] = "none"
    merge_unstable: bool = False
    assignees: Strings = ()
    reviewers: Strings = ()
    conflict_reviewers: Strings = ()
    auto_merge: bool = False
    auto_merge_hard_reset: bool = False

    @property
    def method(self) -> str:
        if self.merge_method == "none" and self.auto_merge:
            return "hardreset" if self.auto_merge_hard_reset else "merge"
        return self.merge_method


class _PullFile(_PullSection):
    version: Literal["1"]
    rules: Annotated[tuple[_Rule, ...], BeforeValidator(listed)]
    label: str = Field(default=":arrow_heading_down: pull", min_length=1)
    conflict_label: str = Field(default="merge-conflict", min_length=1)


def is_pull(data: bytes) -> bool:
    """Whether a file given with `--config` is pull's. Ours has neither key."""
    try:
        value = read_document(data, "").value
    except BadInput:
        return False
    return isinstance(value, dict) and bool(value.keys() & {"rules", "_extends"})


def read_pull(data: bytes, name: str, around: Surroundings) -> tuple[Config, list[str]]:
    """The config, and warnings about what pull passes over in silence."""
    document = _extended(read_document(data, name), around, _MOST_EXTENSIONS)
    file = validate(document, _PullFile)
    if not file.rules:
        document.complain(["rules"], "'rules' needs at least one rule.")
        document.raise_complaints()
    warnings = [f"{name}: {text}" for section in (file, *file.rules) for text in _unknown_keys(section)]
    syncs: dict[str, dict[str, Any]] = {}
    for rule in file.rules:
        sync = _sync(file, rule, around)
        if (sync["upstream"], sync["ref"].lower()) == (around.fork, rule.base.lower()):
            # An upstream may ship rules that name itself, for its forks to inherit.
            warnings.append(f"{name}: {rule.base} is its own upstream, so its rule is skipped.")
        elif rule.base not in around.branches:
            warnings.append(f"{name}: the fork has no branch {rule.base}, so its rule is skipped.")
        elif rule.base not in syncs:
            syncs[rule.base] = sync
        elif syncs[rule.base] != sync:
            longer = f"{rule.base}-from-{re.sub('[:/]', '-', rule.upstream)}"
            syncs.setdefault(longer, sync | {"name": longer})
    return validate(Document(name, {"syncs": list(syncs.values())}), Config), warnings


def _sync(file: _PullFile, rule: _Rule, around: Surroundings) -> dict[str, Any]:
    owner, _, branch = rule.upstream.rpartition(":")
    return {
        "upstream": around.relative(owner) if owner else around.fork,
        "ref": f"heads/{branch}" if branch.startswith(("tags/", "heads/", "refs/")) else branch,
        "branch": rule.base,
        "strategy": _STRATEGIES[rule.method],
        "keep": _BOTS_FILES if rule.base == around.default_branch else (),
        "land": "never" if rule.method == "none" else "when-green",
        "pull-request": {
            "title": f"[pull] {rule.base} from {rule.upstream}",
            "labels": [file.label],
            "assignees": rule.assignees,
            "reviewers": rule.reviewers,
            "conflict-label": file.conflict_label,
            "conflict-reviewers": rule.conflict_reviewers,
            "wait-for-checks": not rule.merge_unstable,
        },
    }


def _unknown_keys(section: _PullSection) -> Iterator[str]:
    known = [field.alias or name for name, field in type(section).model_fields.items()]
    for key in section.model_extra or ():
        yield f"unknown key '{key}' is ignored, as pull ignores it. {suggestion(key, known)}"


def _extended(document: Document, around: Surroundings, depth: int) -> Document:
    """A file's own top-level keys replace, whole, those of the file that it extends."""
    target = document.value.pop("_extends", None) if isinstance(document.value, dict) else None
    if target is None:
        return document
    found = _EXTENDS.fullmatch(str(target))
    if not found:
        raise BadInput(f"{document.name}: '_extends' takes REPO or OWNER/REPO, with :PATH or not.")
    if not depth:
        raise BadInput(f"{document.name}: '_extends' goes in a circle, or more than {_MOST_EXTENSIONS} files deep.")
    data = around.read(found["owner"], found["repository"], found["path"] or PULL_PATH)
    if data is None:
        raise BadInput(f"{document.name} extends {target}, which has no {found['path'] or PULL_PATH}.")
    base = _extended(read_document(data, str(target)), around, depth - 1)
    if not isinstance(base.value, dict):
        base.complain([], "the file takes keys with values.")
    base.raise_complaints()
    document.value = base.value | document.value
    return document
