"""The manual's examples are run, and its links are followed."""

import re
import shlex
from pathlib import Path

import click
import pytest
import yaml

from syncbot.cli.main import COMMANDS, syncbot
from syncbot.config.hooks import read_ci
from syncbot.config.json_schema import json_schema
from syncbot.config.schema import read_config

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
MANUAL = "\n".join(PAGES.values())
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def options_of(name):
    command = syncbot.get_command(click.Context(syncbot), name)
    assert command, f"there is no command {name}"
    return {option for parameter in command.params for option in parameter.opts if option.startswith("--")}


@pytest.mark.parametrize("text", [text for language, text in FENCED.findall(MANUAL) if language == "yaml"])
def test_each_yaml_example_is_valid(text):
    document = yaml.safe_load(text)
    if "permissions" in document:
        inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
        steps = [step for job in document["jobs"].values() for step in job["steps"]]
        assert {name for step in steps for name in step["with"]} <= set(inputs)
    elif "ci" in document:
        assert read_ci(text.encode()).model_fields_set == set(document["ci"])
    else:
        assert len(read_config(text.encode(), "example").model_fields_set) == len(document)


@each_page
def test_each_command_line_uses_real_commands_and_options(page):
    code = re.findall(r"`(syncbot [^`\n]+)`", FENCED.sub("", PAGES[page]))
    for language, text in FENCED.findall(PAGES[page]):
        if language in ("sh", "console", "crontab", "ini"):
            code += re.findall(r"(?:^|[ /])(syncbot [^#\n]+)", text.replace("\\\n", ""), re.MULTILINE)
    for line in code:
        _, name, *words = shlex.split(line)
        used = {word.strip("[]").partition("=")[0] for word in words if word.lstrip("[").startswith("--")}
        assert name == "COMMAND" or used <= options_of(name), line


def test_every_command_option_and_config_key_is_in_the_manual():
    schema = json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    names = {*COMMANDS, *keys, *(option for name in COMMANDS for option in options_of(name))}
    assert [name for name in sorted(names) if not re.search(rf"[`\s.{{\[]{name}[`\s:\]]", MANUAL)] == []


@each_page
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCED.sub("", PAGES[page])):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_pages_are_found():
    assert len(PAGES) > 10


def test_the_design_names_only_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", PAGES[ROOT / "docs/design.md"])
    folders = (ROOT, ROOT / "syncbot", ROOT / "syncbot/flows")
    paths = [name for name in named if name.endswith(("/", ".py"))]
    assert paths and [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
