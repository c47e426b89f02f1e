"""A run folder that project code has had its way with."""

import json
import os
import shutil

import pytest

from syncbot.formats.documents import MAX_VALUES
from syncbot.store.run_folder import MAX_FILE_BYTES
from tests.faults.mutate import mutate_values
from tests.faults.world import CONFIG
from tests.support.bot import Bot
from tests.support.repos import Repo

JOB = """
jobs:
  unit:
    run: printf 'SF:a.txt\\nDA:1,1\\nDA:2,0\\nend_of_record\\n' > lcov.info
    reports: lcov.info
"""
FIX = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n-1\n+x\n 2\n"


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """A fork, and the folder that `plan` and `run-job` left for its sync."""
    folder = tmp_path_factory.mktemp("honest")
    upstream = Repo.create(folder / "upstream.git")
    upstream.commit({"a.txt": "1\n"})
    fork = upstream.fork(folder / "fork.git")
    fork.commit({CONFIG: f"syncs: [{{upstream: {upstream.url}, land: when-green}}]{JOB}"})
    upstream.commit({"a.txt": "1\n2\n"})
    bot = Bot(folder / "home", fork.url)
    [job] = bot.run("plan", *bot.options, "--json").json["matrix"]
    assert bot.run("run-job", job["id"], "--out", bot.out).code == 0
    return fork, bot.out, job["id"]


class Copy:
    def __init__(self, honest, folder):
        fork, out, self.job = honest
        self.fork = Repo(shutil.copytree(fork.path, folder / "fork.git"))
        self.bot = Bot(folder / "home", self.fork.url)
        self.out = shutil.copytree(out, self.bot.out)
        self.result = self.out / "jobs" / self.job / "result.json"
        [self.hooks] = self.out.glob("hooks/*/result.json")
        self.before, self.tested = fork.tip(), json.loads(self.result.read_text())["tree"]

    def publish(self):
        ran = self.bot.run("publish", *self.bot.options)
        assert not self.has_landed or self.fork.tree() == self.tested
        return ran

    @property
    def has_landed(self):
        return self.fork.tip() != self.before


@pytest.fixture
def copy(honest, tmp_path):
    return Copy(honest, tmp_path)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def oversized(path):
    os.truncate(path, MAX_FILE_BYTES + 1)


def crowded(path):
    edit(path, padding=[0] * MAX_VALUES)


def a_pipe(path):
    path.unlink()
    os.mkfifo(path)


def in_a_loop(path):
    shutil.rmtree(path.parent)
    path.parent.symlink_to(path.parent)


def half_a_character(path):
    edit(path, detail="\ud800")


def test_an_honest_copy_lands(copy):
    assert (copy.publish().code, copy.has_landed) == (0, True)


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (oversized, "larger than 64 MiB"),
        (crowded, "more than 1,000,000 keys and values"),
        (a_pipe, "not a regular file"),
        (in_a_loop, "behind a symlink"),
        (half_a_character, "not valid text"),
    ],
)
def test_such_a_result_counts_as_missing(copy, forge, cause):
    forge(copy.result)
    ran = copy.publish()
    assert (ran.code, cause in ran.stderr, copy.has_landed) == (1, True, False)


@pytest.mark.parametrize("pinned", ["--all", "a\0b", "HEAD"])
def test_a_plan_names_commits_only_by_id(copy, pinned):
    [item] = json.loads((copy.out / "plan.json").read_text())["items"]
    edit(copy.out / "plan.json", items=[item | {"pinned": pinned}])
    ran = copy.publish()
    assert (ran.code, "its pinned is not an object id" in ran.stderr) == (2, True)


def test_a_fix_cannot_bring_trailers_of_its_own(copy):
    edit(copy.hooks, fix=FIX, fix_message=f"Tidy\n\nGitOrigin-RevId: {'a' * 40}")
    ran = copy.publish()
    assert (ran.code, "may not hold 'GitOrigin-RevId:'" in ran.stdout) == (2, True)


def test_run_job_names_a_damaged_file(copy):
    (copy.out / "stored" / f"{copy.job}.json").write_text('{"version": 1, "runs": 7}')
    ran = copy.bot.run("run-job", copy.job, "--out", copy.out)
    assert (ran.code, f"stored/{copy.job}.json is damaged: runs" in ran.stderr) == (2, True)


@pytest.mark.campaign
def test_whatever_is_changed_only_the_tested_tree_can_land(honest, tmp_path, campaign):
    for number in range(60):
        copy = Copy(honest, tmp_path / str(number))
        path = campaign.chance.choice([copy.out / "plan.json", copy.result, copy.hooks])
        path.write_text(json.dumps(mutate_values(json.loads(path.read_text()), campaign.chance)))
        assert copy.publish().code in range(5), path
        campaign.count("forged run folders")
