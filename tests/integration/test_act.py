"""The Action, and the workflows that `init` writes, run by act against the GitHub double."""

import json
import shutil
import sys

import pytest

from tests.support.act import Act, only_loopback
from tests.support.repos import Repo
from tests.support.tools import ROOT

pytestmark = pytest.mark.integration
ACTION = "acme/syncbot@v1"
# A shell that read this name would leave a file behind.
ODD = "$(touch $ARTIFACTS/injected)"
CONFIG = f"""
syncs: [{{land: when-green, keep: .github/workflows/**}}]
jobs:
  unit:
    matrix: {{word: [plain, "{ODD}"]}}
    run: test ! -e broken && ! env | grep ghs_
  device:
    device: gpu
    run: "true"
    if-unavailable: skip
"""


@pytest.fixture(autouse=True)
def offline():
    with only_loopback():
        yield


@pytest.fixture
def sources(tmp_path):
    """syncbot as a workflow fetches it, apart from the workspace."""
    folder = tmp_path / "sources"
    for name in "syncbot", "library":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in "action.yml", "pyproject.toml", "constraints.txt", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def act(hosted, hosted_bot, sources, tmp_path):
    hosted.commit({".github/syncbot.yml": CONFIG})
    act = Act(tmp_path / "act", hosted, hosted.clone(tmp_path / "checkout"))
    act.actions[ACTION] = sources
    hosted_bot.cwd = act.checkout.path
    return act


@pytest.fixture
def workflows(act, hosted_bot):
    """As `init` writes them, less the install, which one test of a whole sync is enough for."""
    hosted_bot.run("init", "--land", "--action", ACTION)
    for path in (act.checkout.path / ".github/workflows").iterdir():
        ready = f"python: {sys.executable}\n          install: false\n          command:"
        path.write_text(path.read_text().replace(" command:", f" {ready}"))


def states(hosted, commit):
    return {context: status.state for context, status in hosted.statuses(commit).items()}


def test_a_scheduled_sync_installs_syncbot_and_lands(act, github, upstream, hosted, hosted_bot, sources, tmp_path):
    copy = github.host(Repo.create(tmp_path / "copy.git"), "acme/syncbot")
    for step in ["add", "."], ["commit", "-qm", "Copy syncbot"]:
        copy.git("--work-tree", sources, *step)
    hosted_bot.run("init")
    commit = upstream.commit({"a": "1", ".github/workflows/theirs.yml": ""}, f"::set-output name=matrix::[] {ODD}")

    code, log = act.run("schedule", "syncbot.yml")
    [pull] = hosted.pulls
    assert (code, pull.state, pull.author, len(pull.comments)) == (0, "merged", "github-actions[bot]", 1)
    assert hosted.contains(commit)
    assert states(hosted, pull.head)[f"syncbot/unit ({ODD})"] == "success"
    assert not list(tmp_path.rglob("injected"))
    assert "Summary" in log and (act.home / "artifacts/1/syncbot-report/report.html").exists()


def test_a_push_stores_the_baseline_and_an_idle_sync_runs_no_job(act, workflows, hosted):
    assert act.run("push", "syncbot.yml")[0] == 0
    assert states(hosted, hosted.tip())["syncbot"] == "success"
    assert act.run("workflow_dispatch", "syncbot.yml")[0] == 0
    assert not list(act.home.glob("artifacts/2/syncbot-job-*"))
    assert hosted.pulls == []


def test_an_outsiders_pull_request_is_checked_without_write_access(act, workflows, github, hosted):
    theirs = github.fork(hosted, "outsider")
    head = theirs.commit({"broken": "1"}, ODD, branch="topic")
    pull = hosted.open_pull("topic", source=theirs, title=ODD)

    code, _ = act.run("pull_request", "syncbot-check.yml", {"pull_request": {"number": pull.number}}, writes=False)
    assert (code, github.writes) == (1, [])
    assert not list(act.home.glob("artifacts/1/syncbot-job-*device*"))

    finished = {"id": act.run_id, "head_sha": hosted.tip(), "conclusion": "failure"}
    assert "nothing was published" in act.run("workflow_run", "syncbot-publish.yml", {"workflow_run": finished})[1]
    act.run("workflow_run", "syncbot-publish.yml", {"workflow_run": finished | {"head_sha": head}})
    assert "Checks failed" in pull.comments[0].body
    assert states(hosted, head)["syncbot/unit (plain)"] == "failure"


def test_a_maintainers_comment_lets_an_outsiders_commit_reach_the_gpu(act, workflows, github, hosted):
    theirs = github.fork(hosted, "outsider")
    head = theirs.commit({"a": "1"}, branch="topic")
    pull = hosted.open_pull("topic", source=theirs)
    for author, association in ("bystander", "NONE"), ("maintainer", "COLLABORATOR"):
        assert github.requests == []
        comment = {"body": pull.say(author, f"/syncbot approve {head}").body, "author_association": association}
        comment["user"] = {"login": author}
        issue = {"number": pull.number, "state": "open", "pull_request": {"url": ""}, "user": {"login": "outsider"}}
        # When the first job is skipped, act itself fails on the matrix that it did not give.
        code, _ = act.run("issue_comment", "syncbot-command.yml", {"issue": issue, "comment": comment})
    assert code == 0
    assert list(act.home.glob("artifacts/2/syncbot-job-*device*"))
    assert states(hosted, head)["syncbot"] == "success"


def test_a_ready_pull_request_lands(act, workflows, hosted):
    head = hosted.commit({"a": "1"}, branch="topic")
    pull = hosted.open_pull("topic", labels=["pull ready"])
    hosted.review(pull, "acme")
    assert act.run("schedule", "syncbot-land.yml")[0] == 0
    assert hosted.contains(head)


def test_one_step_gives_outputs_and_annotations_also_when_it_fails(act, upstream, hosted):
    upstream.commit({"broken": "1"})
    inputs = {"python": sys.executable, "install": "false", "args": "main --job 'unit (plain)'"}
    steps = [
        {"id": "bot", "uses": ACTION, "with": inputs, "continue-on-error": True},
        {"env": {"SAID": "${{ toJSON(steps.bot.outputs) }}"}, "run": f'echo "$SAID" >{act.home}/outputs.json'},
    ]
    (act.checkout.path / ".github/workflows").mkdir()
    workflow = {"on": "workflow_dispatch", "jobs": {"sync": {"runs-on": "ubuntu-latest", "steps": steps}}}
    (act.checkout.path / ".github/workflows/own.yml").write_text(json.dumps(workflow))

    _, log = act.run("workflow_dispatch", "own.yml")
    outputs = json.loads((act.home / "outputs.json").read_text())
    assert (outputs["outcome"], outputs["exit-code"]) == ("failed", "1")
    assert outputs["pull-request"].endswith(f"/pull/{hosted.pulls[0].number}")
    assert [job["name"] for job in json.loads(outputs["json"])["syncs"][0]["jobs"]] == ["unit (plain)"]
    assert "::error title=main::" in log
