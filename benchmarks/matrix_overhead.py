"""A whole sync, with a stored baseline and a warm cache, as a multiple of its test command run by hand.

    python benchmarks/matrix_overhead.py UPSTREAM FORK 'pytest --cov=package --cov-report=xml' [--rounds 5]

FORK is copied and left alone. It must be two or more commits behind UPSTREAM, and the command must pass and write
coverage.xml. Each round times one sync that merges, tests, compares coverage and lands, and one run of the command in
a checkout of the same tree that has been used before, so that its bytecode is cached. They swap places each round,
and the ratio is the median of the rounds' own.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Timed(NamedTuple):
    wall: float
    cpu: float
    output: str


def timed(argv: Sequence[object], cwd: Path) -> Timed:
    env = os.environ | {"SYNCBOT_CACHE_DIR": str(cwd / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([str(word) for word in argv], cwd=cwd, env=env, capture_output=True, text=True, timeout=3600)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Timed(wall, cpu, done.stdout)


def sync(folder: Path, upstream: Path, command: str, land: str, *options: str) -> Timed:
    config = {
        "syncs": [{"upstream": str(upstream), "land": land}],
        "pre-commit": False,
        "jobs": {"tests": {"run": command, "reports": ["coverage.xml"]}},
    }
    (folder / "syncbot.yml").write_text(json.dumps(config))
    shared = ["--repo", folder / "fork.git", "--config=syncbot.yml", "--out=run", "--json"]
    return timed([sys.executable, "-m", "syncbot", "sync", *shared, *options], folder)


def timed_sync(folder: Path, upstream: Path, command: str) -> Timed:
    for name in ("fork.git", "cache", "run"):
        shutil.rmtree(folder / name)
    for name in ("fork.git", "cache"):
        shutil.copytree(folder / "start" / name, folder / name)
    result = sync(folder, upstream, command, "when-green")
    (report,) = json.loads(result.output)["syncs"]
    logs = list(folder.glob("run/jobs/**/log.txt"))
    if report["outcome"] != "landed" or not report["coverage"]["base"] or len(logs) != 1:
        sys.exit(f"The sync was to run one job against a stored baseline and land. It ran {len(logs)}:\n{report}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("upstream", type=lambda path: Path(path).resolve())
    parser.add_argument("fork", type=lambda path: Path(path).resolve())
    parser.add_argument("command")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    upstream, command = arguments.upstream, arguments.command
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        timed(["git", "clone", "--bare", arguments.fork, "fork.git"], folder)
        # Proposing all but upstream's last commit stores the fork's baseline, and leaves the real candidate untested.
        almost = timed(["git", "-C", upstream, "rev-parse", "HEAD~1"], folder).output.strip()
        sync(folder, upstream, command, "never", "--to", almost)
        for name in ("fork.git", "cache"):
            shutil.copytree(folder / name, folder / "start" / name)
        timed_sync(folder, upstream, command)
        timed(["git", "clone", "fork.git", "checkout"], folder)
        turns = {
            "sync": lambda: timed_sync(folder, upstream, command),
            "by hand": lambda: timed(["bash", "-c", command], folder / "checkout"),
        }
        turns["by hand"]()
        rounds = [{name: turns[name]() for name in sorted(turns, reverse=bool(n % 2))} for n in range(arguments.rounds)]
    print(f"{'':6}{'sync':>8}{'by hand':>10}{'ratio':>8}   range over {len(rounds)} rounds")
    for clock in ("wall", "cpu"):
        ours, theirs = ([getattr(times[name], clock) for times in rounds] for name in turns)
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        medians = f"{statistics.median(ours):7.1f}s{statistics.median(theirs):9.1f}s{statistics.median(ratios):8.2f}"
        print(f"{clock:6}{medians}   {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
