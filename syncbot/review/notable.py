"""Files that are easy to miss in a large change, and that should not be."""

import re
from collections.abc import Iterator, Sequence

from syncbot.git.trees import is_binary
from syncbot.model.findings import Finding
from syncbot.model.history import Entry, FileChange
from syncbot.review.contents import Contents

LARGE_BYTES = 1 << 20
# Nobody writes a text file this large by hand, so it is not worth reading to find out.
_CERTAINLY_DATA = 50 << 20
_PATTERNS = {
    "workflow": r"^\.(github|gitea|forgejo)/(workflows|actions)/|(^|/)action\.ya?ml$|^\.gitlab-ci\.yml$|^\.circleci/",
    "dependency": (
        r"(^|/)(pyproject\.toml|setup\.(py|cfg)|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in)"
        r"|environment[^/]*\.ya?ml|Pipfile|[^/]*\.lock|pylock[^/]*\.toml|package(-lock)?\.json|pnpm-lock\.yaml|Cargo\.toml"
        r"|go\.(mod|sum)|Gemfile|pom\.xml|build\.gradle(\.kts)?|MODULE\.bazel|WORKSPACE|conanfile\.(py|txt)|vcpkg\.json"
        r"|\.gitmodules)$"
    ),
    "licence": r"(^|/)((?i:(un)?licen[cs]es?|copying|notice)([-_.][\w.-]*)?(?<!\.py)(?<!\.js)|LICENSES/[^/]*)$",
}


def notable_files(files: Sequence[FileChange], contents: Contents) -> Iterator[Finding]:
    for file in files:
        old, new = file.old, file.new
        pins = [entry.object[:8] if entry and entry.is_submodule else None for entry in (old, new)]
        if all(pins) and pins[0] != pins[1]:
            yield Finding("submodule", f"Moved from {pins[0]} to {pins[1]}.", file.path)
        elif any(pins):
            yield Finding("submodule", _what_happened(file), file.path)
        for kind, pattern in _PATTERNS.items():
            if any(entry and re.search(pattern, entry.path) for entry in (old, new)):
                yield Finding(kind, _what_happened(file), file.path)
        if new and not (old and old.object == new.object) and _is_large_binary(new, contents):
            size = f"It has {contents.size(new) / (1 << 20):.1f} MiB."
            yield Finding("large-binary", f"{_what_happened(file)} {size}", file.path)


def _is_large_binary(entry: Entry, contents: Contents) -> bool:
    size = contents.size(entry)
    return size >= _CERTAINLY_DATA or (size >= LARGE_BYTES and is_binary(contents.read(entry)))


def _what_happened(file: FileChange) -> str:
    if not file.old or not file.new:
        return "Added." if file.new else "Deleted."
    return "Changed." if file.old.path == file.new.path else f"Renamed from {file.old.path}."
