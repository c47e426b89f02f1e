"""A sync as GitHub's users see it."""

import base64

import pytest

from tests.support import measured


@pytest.fixture
def bot(bot, github, hosted):
    bot.repo = "acme/project"
    bot.env |= github.env
    bot.configure("syncs: [{upstream: upstream/project}]\njobs: {unit: {run: test ! -e broken}}")
    return bot


def test_one_pull_request_and_one_comment_are_updated_in_place(upstream, hosted, bot):
    upstream.commit({"broken": "1"}, "Break it")
    assert bot.sync().code == 1
    [pull] = hosted.pulls
    assert "Checks failed" in pull.comments[0].body
    assert hosted.statuses(pull.head)["syncbot/unit"].state == "failure"

    upstream.commit({"broken": None}, "Mend it")
    upstream.commit({"a": "1"}, "Go on")
    ran = bot.sync()
    [pull] = hosted.pulls
    [comment] = pull.comments
    assert (ran.code, pull.head, ran.sync["pull_request"].endswith(f"/{pull.number}")) == (0, ran.sync["head"], True)
    assert "Checks passed" in comment.body
    assert "Break it" in pull.body and "Mend it" in pull.body
    assert {context: status.state for context, status in hosted.statuses(pull.head).items()} == {
        "syncbot/unit": "success",
        "syncbot": "success",
    }


def test_a_second_run_writes_nothing(upstream, fork, github, bot):
    upstream.commit({"a": "1"})
    bot.sync()
    writes, refs = len(github.writes), fork.refs()
    bot.forget()
    assert bot.sync().sync["outcome"] == "proposed"
    assert (len(github.writes), fork.refs()) == (writes, refs)


def test_a_landed_sync_shows_as_merged_with_its_coverage_diff(upstream, fork, hosted, github, bot):
    bot.configure("syncs: [{land: when-green}]")
    upstream.commit(measured.BASE)
    bot.sync()
    bot.configure(f"syncs: [{{upstream: upstream/project, land: when-green}}]{measured.JOB}")
    upstream.commit(measured.HALF_TESTED)
    assert bot.sync().sync["outcome"] == "landed"
    pull = hosted.pulls[-1]
    assert (pull.state, pull.head) == ("merged", fork.tip())
    assert "Coverage Diff" in pull.comments[0].body and f"#{pull.number}" in pull.comments[0].body

    requests = len(github.requests)
    assert bot.sync().sync["outcome"] == "up-to-date"
    assert len(github.requests) == requests


def test_a_closed_pull_request_stays_closed_until_upstream_moves(upstream, hosted, bot):
    upstream.commit({"a": "1"})
    bot.sync()
    hosted.pulls[0].close()
    assert (bot.sync().code, [pull.state for pull in hosted.pulls]) == (0, ["closed"])
    upstream.commit({"a": "2"})
    bot.sync()
    assert [pull.state for pull in hosted.pulls] == ["closed", "open"]


def test_a_blocker_gets_one_issue_that_clears_itself(upstream, fork, hosted, bot):
    fork.commit({"README.md": "Ours.\n"})
    upstream.commit({"README.md": "Theirs.\n"})
    assert (bot.sync().code, bot.sync().code) == (3, 3)
    [issue] = hosted.issues
    assert (issue.state, "README.md" in issue.body) == ("open", True)
    fork.commit({"README.md": "Theirs.\n"})
    assert bot.sync().code == 0
    assert [issue.state for issue in hosted.issues] == ["closed"]


def test_a_protected_branch_gets_the_tested_tree_through_the_merge_button(upstream, fork, hosted, bot):
    hosted.protect(checks=["syncbot"], approvals=1)
    fork.commit({"ours": "1"})
    upstream.commit({"a": "1"})
    bot.configure("syncs: [{upstream: upstream/project, land: when-green}]")
    waiting = bot.sync()
    assert (waiting.code, waiting.sync["outcome"]) == (0, "proposed")
    hosted.review(hosted.pulls[0])
    assert bot.sync().sync["outcome"] == "landed"
    assert (fork.tree(), hosted.pulls[0].state) == (fork.tree(waiting.sync["head"]), "merged")


def test_no_token_reaches_a_job_a_hook_a_command_line_or_a_file(upstream, fork, github, bot, tmp_path):
    token = github.env["GITHUB_TOKEN"]
    spy = tmp_path / "spy.sh"
    spy.write_text(f"{{ env; git config --list; cat /proc/[0-9]*/cmdline; }} >> {tmp_path}/seen 2>&1; true")
    hook = f"{{id: spy, name: spy, language: system, entry: sh {spy}, always_run: true}}"
    fork.commit({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{hook}]}}]"})
    upstream.commit({"a": "1"})
    bot.configure(f"syncs: [{{upstream: upstream/project}}]\njobs: {{unit: {{run: sh {spy}}}}}")
    bot.env["INNOCENT_NAME"] = token
    ran = bot.sync()
    assert (ran.code, len(ran.sync["hooks"])) == (0, 1)
    files = [tmp_path / "seen", *(path for path in bot.home.rglob("*") if path.is_file())]
    everything = ran.text.encode() + b"".join(path.read_bytes() for path in files)
    assert everything.count(b"HOME=") >= 2
    assert token.encode() not in everything
    assert base64.b64encode(f"x-access-token:{token}".encode()) not in everything
