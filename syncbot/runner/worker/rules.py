"""Running the command of a `resolve` rule, and reading back the conflicted files and nothing else."""

import base64
import os
import re
import shlex
import shutil
import time
from pathlib import Path

from syncbot.model.jobs import HookOutcome
from syncbot.model.resolving import INPUTS, MOST_ANSWER_BYTES, RESULT, SIDES, RuleAnswer
from syncbot.runner.task import RuleWork
from syncbot.runner.worker.precommit import CONFIG, PreCommit, hooks_in
from syncbot.runner.worker.workspace import Workspace

_PLACEHOLDER = re.compile(r"""(["']?)%([OABLPSXY])\1""")


def run_rule(space: Workspace, work: RuleWork) -> RuleAnswer:
    run = _RuleRun(space, work)
    {"format": run.format, "regenerate": run.regenerate, "driver": run.drive}[work.kind]()
    return RuleAnswer(run.files, run.failures)


class _RuleRun:
    def __init__(self, space: Workspace, work: RuleWork) -> None:
        self._space, self._work = space, work
        self._deadline = time.monotonic() + work.timeout_seconds
        self._inputs = space.root / "inputs"
        self.files: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        if (space.checkout / INPUTS).is_dir():
            shutil.move(space.checkout / INPUTS, self._inputs)

    def format(self) -> None:
        for side in SIDES:
            paths = [path for path in self._work.paths if path not in self.failures]
            if not paths:
                return
            self._lay_out(side)
            if self._work.run is None:
                self._run_hooks(paths)
            elif failure := self._format_with_command(paths):
                self._find_culprits(side, paths, failure)
            for number, path in enumerate(self._work.paths):
                self._read(f"{side}/{number}", path, self._space.checkout / path)

    def regenerate(self) -> None:
        assert self._work.run
        for path in self._work.paths:
            os.utime(self._space.checkout / path, (0, 0))
        failure = self._bash(self._work.run)
        for number, path in enumerate(self._work.paths):
            file = self._space.checkout / path
            if failure or (file.exists() and file.stat().st_mtime == 0):
                self.failures[path] = failure or "did not write the file"
            self._read(f"{RESULT}/{number}", path, file)

    def drive(self) -> None:
        assert self._work.run
        for number, path in enumerate(self._work.paths):
            base, ours, theirs = (self._inputs / side / str(number) for side in SIDES)
            words = {"O": base, "A": ours, "B": theirs, "P": path, "L": 7, "S": "base", "X": "fork", "Y": "upstream"}
            if failure := self._bash(_filled_in(self._work.run, {key: str(word) for key, word in words.items()})):
                self.failures[path] = failure
            self._read(f"{RESULT}/{number}", path, ours)

    def _lay_out(self, side: str) -> None:
        for number, path in enumerate(self._work.paths):
            file = self._space.checkout / path
            if file.is_symlink() or not file.resolve().is_relative_to(self._space.checkout.resolve()) or file.is_dir():
                self.failures[path] = "found no regular file there in upstream's tree"
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._inputs / side / str(number), file)

    def _format_with_command(self, paths: list[str]) -> str:
        assert self._work.run
        names = (f"./{path}" if path.startswith("-") else path for path in paths)
        return self._bash(f"{self._work.run.rstrip()} {shlex.join(names)}")

    def _find_culprits(self, side: str, paths: list[str], failure: str) -> None:
        """One file that a formatter cannot parse should not cost the others their turn."""
        self._lay_out(side)
        for path in paths:
            if own := (self._format_with_command([path]) if len(paths) > 1 else failure):
                self.failures[path] = own

    def _run_hooks(self, paths: list[str]) -> None:
        """A hook that changes a file also fails, so only one that cannot run at all counts as a failure."""
        file = self._space.checkout / CONFIG
        config = file.read_text(errors="surrogateescape") if file.is_file() else None
        if config is None or PreCommit(self._space, (), self._time_left).objection_to(config):
            self.failures |= dict.fromkeys(paths, f"has no `run`, and upstream has no valid {CONFIG} there")
            return
        for hook in hooks_in(config):
            answer = PreCommit(self._space, self._work.skip, self._time_left).run(hook, paths)
            if answer.outcome is HookOutcome.ERRORED or not self._time_left:
                why = f"could not run the hook {hook.name}" if self._time_left else "ran out of time"
                self.failures |= dict.fromkeys(paths, why)
                return

    def _bash(self, script: str) -> str:
        """Why it failed, if it did."""
        if not self._time_left:
            return "ran out of time"
        ran = self._space.bash(script, self._space.env, self._time_left)
        return "" if ran.code == 0 else ": ".join(filter(None, [ran.ending, ran.last_line]))

    def _read(self, name: str, path: str, file: Path) -> None:
        if path in self.failures:
            return
        if file.is_symlink() or not file.is_file() or not file.resolve().is_relative_to(self._space.root.resolve()):
            self.failures[path] = "left no regular file there"
        elif 2 * file.stat().st_size + sum(map(len, self.files.values())) > MOST_ANSWER_BYTES:
            self.failures[path] = "gave more than the limit for a rule's answer"
        else:
            self.files[name] = base64.b64encode(file.read_bytes()).decode()

    @property
    def _time_left(self) -> float:
        return max(0, self._deadline - time.monotonic())


def _filled_in(command: str, words: dict[str, str]) -> str:
    """As git fills in a merge driver's command. A path stays one word, whether or not the command quotes it."""
    return _PLACEHOLDER.sub(lambda found: shlex.quote(words[found[2]]), command)
