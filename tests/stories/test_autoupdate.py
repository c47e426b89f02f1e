"""Keeping pre-commit's hooks current."""

from datetime import UTC, date, datetime
from unittest import mock

import pytest

from syncbot.config.hooks import read_ci
from syncbot.flows.autoupdate import BRANCH, period
from tests.support.repos import Repo

CONFIG = ".pre-commit-config.yaml"
MONDAY, SUNDAY, NEXT_MONDAY = 4, 10, 11


@pytest.fixture
def hooks(tmp_path):
    repo = Repo.create(tmp_path / "hooks.git")
    release(repo, "v1")
    release(repo, "v2")
    return repo


def release(repo, tag):
    commit = repo.commit({".pre-commit-hooks.yaml": f"- {{id: lint, name: {tag}, entry: 'true', language: system}}\n"})
    repo.git("tag", tag, commit)
    return commit


def config(*pins, ci=""):
    return f"{ci}# Ours.\nrepos:\n" + "".join(
        f"- repo: {url}\n  rev: {rev}\n  hooks: [{{id: lint}}]\n" for url, rev in pins
    )


def autoupdate(bot, *options, day=MONDAY):
    with mock.patch("syncbot.cli.autoupdate.datetime") as clock:
        clock.now.return_value = datetime(2027, 1, day, tzinfo=UTC)
        ran = bot.run("autoupdate", *options, *bot.options, "--json")
    return ran.json["autoupdate"] | {"code": ran.code}


def test_one_pull_request_is_opened_and_then_updated_on_schedule(fork, hooks, github, hosted, hosted_bot):
    ci = "ci: {autoupdate_commit_msg: Bump hooks}\n"
    fork.commit({CONFIG: config((hooks.url, "v1"), ci=ci)})
    assert autoupdate(hosted_bot, "--dry-run")["bumps"] == [{"repo": hooks.url, "old": "v1", "new": "v2"}]
    assert fork.tip(BRANCH) is None

    assert autoupdate(hosted_bot)["outcome"] == "proposed"
    [pull] = hosted.pulls
    assert (pull.title, fork.read(CONFIG, pull.head)) == ("Bump hooks", config((hooks.url, "v2"), ci=ci))

    release(hooks, "v3")
    hosted_bot.forget()
    writes = len(github.writes)
    assert (autoupdate(hosted_bot, day=SUNDAY)["outcome"], len(github.writes)) == ("not-due", writes)
    assert autoupdate(hosted_bot, day=NEXT_MONDAY)["outcome"] == "proposed"
    [pull] = hosted.pulls
    assert "rev: v3" in fork.read(CONFIG, pull.head) and "v3" in pull.body


def test_a_closed_update_stays_closed_until_there_is_a_newer_one(fork, hooks, hosted, hosted_bot):
    fork.commit({CONFIG: config((hooks.url, "v1"))})
    autoupdate(hosted_bot)
    hosted.pulls[0].close()
    assert autoupdate(hosted_bot, day=NEXT_MONDAY)["outcome"] == "declined"
    release(hooks, "v3")
    assert autoupdate(hosted_bot, day=NEXT_MONDAY)["outcome"] == "proposed"
    assert sorted(pull.state for pull in hosted.pulls) == ["closed", "open"]


def test_a_persons_commit_stays_and_a_landed_update_counts_for_its_period(fork, hooks, bot):
    fork.commit({CONFIG: "repos: []\nci: {autoupdate_branch: dev}\n"})
    fork.commit({CONFIG: config((hooks.url, "v1"))}, branch="dev")
    assert autoupdate(bot)["head"] == autoupdate(bot)["head"] == fork.tip(BRANCH)
    fix = fork.commit({"a.py": "reformatted"}, branch=BRANCH)
    release(hooks, "v3")
    head = autoupdate(bot)["head"]
    assert fork.contains(fix, BRANCH) and "rev: v3" in fork.read(CONFIG, BRANCH)

    fork.git("update-ref", "refs/heads/dev", head)
    assert [autoupdate(bot, *options)["outcome"] for options in ((), ("--force",))] == ["not-due", "up-to-date"]


def test_a_frozen_pin_stays_frozen_and_a_lost_repository_stops_no_other(fork, hooks, bot, tmp_path):
    fork.commit({CONFIG: config((tmp_path / "lost", "v1"), (hooks.url, hooks.git("rev-parse", "v1")))})
    update = autoupdate(bot)
    assert (update["outcome"], update["code"]) == ("proposed", 4)
    assert "does not appear to be a git repository" in update["errors"][0]
    assert f"rev: {hooks.tip()}  # frozen: v2" in fork.read(CONFIG, BRANCH)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": ""}, "main has no .pre-commit-config.yaml"),
        ({CONFIG: "repos: [{repo: x}]"}, "Missing required key"),
        ({CONFIG: "ci: {autoupdate_schedule: daily}"}, f"{CONFIG}:1:6: 'autoupdate_schedule' cannot be 'daily'"),
        ({CONFIG: "ci: {autoupdate_branch: dev}"}, "has no branch 'dev'"),
    ],
)
def test_a_wrong_config_is_named(fork, bot, files, message):
    fork.commit(files)
    ran = bot.run("autoupdate", *bot.options)
    assert (ran.code, message in ran.stderr) == (2, True)


def test_periods_follow_the_calendar():
    schedules = [read_ci(b"ci: {autoupdate_schedule: %s}" % name) for name in (b"weekly", b"monthly", b"quarterly")]
    assert [period(ci, date(2027, 1, 3)) for ci in schedules] == ["2026-W53", "2027-01", "2027-Q1"]
    assert [period(schedules[2], date(2027, month, 1)) for month in (3, 4, 12)] == ["2027-Q1", "2027-Q2", "2027-Q4"]
