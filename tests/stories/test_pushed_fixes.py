"""Which branches get the hooks' fixes."""

import pytest

from tests.stories.test_stages import plan_and_run, publish
from tests.stories.test_sync import STRIP

pytestmark = pytest.mark.both_ways


@pytest.fixture(autouse=True)
def hooks(fork):
    fork.commit({".pre-commit-config.yaml": STRIP, ".github/syncbot.yml": "syncs: [{ref: release/*}]"})


@pytest.mark.parametrize("branch", ["main", "release/1"])
def test_a_default_or_synced_branch_is_only_offered_them(fork, hosted, hosted_bot, branch):
    fork.commit({"b": "1"}, branch="other")
    tip = fork.commit({"a.txt": "x\n"}, branch=branch)
    pull = hosted.open_pull(branch, base="other")

    assert (hosted_bot.check("--pr", pull.number).code, fork.tip(branch)) == (1, tip)
    assert "+y" in pull.comments[0].body


@pytest.mark.one_way("it drives the stages itself")
def test_a_pull_request_that_was_merged_meanwhile_gets_none(fork, hosted, hosted_bot):
    tip = fork.commit({"a.txt": "x\n"}, branch="feature")
    pull = hosted.open_pull("feature")
    plan_and_run(hosted_bot, "--pr", 1)
    hosted.merge(pull, "squash")

    assert "was merged during the checks" in publish(hosted_bot, "--pr", 1).stdout
    assert fork.tip("feature") == tip


@pytest.mark.one_way("--open-prs has no stages")
def test_cron_pushes_them_to_another_fork_that_allows_it(github, hosted, hosted_bot):
    theirs = github.fork(hosted, "outsider")
    theirs.commit({"a.txt": "x\n"}, branch="feature")
    hosted.review(hosted.open_pull("feature", source=theirs))

    assert (hosted_bot.check("--open-prs").code, theirs.read("a.txt", "feature")) == (0, "y\n")
