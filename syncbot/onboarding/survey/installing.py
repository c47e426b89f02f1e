"""What a job must install to test a project."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from syncbot.onboarding.survey import poetry
from syncbot.onboarding.survey.folder import Folder, strings, table
from syncbot.onboarding.survey.runners import Recipe, is_for_tests

Choices = Mapping[str, list[str]]
"""Named lists of requirements: extras, groups or files."""

_PYTEST = re.compile(r"pytest(?![\w.-])", re.IGNORECASE)
_REQUIREMENTS_FILE = re.compile(
    r"requirements[-_./](\w+)\.txt|(\w+)[-_./]requirements\.txt|requirements/(\w+)/requirements\.txt"
)
_NOT_A_PROJECT = re.compile(r"(?:^|/)(?:tests?|testing|docs?|examples?|samples?|templates?|benchmarks?|vendor)/|[{}]")


def members(root: Folder) -> list[Folder]:
    """The projects of a uv workspace. A root that is no project itself stands for those near the top."""
    nested = sorted(posixpath.dirname(path) for path in root.paths if path.endswith("/pyproject.toml"))
    if workspace := root.tool("uv", "workspace"):
        included, excluded = strings(workspace.get("members")), strings(workspace.get("exclude"))
        return [root.under(name) for name in nested if _fits(name, included) and not _fits(name, excluded)]
    if is_package(root) or "project" in root.pyproject:
        return []
    return [root.under(name) for name in nested if name.count("/") < 2 and not _NOT_A_PROJECT.search(f"{name}/")]


def is_package(folder: Folder) -> bool:
    """Whether it can be installed. An application may list its dependencies and no more."""
    if folder.tool("uv").get("package") is False or folder.tool("poetry").get("package-mode") is False:
        return False
    if "setup.py" in folder.paths or "build-system" in folder.pyproject:
        return True
    is_built_by_default = folder.holds("src") or folder.tool("setuptools") or folder.tool("uv").get("package")
    name = str(table(folder.pyproject, "project").get("name", "")).replace("-", "_")
    return "project" in folder.pyproject and bool(is_built_by_default or (name and _only_package(folder) == name))


def requirements(folder: Folder, recipe: Recipe) -> Iterator[str]:
    """The entries of `install`: what `recipe` asks for, and what the project's own lists call its tests' needs."""
    extras, groups, files = _extras(folder), _groups(folder), _requirements_files(folder)
    older_groups = _older_groups(folder)
    chosen = _for_tests([extras, groups, older_groups, files], must_find=not recipe.installs)
    wanted_extras = list(dict.fromkeys([*recipe.extras, *(name for name in chosen if name in extras)]))
    pyproject = shlex.quote(folder.from_root("pyproject.toml"))
    if is_package(folder):
        yield f"./{folder.name}".rstrip("/") + (f"[{','.join(wanted_extras)}]" if wanted_extras else "")
    elif "dependencies" in table(folder.pyproject, "project") or wanted_extras:
        yield f"-r {pyproject}"
        yield from (requirement for name in wanted_extras for requirement in extras.get(name, ()))
    else:
        yield from poetry.main_requirements(folder)
    for name in [*recipe.groups, *chosen]:
        if name in groups:
            yield f"--group {pyproject}:{name}" if folder.name else f"--group {name}"
        yield from older_groups.get(name, ())
        if name in files:
            yield f"-r {shlex.quote(folder.from_root(_files_by_name(folder)[name]))}"
    yield from poetry.group_requirements(folder)
    yield from recipe.requirements
    if "requirements.txt" in folder.paths and not (recipe.installs and is_package(folder)):
        yield f"-r {shlex.quote(folder.from_root('requirements.txt'))}"


def _for_tests(kinds: list[Choices], must_find: bool) -> list[str]:
    """The lists that are named for tests. If pytest is not in those, also the ones that have it, or else `dev`."""
    lists = [(name, entries) for choices in kinds for name, entries in choices.items()]
    named = [name for name, _ in lists if is_for_tests(name)]
    with_pytest = [name for name, entries in lists if any(map(_PYTEST.match, entries))]
    if not must_find or set(named) & set(with_pytest):
        return named
    if "dev" in with_pytest:
        return [*named, "dev"]
    return [*named, *with_pytest[:1]] or ["dev"]


def _extras(folder: Folder) -> Choices:
    declared = {
        **_extras_in_setup_py(folder),
        **table(folder.ini("setup.cfg"), "options.extras_require"),
        **folder.tool("poetry", "extras"),
        **table(folder.pyproject, "project", "optional-dependencies"),
    }
    return {name: strings(entries) for name, entries in declared.items()}


def _extras_in_setup_py(folder: Folder) -> Choices:
    """Those that are spelled out as a dict, in the call or in a variable of the same name."""
    extras = {}
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(folder.text("setup.py"))):
            if not isinstance(node, ast.keyword | ast.Assign) or not isinstance(node.value, ast.Dict):
                continue
            target = node.arg if isinstance(node, ast.keyword) else ast.unparse(node.targets[0])
            if str(target).lower().startswith("extras"):
                for key, value in zip(node.value.keys, node.value.values, strict=True):
                    if isinstance(key, ast.Constant):
                        texts = (part.value for part in ast.walk(value) if isinstance(part, ast.Constant))
                        extras[str(key.value)] = strings(list(texts))
    return extras


def _groups(folder: Folder) -> Choices:
    return {name: strings(entries) for name, entries in table(folder.pyproject, "dependency-groups").items()}


def _older_groups(folder: Folder) -> Choices:
    """uv's and PDM's own tables, which `--group` does not read."""
    groups = {"dev": folder.tool("uv").get("dev-dependencies"), **folder.tool("pdm", "dev-dependencies")}
    return {name: strings(entries) for name, entries in groups.items()}


def _requirements_files(folder: Folder) -> Choices:
    return {name: strings(folder.text(path)) for name, path in _files_by_name(folder).items()}


def _files_by_name(folder: Folder) -> dict[str, str]:
    """`requirements-test.txt`, `requirements/test.txt` and `test/requirements.txt` are all `test`."""
    found = filter(None, map(_REQUIREMENTS_FILE.fullmatch, sorted(folder.paths)))
    return {"".join(filter(None, file.groups())): file[0] for file in found}


def _only_package(folder: Folder) -> str | None:
    """The one top-level package, which setuptools finds by itself."""
    packages = {path.partition("/")[0] for path in folder.paths if re.fullmatch(r"\w+/.*\.py", path)}
    packages = {name for name in packages if not _NOT_A_PROJECT.search(f"{name}/")}
    return packages.pop() if len(packages) == 1 else None


def _fits(path: str, patterns: list[str]) -> bool:
    """In uv's patterns, `*` stops at a slash and `**` does not."""
    tidied = map(posixpath.normpath, patterns)
    return any(fnmatchcase(path, each) and ("**" in each or each.count("/") == path.count("/")) for each in tidied)
