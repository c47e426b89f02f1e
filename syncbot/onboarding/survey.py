"""What a checkout says about how its project is tested."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from syncbot.git.checkout import Checkout

_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*\.py|[^/]*_test\.py|conftest\.py|pytest\.ini)")
_PACKAGE = re.compile(r"((?:src/)?(\w+))/__init__\.py", re.ASCII)
_NOT_SOURCE = {"test", "tests", "testing", "docs", "examples", "benchmarks", "scripts"}
_TEST_EXTRAS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "test-requirements.txt")


@dataclass(frozen=True)
class Pytest:
    install: tuple[str, ...]
    sources: tuple[str, ...]
    """The folders to measure coverage in."""


def find_pytest(checkout: Checkout) -> Pytest | None:
    listed = checkout.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard") or ""
    paths = set(listed.split("\0"))
    project = _pyproject(checkout)
    if "pytest" not in _table(project, "tool") and not any(map(_TEST_FILE.fullmatch, paths)):
        return None
    install = []
    if "setup.py" in paths or project.keys() & {"project", "build-system"}:
        extra = _for_tests(_table(_table(project, "project"), "optional-dependencies"))
        install.append(f".[{extra}]" if extra else ".")
    if group := _for_tests(_table(project, "dependency-groups")):
        install.append(f"--group {group}")
    install += [f"-r {name}" for name in _REQUIREMENTS if name in paths]
    packages = filter(None, map(_PACKAGE.fullmatch, sorted(paths)))
    sources = tuple(package[1] for package in packages if package[2] not in _NOT_SOURCE)
    return Pytest((*install, "pytest", "pytest-cov"), sources or (".",))


def _pyproject(checkout: Checkout) -> dict[str, Any]:
    try:
        return tomllib.loads((checkout.root / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := parent.get(key), dict) else {}


def _for_tests(choices: dict[str, Any]) -> str | None:
    return next((name for name in _TEST_EXTRAS if name in choices), None)
