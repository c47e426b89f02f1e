"""A job's virtual environment.

The cache holds only other people's packages. Each job gets its own copy, and the project is installed into that copy
from the job's own checkout. So the code under test is never a stale install, and no job can spoil the next one's.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from syncbot.model.jobs import Job, JobOutcome
from syncbot.process import folders
from syncbot.process.locks import locked
from syncbot.runner.task import Halt
from syncbot.runner.variables import for_install
from syncbot.runner.worker.interpreter import uv
from syncbot.runner.worker.workspace import Ran, Workspace

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Larger files are compiled libraries: gigabytes with CUDA, and nothing that a test edits.
_LARGEST_COPIED = 1 << 20
_PLAIN_WORD = re.compile(r"[\w./][^;@]*[\w\]*./]|[\w.]")


def install(space: Workspace, job: Job, python: Path) -> dict[str, str]:
    """Make the job's environment, and return the variables that activate it."""
    venv = space.root / "venv"
    wanted = for_install(space.environ) | dict(job.env)
    arguments = requirements(job.install, space.checkout)
    env = {**space.env, **wanted, "UV_CACHE_DIR": str(space.cache / "uv"), "UV_LINK_MODE": "copy"}
    installer = _Installer(space, env, job.timeout_seconds)
    if wanted.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
        arguments = ["--no-index", *arguments]
    command = ["pip", "install", "--python", str(venv), *arguments]
    # Unpinned requirements move on once a week.
    week = int(time.time() // folders.WEEK)
    named = _named_files(arguments, space.checkout)
    key = json.dumps([str(python.resolve()), python.stat().st_mtime, arguments, named, sorted(wanted.items()), week])
    cached = space.cache / "environments" / hashlib.sha256(key.encode()).hexdigest()[:24]

    # Jobs that need the same environment wait for the first to build it.
    with locked(cached.with_suffix(".lock"), watch=space.channel.watch):
        if fresh := not (cached / "pyvenv.cfg").exists():
            space.channel.log.note(f"building an environment for {python}")
            installer.must("venv", "--quiet", "--relocatable", "--no-project", "--python", str(python), str(venv))
            # While the index is down, what uv has cached will do.
            first = installer.run(*command, "--compile-bytecode")
            if first.code and installer.run(*command, "--compile-bytecode", "--offline", quiet=True).code == 0:
                space.channel.log.note("the index failed, so the packages came from uv's cache")
            else:
                installer.check(first)
            _keep(venv, cached, installer)
    if not fresh:
        space.channel.log.note(f"using the cached environment for {python}")
        _copy(cached, venv)
        # Only the project is missing, and its build back end is in uv's cache, so the index is seldom needed.
        if installer.run(*command, "--offline", quiet=True).code != 0:
            installer.must(*command)
    return {"PATH": os.pathsep.join([str(venv / "bin"), space.env["PATH"]]), "VIRTUAL_ENV": str(venv)}


def requirements(entries: Sequence[str], checkout: Path) -> list[str]:
    """uv's arguments. A folder is installed editable, so that coverage reports name the checkout's files."""
    arguments = []
    for entry in map(str.strip, entries):
        if entry.startswith("-"):
            try:
                arguments += shlex.split(entry)
            except ValueError:
                raise Halt(JobOutcome.ERRORED, f"a quote is not closed in the requirement {entry}") from None
            continue
        several = all(map(_PLAIN_WORD.fullmatch, entry.split())) and not (checkout / _without_extras(entry)).exists()
        for word in entry.split() if several else [entry]:
            is_folder = (word.startswith(".") or "/" in word) and (checkout / _without_extras(word)).is_dir()
            arguments += ["--editable", word] if is_folder else [word]
    return arguments


@dataclass(frozen=True)
class _Installer:
    space: Workspace
    env: dict[str, str]
    timeout: float

    def run(self, *args: str, quiet: bool = False) -> Ran:
        return self.space.run([uv(), "--no-python-downloads", "--no-progress", *args], self.env, self.timeout, quiet)

    def must(self, *args: str) -> None:
        self.check(self.run(*args))

    def check(self, ran: Ran) -> None:
        if ran.code is None:
            raise Halt(JobOutcome.TIMED_OUT, f"the install took more than {self.timeout / 60:g} minutes")
        if ran.code:
            start = re.search(r"^\s*(error:|\u00d7)", ran.output, re.MULTILINE)
            reason = re.sub(r"[\u00d7\u2500-\u25ff]", " ", ran.output[start.end() :]) if start else ran.last_line
            raise Halt(JobOutcome.ERRORED, f"the install failed: {' '.join(reason.split())[:300]}")


def _keep(venv: Path, cached: Path, installer: _Installer) -> None:
    """Store a copy without what came from this machine's disk, whose next version may have the same number."""
    folders.sweep(cached.parent, 2 * folders.WEEK)
    with folders.temporary(cached.parent, "new-") as staging:
        _copy(venv, staging / "venv")
        records = staging.glob("venv/lib/*/site-packages/*.dist-info/direct_url.json")
        if local := [record.parent.name.partition("-")[0] for record in records if b'"file:' in record.read_bytes()]:
            installer.must("pip", "uninstall", "--quiet", "--python", str(staging / "venv"), *local)
        folders.remove(cached)
        (staging / "venv").rename(cached)


def _copy(source: Path, target: Path) -> None:
    def file(old: str, new: str) -> None:
        if Path(old).stat().st_size > _LARGEST_COPIED:
            with suppress(OSError):
                os.link(old, new)
                return
        # With its date, or Python would take its compiled form for stale.
        shutil.copy2(old, new)

    shutil.copytree(source, target, symlinks=True, copy_function=file)


def _named_files(arguments: Sequence[str], checkout: Path) -> list[str]:
    """Digests of the files that say what else gets installed, so that a dependency which is dropped really goes."""
    found = []
    for argument in arguments:
        path = checkout / _without_extras(argument.partition("=")[2] if argument.startswith("--") else argument)
        with suppress(OSError):
            inside = [*(path / name for name in _PROJECT_FILES), *path.glob("requirements*.txt"), *path.glob("*.whl")]
            for file in filter(Path.is_file, [path, *sorted(inside)]):
                with file.open("rb") as content:
                    found.append(hashlib.file_digest(content, "sha256").hexdigest())
    return found


def _without_extras(requirement: str) -> str:
    return re.sub(r"\[[^\]]*\]$", "", requirement)[:255]
