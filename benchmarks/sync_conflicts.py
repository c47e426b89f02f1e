"""The CPU time of `syncbot status` on three costly kinds of conflict, each at a tenth of its size and in full.

The peer is a fetch of both sides with one `git merge-tree`. Nothing is cached, but for the last column.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sync_rig import git, measure, syncbot
from sync_status import PLAIN_GIT

PERSON = "Benchmark <benchmark@example.invalid> 1700000000 +0000"
Files = Mapping[str, str]
History = tuple[Files, Files, Iterable[Files]]
"""The shared files, the fork's patch, and upstream's steps."""


def reformatted(count: int) -> History:
    """Upstream reformats every file, and the fork has patched them all."""

    def files(space: str, patch: str) -> Files:
        lines = [f"value_{n}{space}={space}compute({n},{space}%d){patch * (n == 50)}\n" for n in range(100)]
        return {
            f"src/{number % 40}/file{number}.py": "".join(line % number for line in lines) for number in range(count)
        }

    return files("", ""), files("", " + ours"), [files(" ", "")]


def lock_file(lines: int) -> History:
    """Both sides bump many entries of one long file."""

    def file(every: int, version: str) -> Files:
        entries = (
            f'[[package]]\nname = "p{n}"\nversion = "{"1.0" if n % every else version}"\nsource = "registry"\n\n'
            for n in range(lines // 5)
        )
        return {"lock.toml": "".join(entries)}

    return file(1, "1.0"), file(3, "1.1"), [file(2, "2.0")]


def far_behind(steps: int) -> History:
    """The first step conflicts, and one step in five edits that line again."""
    later = ({"version" if n % 5 == 0 else f"src/file{n % 100}": f"{n + 1}\n"} for n in range(steps))
    return {"version": "0\n"}, {"version": "ours\n"}, later


def commit_all(repository: Path, commits: Iterable[Files], parent: str = "") -> None:
    rows = []
    for number, files in enumerate(commits):
        rows.append(f"commit refs/heads/main\ncommitter {PERSON}\ndata 7\nChange\n")
        if parent and not number:
            rows.append(f"from {parent}\n")
        rows += [f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()]
    git(repository, "fast-import", "--quiet", stdin="".join(rows).encode())


def costs(folder: Path, history: History) -> tuple[float, float, float]:
    shared, patch, steps = history
    folder.mkdir()
    upstream, fork = folder / "upstream.git", folder / "fork.git"
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", upstream)
    commit_all(upstream, [shared])
    git(folder, "clone", "--quiet", "--bare", upstream, fork)
    commit_all(fork, [patch], "refs/heads/main^0")
    commit_all(upstream, steps, "refs/heads/main^0")
    plain = measure(["bash", "-c", PLAIN_GIT, "-", upstream.as_uri(), fork.as_uri()], folder, {})
    cold, warm = (syncbot("status", fork, {"upstream": upstream.as_uri()}, folder / "cache", (3,)) for _ in range(2))
    return plain.seconds, cold.seconds, warm.seconds


def main(scratch: Path) -> None:
    cases: list[tuple[str, int, Callable[[int], History]]] = [
        ("patched files, all reformatted", 2_000, reformatted),
        ("lines of a lock file", 30_000, lock_file),
        ("steps behind a conflict", 10_000, far_behind),
    ]
    print(f"{'':<40}{'git':>8}{'status':>10}{'ratio':>8}{'a tenth':>10}{'growth':>8}{'again':>9}")
    for what, size, make in cases:
        _, small, _ = costs(scratch / f"{what}, small", make(size // 10))
        plain, cold, warm = costs(scratch / what, make(size))
        label = f"{size:,} {what}"
        print(
            f"{label:<40}{plain:6.2f} s{cold:8.2f} s{cold / plain:8.1f}{small:8.2f} s{cold / small:8.1f}{warm:7.2f} s"
        )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
