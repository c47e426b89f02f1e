"""Bring a patched fork up to date: syncbot beside one `git merge` a step, in CPU time.

Both start with nothing cached, fetch both repositories and push the result. git's loop takes the fork's side of any
conflict, so that it makes as many steps as syncbot does.
"""

import argparse
import tempfile
from pathlib import Path

from sync_rig import copy_of, git, measure, median, row, syncbot

GIT_LOOP = """
set -e
git clone --quiet --config gc.auto=0 --config maintenance.auto=false "$1" checkout
cd checkout
git fetch --quiet --no-tags "$2" main
for step in $(git rev-list --first-parent --reverse HEAD..FETCH_HEAD | head -n "$3"); do
    git merge --quiet --no-edit -Xours "$step" || git commit --quiet --all --no-edit
done
git push --quiet origin HEAD:main
"""


def main(options: argparse.Namespace, scratch: Path) -> None:
    upstream = scratch / "upstream.git"
    git(scratch, "clone", "--quiet", "--bare", options.upstream.resolve(), upstream)
    git(upstream, "update-ref", "refs/heads/main", "HEAD")
    rule = {"upstream": upstream.as_uri(), "ref": "main", "keep": options.keep}
    ours, theirs = [], []
    for run in range(options.runs):
        folder = scratch / str(run)
        folder.mkdir()
        fork, peers = (copy_of(options.fork.resolve(), folder / name) for name in ("ours.git", "theirs.git"))
        ours.append(syncbot("sync", fork, rule, folder / "cache", codes=(0, 3)))
        taken = ours[-1].sync["taken"]
        theirs.append(measure(["bash", "-c", GIT_LOOP, "-", peers.as_uri(), upstream.as_uri(), taken], folder, {}))
    row(f"One git merge a step, {taken} steps", median(theirs))
    row(f"syncbot, {ours[-1].sync['remaining']} steps left", median(ours), median(theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("upstream", type=Path, help="a local repository; its HEAD is used")
    parser.add_argument("fork", type=Path, help="likewise")
    parser.add_argument("--keep", nargs="*", default=[], metavar="PATTERN")
    parser.add_argument("--runs", type=int, default=3, help="the median counts")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
