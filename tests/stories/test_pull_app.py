"""A fork that still has the pull app's config."""

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.both_ways

PULL = ".github/pull.yml"


def rules(keys):
    return f"version: '1'\nrules:\n  - {{base: main, upstream: 'upstream:main', {keys}}}\n"


def test_the_pull_request_looks_as_pulls_did(upstream, hosted, hosted_bot):
    hosted.commit({PULL: rules("assignees: [acme], reviewers: [maintainer], conflictReviewers: [acme]"), "b": "ours"})
    upstream.commit({"a": "1"})
    assert hosted_bot.sync().sync["outcome"] == "proposed"
    [pull] = hosted.pulls
    assert (pull.title, pull.labels) == ("[pull] main from upstream:main", [":arrow_heading_down: pull"])
    assert (pull.assignees, pull.reviewers) == (["acme"], ["maintainer"])

    upstream.commit({"b": "theirs"})
    assert hosted_bot.sync().code == 3
    assert (pull.labels[1:], pull.reviewers) == (["merge-conflict"], ["maintainer", "acme"])

    hosted.commit({"b": "theirs"})
    assert hosted_bot.sync().code == 0
    assert hosted.pulls[-1].labels == [":arrow_heading_down: pull"]


@pytest.mark.parametrize("method", ["merge", "squash", "rebase", "hardreset"])
def test_each_method_lands_and_then_has_nothing_to_do(upstream, github, hosted, hosted_bot, method):
    hosted.commit({PULL: rules(f"mergeMethod: {method}"), "ours": "1"})
    upstream.commit({"theirs": "1"})
    assert hosted_bot.sync().sync["outcome"] == "landed"
    assert set(hosted.files()) == {PULL, "README.md", "theirs"} | ({"ours"} if method != "hardreset" else set())
    github.requests.clear()
    assert hosted_bot.sync().sync["outcome"] == "up-to-date"
    assert len(github.requests) <= 2


@pytest.mark.parametrize(("unstable", "outcome"), [("false", "proposed"), ("true", "landed")])
def test_other_checks_are_waited_for_unless_the_rule_says(upstream, github, hosted, hosted_bot, unstable, outcome):
    hosted.commit({PULL: rules(f"mergeMethod: merge, mergeUnstable: {unstable}")})
    upstream.commit({"a": "1"})
    github.before("POST .*/pulls$", lambda: hosted.set_status(hosted.tip("syncbot/main"), "ci", "pending"))
    assert hosted_bot.sync().sync["outcome"] == outcome
    hosted.set_status(hosted.pulls[0].head, "ci", "success")
    hosted_bot.sync()
    assert "a" in hosted.files()


@pytest.mark.parametrize("text", [None, "", "rules: [{base: main, upstream: 'upstream:main', mergeMethod: merge}]"])
def test_a_missing_or_invalid_file_never_means_a_reset(upstream, hosted, hosted_bot, text):
    hosted.commit({PULL: text, "ours": "1"})
    upstream.commit({"a": "1"})
    before = hosted.refs()
    assert hosted_bot.sync().code == 2
    assert hosted.refs() == before


def test_it_can_extend_the_owners_shared_file(upstream, github, hosted, hosted_bot, tmp_path):
    shared = github.host(Repo.create(tmp_path / "shared.git"), "acme/.github")
    shared.commit({PULL: rules("mergeMethod: merge")})
    hosted.commit({PULL: "_extends: .github"})
    upstream.commit({"a": "1"})
    assert hosted_bot.sync().sync["outcome"] == "landed"


@pytest.mark.one_way("it only asks for the status")
def test_it_can_be_given_with_config_and_our_own_file_wins_otherwise(upstream, hosted, hosted_bot):
    hosted.commit({PULL: rules("mergeMethod: hardreset"), ".github/syncbot.yml": "syncs: [{name: ours}]"})
    assert hosted_bot.status().sync["name"] == "ours"
    hosted_bot.configure(rules(""))
    assert hosted_bot.status().sync["name"] == "main"


def test_on_plain_git_the_owners_repository_is_the_one_beside_the_fork(upstream, bot, tmp_path):
    theirs = upstream.fork(tmp_path / "server/upstream/project.git")
    ours = upstream.fork(tmp_path / "server/acme/project.git")
    ours.commit({PULL: rules("mergeMethod: merge")})
    commit = theirs.commit({"a": "1"})
    bot.repo = ours.url
    assert (bot.sync().code, ours.contains(commit)) == (0, True)
