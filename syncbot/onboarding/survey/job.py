"""The job that `init` suggests."""

import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from syncbot.git.checkout import Checkout
from syncbot.onboarding.survey import installing, measuring, poetry
from syncbot.onboarding.survey.folder import Folder, table
from syncbot.onboarding.survey.runners import Recipe, recipes

_PYTEST_FILE = re.compile(r"(.*/)?(conftest\.py|pytest\.ini|pytest\.toml)")
_VERSION_FROM_GIT = re.compile(
    r"setuptools[-_]scm|use_scm_version|hatch[-_]vcs|flit[-_]scm|versioningit|versioneer|dunamai|\bpbr\b"
    r"""|dynamic[-_]versioning|git[-_]versioning|source\s*=\s*["']scm"""
)


@dataclass(frozen=True)
class SuggestedJob:
    install: tuple[str, ...]
    run: str
    env: Mapping[str, str]
    reports: tuple[str, ...]
    python: str | None
    """The versions that the project takes, if ours is not among them."""
    history: bool
    submodules: bool


def suggest_job(checkout: Checkout) -> SuggestedJob | None:
    """None if there is no sign of a suite that pytest can run."""
    root = Folder.of(checkout)
    if not _has_tests(root):
        return None
    members, known = installing.members(root), recipes(root)
    script = measuring.script(root, members, [command for recipe in known for command in recipe.commands])
    recipe = next((recipe for recipe in known if recipe.installs), Recipe())
    install = list(installing.requirements(root, recipe))
    for member in members:
        install += installing.requirements(member, Recipe())
    return SuggestedJob(
        install=tuple(dict.fromkeys([*install, *script.needs])),
        run=script.text,
        env=recipe.env,
        reports=script.reports,
        python=_other_python([root, *members]),
        history=any(map(_takes_version_from_git, [root, *members])),
        # A submodule that the user has not checked out is not needed for their tests either.
        submodules=any((root.location / path / ".git").exists() for path in _submodules(root)),
    )


def _has_tests(root: Folder) -> bool:
    if "pytest" in root.tool():
        return True
    return any(measuring.TEST_FILE.fullmatch(path) or _PYTEST_FILE.fullmatch(path) for path in root.paths)


def _other_python(folders: Sequence[Folder]) -> str | None:
    wanted = (
        str(table(folder.pyproject, "project").get("requires-python") or poetry.python_versions(folder))
        for folder in folders
    )
    try:
        versions = SpecifierSet(",".join(wanted))
    except InvalidSpecifier:
        return None
    return None if versions.contains(platform.python_version(), prereleases=True) else str(versions)


def _takes_version_from_git(folder: Folder) -> bool:
    return any(_VERSION_FROM_GIT.search(folder.text(path)) for path in ("pyproject.toml", "setup.py", "setup.cfg"))


def _submodules(root: Folder) -> list[str]:
    return re.findall(r"^\s*path\s*=\s*(.*\S)", root.text(".gitmodules"), re.MULTILINE)
