"""`syncbot coverage` against diff-cover on a generated million-line Cobertura report, and then at ten times the size.

    python benchmarks/coverage_speed.py [--files 5000] [--runs 3]

Each file has 200 measured lines, one in six of them a branch, and the change edits a tenth of the files. Times are CPU
seconds of the whole command with its children, the best of the runs. Memory is the largest process's peak.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LINES = 200
EDITED = range(50, 60)
SYNCBOT = [sys.executable, "-m", "syncbot", "coverage", "head.xml", "--base=HEAD~1", "--json", "--out=run"]
DIFF_COVER = [
    *(sys.executable, "-m", "diff_cover.diff_cover_tool", "head.xml"),
    *("--compare-branch=HEAD~1", "--branch-coverage", "--format=json:peer.json"),
]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def path_of(index: int) -> str:
    return f"src/package{index // 50}/module{index}.py"


def history(files: int) -> Iterator[str]:
    """Two commits, for git fast-import."""
    for step in (1, 10):
        yield "commit refs/heads/main\ncommitter A <a@example.invalid> 1700000000 +0000\ndata 0\n"
        for index in range(0, files, step):
            text = "".join(f"v{n} = {step if n in EDITED else index}\n" for n in range(1, LINES + 1))
            yield f"M 100644 inline {path_of(index)}\ndata {len(text)}\n{text}\n"


def report(files: int, root: Path) -> Iterator[str]:
    dice = random.Random(0)
    yield f'<?xml version="1.0" ?>\n<coverage><sources><source>{root}</source></sources><packages><package><classes>\n'
    for index in range(files):
        yield f'<class name="module{index}.py" filename="{path_of(index)}"><methods/><lines>\n'
        for number in range(1, LINES + 1):
            hits, branch = int(dice.random() < 0.7), ""
            if dice.random() < 1 / 6:
                taken = dice.choice((1, 2)) * hits
                missing = ",".join(str(number + distance) for distance in (1, dice.randrange(2, 12))[taken:])
                branch = f' branch="true" condition-coverage="{50 * taken}% ({taken}/2)"'
                branch += f' missing-branches="{missing}"' if missing else ""
            yield f'\t\t\t<line number="{number}" hits="{hits}"{branch}/>\n'
        yield "</lines></class>\n"
    yield "</classes></package></packages></coverage>\n"


def build(root: Path, files: int, env: dict[str, str]) -> None:
    subprocess.run(["git", "init", "-q", "-b", "main", root], env=env, check=True)
    with subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=root, env=env, stdin=subprocess.PIPE, text=True
    ) as git:
        assert git.stdin
        git.stdin.writelines(history(files))
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=root, env=env, check=True)
    with (root / "head.xml").open("w") as file:
        file.writelines(report(files, root))
    # Files that were written in the same second as the index would be hashed again by every `git status`.
    subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=root, env=env, check=True)


def measure(command: list[str], root: Path, env: dict[str, str]) -> Cost:
    with (root / "stdout").open("w") as stdout, subprocess.Popen(command, cwd=root, env=env, stdout=stdout) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{command} exited with {child.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))


def compare(commands: dict[str, list[str]], files: int, runs: int) -> dict[str, Cost]:
    """The commands take turns, so that a busy spell on the machine slows them alike."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project").resolve()
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "SYNCBOT_CACHE_DIR": f"{scratch}/cache"}
        build(root, files, env)
        print(f"{files * LINES:,} lines in {files:,} files, {(root / 'head.xml').stat().st_size / 1e6:.0f} MB")
        rounds = [{name: measure(command, root, env) for name, command in commands.items()} for _ in range(runs)]
        check(root, files)
    costs = {name: min(costs[name] for costs in rounds) for name in commands}
    for name, cost in costs.items():
        print(f"  {name:<28}{cost.seconds:7.2f} s{cost.mebibytes:7.0f} MiB")
    return costs


def check(root: Path, files: int) -> None:
    """A fast wrong answer counts for nothing."""
    ours = json.loads((root / "stdout").read_text())["coverage"]
    assert ours["head"]["lines"] == files * LINES
    if (root / "peer.json").exists():
        theirs, patch = json.loads((root / "peer.json").read_text()), ours["patch"]
        assert patch["lines"] == theirs["total_num_lines"]
        assert patch["lines"] - patch["hits"] == theirs["total_num_violations"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    both = [*SYNCBOT, "--base-report=head.xml"]
    commands = {"diff-cover": DIFF_COVER, "syncbot, with a base report": both, "syncbot": SYNCBOT}
    small = compare(commands, options.files, options.runs)
    large = compare({"syncbot": SYNCBOT}, options.files * 10, options.runs)["syncbot"]
    ours, peer = small["syncbot"], small["diff-cover"]
    speed, memory = peer.seconds / ours.seconds, ours.mebibytes / peer.mebibytes
    print(f"{speed:.1f}x as fast as diff-cover, in {memory:.0%} of its memory")
    time, memory = large.seconds / ours.seconds, large.mebibytes / ours.mebibytes
    print(f"At ten times the size: {time:.1f}x the time, {memory:.1f}x the memory")


if __name__ == "__main__":
    main()
