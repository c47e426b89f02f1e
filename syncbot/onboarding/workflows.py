"""The workflows that `init` writes."""

import json
import re
import zlib
from collections.abc import Mapping
from importlib.resources import files

import yaml

from syncbot.onboarding.action_source import ActionSource

FOLDER = ".github/workflows"
_NAMES = ("syncbot.yml", "syncbot-check.yml", "syncbot-publish.yml", "syncbot-command.yml")
_PLACEHOLDER = re.compile(r"(^ *)?@([a-z-]+)@", re.MULTILINE)


def workflows(source: ActionSource, branch: str, syncs: bool, lands: bool = False, seed: str = "") -> dict[str, str]:
    """Paths to their text. `seed` picks the minute, since GitHub delays the schedules that all start on the hour."""
    minute = 5 + zlib.crc32(seed.encode(errors="replace")) % 50
    pattern = re.sub(r"([+!])", r"\\\1", branch)
    purpose = f"Stores the test results of {branch}, for changes to be compared with."
    triggers = f"push:\n  branches: [{json.dumps(pattern, ensure_ascii=False)}]"
    if syncs:
        purpose = f"Syncs the fork with upstream. On a push, only stores the test results of {branch}."
        triggers = f'schedule:\n  - cron: "{minute} */6 * * *"\nworkflow_dispatch:\n{triggers}'
    parts = yaml.safe_load(_template("parts.yml")) | {"syncbot": source.steps}
    given = {"purpose": purpose, "triggers": triggers, "minute": str(minute)}
    names = (*_NAMES, "syncbot-land.yml") if lands else _NAMES
    return {f"{FOLDER}/{name}": _fill(_template(name), parts, given) for name in names}


def _template(name: str) -> str:
    return (files("syncbot.onboarding") / "templates" / name).read_text(encoding="utf-8")


def _fill(template: str, parts: Mapping[str, str], given: Mapping[str, str]) -> str:
    """A part may hold other parts. What is `given` holds the user's words, and is not looked into."""

    def filled(found: re.Match[str]) -> str:
        indent, name = found[1] or "", found[2]
        text = given[name] if name in given else _fill(parts[name], parts, given)
        return "\n".join(indent + line for line in text.splitlines())

    return _PLACEHOLDER.sub(filled, template)
