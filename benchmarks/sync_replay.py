"""Replay upstream's last steps into a folder, then run with nothing to do: syncbot beside Copybara, in CPU time."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from sync_rig import ENV, Cost, copy_of, git, measure, median, row, syncbot

INTO = "third_party/upstream"
NOTHING_TO_DO = 4


def copybara(prefix: Path, upstream: Path, fork: Path, home: Path, options: argparse.Namespace) -> Cost:
    excluded = json.dumps([f"{folder}/**" for folder in options.exclude])
    before, after = map(json.dumps, options.replace)
    home.mkdir(exist_ok=True)
    (home / "copy.bara.sky").write_text(f"""\
core.workflow(
    name = "default",
    mode = "ITERATIVE",
    origin = git.origin(url = "{upstream.as_uri()}", ref = "main", first_parent = True),
    destination = git.destination(url = "{fork.as_uri()}", fetch = "main", push = "main"),
    origin_files = glob(["**"], exclude = {excluded}),
    destination_files = glob(["{INTO}/**"]),
    authoring = authoring.pass_thru("Benchmark <benchmark@example.invalid>"),
    transformations = [
        core.replace(before = {before}, after = {after}, paths = glob(["**{options.suffix}"])),
        core.move("", "{INTO}"),
    ],
)
""")
    command = [prefix / "bin/copybara", "migrate", "copy.bara.sky", "--ignore-noop", "--output-root", home / "cache"]
    command += ["--git-committer-name", "Benchmark", "--git-committer-email", "benchmark@example.invalid"]
    # Its own Java, but the same git as syncbot.
    env = {"CONDA_PREFIX": str(prefix), "HOME": str(home), "PATH": f"{prefix}/lib/jvm/bin:{ENV['PATH']}"}
    return measure(command, home, env, (0, NOTHING_TO_DO))


def seed(upstream: Path, scratch: Path, rule: dict[str, object], steps: int) -> Path:
    """A fork with one commit, which imports upstream as it was `steps` ago and says so in Copybara's trailer."""
    start = git(upstream, "rev-parse", f"main~{steps}")
    snapshot = git(upstream, "commit-tree", "-m", "Snapshot", f"{start}^{{tree}}")
    source, fork = copy_of(upstream, scratch / "snapshot.git", snapshot), scratch / "seed.git"
    git(scratch, "init", "--quiet", "--bare", "--initial-branch=main", fork)
    syncbot("sync", fork, {**rule, "upstream": source.as_uri()}, scratch / "seed-cache")
    first = git(fork, "commit-tree", "-m", f"Import upstream\n\nGitOrigin-RevId: {start}", "main^{tree}")
    git(fork, "update-ref", "refs/heads/main", first)
    return fork


def main(options: argparse.Namespace, scratch: Path) -> None:
    upstream = scratch / "upstream.git"
    git(scratch, "clone", "--quiet", "--bare", options.upstream.resolve(), upstream)
    git(upstream, "update-ref", "refs/heads/main", "HEAD")
    rule: dict[str, object] = {
        "upstream": upstream.as_uri(),
        "ref": "main",
        "strategy": "replay",
        "into": INTO,
        "exclude": [f"/{folder}/**" for folder in options.exclude],
        "replace": [{"paths": f"*{options.suffix}", "before": options.replace[0], "after": options.replace[1]}],
    }
    first, prefix, home = seed(upstream, scratch, rule, options.steps), options.copybara.resolve(), scratch / "copybara"

    theirs = copy_of(first, scratch / "theirs.git")
    peer = copybara(prefix, upstream, theirs, home, options)
    row(f"Copybara, {options.steps} steps, cold", peer)
    forks = [copy_of(first, scratch / f"ours-{run}.git") for run in range(options.runs)]
    row("syncbot", median([syncbot("sync", fork, rule, fork.with_suffix(".cache")) for fork in forks]), peer)
    fork, cache = forks[0], forks[0].with_suffix(".cache")
    trees = [git(each, "log", "--format=%T", "main").split() for each in (fork, theirs)]
    if trees[0] != trees[1]:
        sys.exit(f"The trees differ: syncbot made {len(trees[0]) - 1} commits, and Copybara {len(trees[1]) - 1}.")
    print(f"Both made {len(trees[0]) - 1} commits, with the same tree in each.")

    peer = median([copybara(prefix, upstream, theirs, home, options) for _ in range(options.runs)])
    row("Copybara, nothing to do, warm cache", peer)
    row("syncbot", median([syncbot("sync", fork, rule, cache) for _ in range(options.runs)]), peer)
    shutil.rmtree(home / "cache")
    peer = copybara(prefix, upstream, theirs, home, options)
    row("Copybara, nothing to do, empty cache", peer)
    caches = [scratch / f"empty-{run}" for run in range(options.runs)]
    row("syncbot", median([syncbot("sync", fork, rule, empty) for empty in caches]), peer)
    mirrors = [head.parent for head in caches[0].rglob("HEAD")]
    fetched = {
        line
        for each in mirrors
        for line in git(each, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    }
    history = {commit for each in (upstream, fork) for commit in git(each, "rev-list", "main").split()}
    print(f"That cache now holds {len(fetched)} objects, and {len(fetched & history)} commits of upstream or the fork.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("upstream", type=Path, help="a local repository; its HEAD is used")
    parser.add_argument("--copybara", type=Path, required=True, metavar="PREFIX", help="a conda environment with it")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--exclude", nargs="*", default=[], metavar="FOLDER")
    parser.add_argument("--replace", nargs=2, default=["Copyright", "(c)"], metavar=("BEFORE", "AFTER"))
    parser.add_argument("--suffix", default=".py", help="of the files to replace text in")
    parser.add_argument("--runs", type=int, default=5, help="the median counts; Copybara's cold runs are made once")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
