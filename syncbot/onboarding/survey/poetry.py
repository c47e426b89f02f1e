"""Poetry's dependency tables, as the requirements that pip and uv take."""

import re
from collections.abc import Iterator

from syncbot.onboarding.survey.folder import Folder, Table, strings, table

_NOT_FOR_TESTS = re.compile(r"doc.*|lint.*|typ(?:e|es|ing)|mypy|format.*|style|release|build|bench.*|pre-commit")
_CONSTRAINT = re.compile(r"(\^|~=|~|[<>!=]=|[<>=])?\s*(\d[\w.*+!-]*)")


def group_requirements(folder: Folder) -> list[str]:
    """Of the groups that `poetry install` takes, or that are for tests, less those that are plainly for other work."""
    poetry = folder.tool("poetry")
    tables = [table(poetry, "dev-dependencies")]
    for name in table(poetry, "group"):
        group = table(poetry, "group", name)
        if "test" in name or not (group.get("optional") or _NOT_FOR_TESTS.fullmatch(name)):
            tables.append(table(group, "dependencies"))
    return [requirement for each in tables for requirement in _requirements(folder, each)]


def main_requirements(folder: Folder) -> list[str]:
    """For a project that is no package, and so cannot bring them along."""
    return list(_requirements(folder, folder.tool("poetry", "dependencies")))


def python_versions(folder: Folder) -> str:
    return _specifier(str(folder.tool("poetry", "dependencies").get("python", "")))


def _requirements(folder: Folder, dependencies: Table) -> Iterator[str]:
    for name, value in dependencies.items():
        for choice in value if isinstance(value, list) else [value]:
            details = choice if isinstance(choice, dict) else {"version": choice}
            if name != "python" and not details.get("optional"):
                yield _requirement(folder, name, details)


def _requirement(folder: Folder, name: str, details: Table) -> str:
    extras = ",".join(strings(details.get("extras")))
    extras = extras and f"[{extras}]"
    if "path" in details:
        return f"./{folder.from_root(str(details['path']))}{extras}"
    if "git" in details:
        revision = next((f"@{details[key]}" for key in ("rev", "tag", "branch") if key in details), "")
        source = f" @ git+{details['git']}{revision}"
    elif "url" in details:
        source = f" @ {details['url']}"
    else:
        source = _specifier(str(details.get("version", "*")))
    markers = " and ".join(_markers(details))
    return f"{name}{extras}{source}" + (markers and f" ; {markers}")


def _markers(details: Table) -> Iterator[str]:
    if "markers" in details:
        yield f"({details['markers']})"
    if "platform" in details:
        yield f"sys_platform == '{details['platform']}'"
    for operator, version in _CONSTRAINT.findall(_specifier(str(details.get("python", "")))):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        yield f"{variable} {operator} '{version}'"


def _specifier(constraint: str) -> str:
    """A specifier cannot say `or`, so of several ranges the last, and newest, is taken."""
    clauses = []
    for operator, version in _CONSTRAINT.findall(constraint.rpartition("|")[2]):
        if operator in ("^", "~"):
            clauses += [f">={version}", f"<{_next_breaking(operator, version)}"]
        else:
            clauses.append(("==" if operator in ("", "=") else operator) + version)
    return ",".join(clauses)


def _next_breaking(operator: str, version: str) -> str:
    """`^` keeps the first number that is not 0, and `~` keeps the first two."""
    numbers = [int(number) for number in re.split(r"[^\d.]", version)[0].split(".") if number]
    if operator == "~":
        kept = numbers[:2]
    else:
        kept = numbers[: next((place + 1 for place, number in enumerate(numbers) if number), None)]
    return ".".join(map(str, [*kept[:-1], kept[-1] + 1]))
