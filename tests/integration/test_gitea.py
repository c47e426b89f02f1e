"""Syncs and a contributor's pull request, through a real Gitea."""

from functools import partial
from types import SimpleNamespace

import pytest

from tests.support import measured
from tests.support.gitea import eventually, running_gitea

pytestmark = pytest.mark.integration
CONFIG = ".github/syncbot.yml"


@pytest.fixture(scope="module")
def gitea():
    with running_gitea("origin", "acme", "robot", "outsider") as gitea:
        yield gitea


@pytest.fixture
def forge(gitea, upstream, fork, bot, request):
    """origin's repository and acme's fork of it, to which robot may write."""
    name = request.node.name[5:45]
    gitea.call("origin", "POST", "user/repos", name=name)
    gitea.push("origin", upstream, f"origin/{name}")
    eventually(lambda: not gitea.call("origin", "GET", f"repos/origin/{name}")["empty"])
    gitea.call("acme", "POST", f"repos/origin/{name}/forks", name=name)

    def call(method, path, user="acme", **body):
        return gitea.call(user, method, f"repos/acme/{name}/{path}".rstrip("/"), **body)

    def commit(repo, owner, files, branch="main"):
        made = repo.commit(files, branch=branch)
        gitea.push(owner, repo, f"{owner}/{name}", branch)
        return made

    def landed_tree():
        fork.git("fetch", "-q", f"{gitea.url}/acme/{name}.git", "+refs/heads/*:refs/seen/*")
        return fork.tree("refs/seen/main")

    call("PUT", "collaborators/robot", permission="write")
    bot.repo = f"acme/{name}"
    bot.env |= gitea.env("robot")
    return SimpleNamespace(name=name, call=call, get=partial(call, "GET"), commit=commit, landed_tree=landed_tree)


def states(forge, commit):
    return {each["context"]: each["status"] for each in forge.get(f"commits/{commit}/status")["statuses"]}


def test_a_sync_is_proposed_updated_and_landed(forge, upstream, fork, bot):
    rule = "syncs: [{land: when-green, pull-request: {reviewers: acme}}]"
    forge.commit(fork, "acme", {CONFIG: rule + "\njobs: {unit: {run: test ! -e broken}}"})
    assert bot.run("doctor", "--repo", bot.repo).code == 0
    forge.commit(upstream, "origin", {"broken": "1"})
    red = bot.sync()
    [pull] = forge.get("pulls")
    assert (red.code, red.sync["pull_request"]) == (1, pull["html_url"])
    assert [user["login"] for user in pull["requested_reviewers"]] == ["acme"]
    assert states(forge, red.sync["head"]) == {"syncbot": "failure", "syncbot/unit": "failure"}

    forge.commit(upstream, "origin", {"broken": None, "a": "1"})
    green = bot.sync()
    assert (green.code, green.sync["outcome"]) == (0, "landed")
    assert forge.landed_tree() == fork.tree(green.sync["head"])
    [pull] = forge.get("pulls?state=all")
    [comment] = forge.get(f"issues/{pull['number']}/comments")
    assert "Checks passed" in comment["body"]
    bot.forget()
    assert bot.sync().sync["outcome"] == "up-to-date"


def test_a_protected_branch_takes_it_through_the_merge_button(gitea, forge, upstream, fork, bot):
    forge.commit(fork, "acme", {CONFIG: "syncs: [{land: when-green}]"})
    forge.call("POST", "branch_protections", rule_name="main", enable_status_check=True, status_check_contexts=["ci"])
    forge.commit(upstream, "origin", {"a": "1"})
    bot.env |= gitea.env("robot", adapted=True)
    waiting = bot.sync()
    assert (waiting.code, waiting.sync["outcome"]) == (0, "proposed"), bot.report
    forge.call("POST", f"statuses/{waiting.sync['head']}", context="ci", state="success")
    assert bot.sync().sync["outcome"] == "landed", bot.report
    assert forge.landed_tree() == fork.tree(waiting.sync["head"])
    assert [pull["merged"] for pull in forge.get("pulls?state=all")] == [True]


def test_a_blocker_gets_one_issue_that_clears_itself(forge, upstream, fork, bot):
    forge.call("PATCH", "", has_issues=True)
    forge.commit(fork, "acme", {CONFIG: "syncs: [{}]", "README.md": "ours"})
    forge.commit(upstream, "origin", {"README.md": "theirs"})
    assert [bot.sync().code for _ in range(2)] == [3, 3]
    [issue] = forge.get("issues?type=issues")
    assert "README.md" in issue["body"]
    forge.commit(fork, "acme", {"README.md": "theirs"})
    assert bot.sync().code == 0
    assert forge.get("issues?type=issues") == []


def test_an_outsiders_pull_request_is_checked_once_approved(gitea, forge, fork, bot):
    forge.commit(fork, "acme", {CONFIG: measured.JOB, **measured.BASE})
    forge.call("POST", "forks", "outsider", name=forge.name)
    head = forge.commit(fork, "outsider", {"new.py": "a = 1\n"}, "topic")
    number = forge.call("POST", "pulls", "outsider", head="outsider:topic", base="main", title="A change")["number"]
    for count in range(60):
        forge.call("POST", f"issues/{number}/comments", "outsider", body=f"<!-- syncbot:comment -->\nCopy {count}")
    bot.env |= gitea.env("acme")
    assert bot.check("--open-prs").code == 3

    forge.call("POST", f"pulls/{number}/reviews", event="APPROVED", commit_id=head)
    ran = bot.check("--open-prs")
    assert (ran.code, ran.check["coverage"]["patch"]["lines"]) == (0, 1)
    [ours] = [each for each in forge.get(f"issues/{number}/comments") if each["user"]["login"] == "acme"]
    assert "Coverage Diff" in ours["body"]
    assert states(forge, head)["syncbot"] == "success"
    assert bot.check("--open-prs").json["checks"] == []


def test_ready_pull_requests_land_in_order_and_show_as_merged(gitea, forge, fork, bot):
    forge.call("PATCH", "", has_pull_requests=True, allow_manual_merge=True, autodetect_manual_merge=True)
    label = forge.call("POST", "labels", name="pull ready", color="#00aa00")["id"]
    forge.commit(fork, "acme", {CONFIG: "jobs: {unit: {run: '! (test -e oil && test -e water)'}}"})
    forge.call("POST", "forks", "outsider", name=forge.name)
    for branch in ("oil", "water", "last"):
        head = forge.commit(fork, "outsider", {branch: "1"}, branch)
        number = forge.call("POST", "pulls", "outsider", head=f"outsider:{branch}", base="main", title=branch)["number"]
        forge.call("POST", f"issues/{number}/labels", labels=[label])
        forge.call("POST", f"pulls/{number}/reviews", event="APPROVED", commit_id=head)
    bot.env |= gitea.env("acme")
    ran = bot.run("land", *bot.options, "--json")
    assert [check["outcome"] for check in ran.json["checks"]] == ["landed", "failed", "landed"], bot.report
    assert fork.files(forge.landed_tree()) == [CONFIG, "README.md", "last", "oil"]
    assert eventually(lambda: [forge.get(f"pulls/{number}")["merged"] for number in (1, 2, 3)] == [True, False, True])
    [comment] = forge.get("issues/2/comments")
    assert "Out of line" in comment["body"]

    bot.check("--open-prs")
    forge.call("POST", "issues/2/comments", body="/syncbot run")
    assert [len(bot.check("--open-prs").json["checks"]) for _ in range(2)] == [1, 0]
