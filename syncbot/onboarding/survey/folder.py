"""A project's files, read as leniently as a suggestion allows: one that cannot be parsed says nothing."""

import configparser
import posixpath
import tomllib
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from syncbot.git.checkout import Checkout

Table = dict[str, Any]


@dataclass(frozen=True)
class Folder:
    """The checkout's root, or a project inside it."""

    location: Path
    paths: Set[str]
    """The files under it that git does not ignore, relative to it."""
    name: str = ""
    """Its path in the checkout. Empty for the root."""

    @classmethod
    def of(cls, checkout: Checkout) -> "Folder":
        listed = checkout.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard") or ""
        return cls(checkout.root, frozenset(filter(None, listed.split("\0"))))

    def under(self, name: str) -> "Folder":
        paths = {path.removeprefix(f"{name}/") for path in self.paths if path.startswith(f"{name}/")}
        return Folder(self.location / name, paths, self.from_root(name))

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.name, path))

    def holds(self, path: str) -> bool:
        """Whether there is such a file or folder."""
        path = posixpath.normpath(path)
        return path in self.paths or any(each.startswith(f"{path}/") for each in self.paths)

    def text(self, path: str) -> str:
        with suppress(OSError):
            if path in self.paths:
                return (self.location / path).read_text(encoding="utf-8-sig", errors="replace")
        return ""

    def toml(self, path: str) -> Table:
        try:
            return tomllib.loads(self.text(path))
        except (ValueError, RecursionError):
            return {}

    def ini(self, path: str) -> Table:
        return parse_ini(self.text(path))

    @cached_property
    def pyproject(self) -> Table:
        return self.toml("pyproject.toml")

    def tool(self, *keys: str) -> Table:
        return table(self.pyproject, "tool", *keys)


def parse_ini(text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def table(parent: object, *keys: str) -> Table:
    """The table at the end of `keys`, or an empty one."""
    for key in keys:
        parent = parent.get(key) if isinstance(parent, dict) else None
    return parent if isinstance(parent, dict) else {}


def strings(value: object) -> list[str]:
    """The texts in a TOML list, or the lines of an INI value."""
    items = value.splitlines() if isinstance(value, str) else value if isinstance(value, list) else []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]
