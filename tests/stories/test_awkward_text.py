"""Names and messages that mean something to a shell, a terminal, a browser or a workflow stay data from end to end."""

import json
import re
import shutil
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.bot import StagedBot

pytestmark = pytest.mark.both_ways

CONFIG = ".github/syncbot.yml"
# None holds a slash, so each can be a file's name.
UTF8 = [
    "--output=made",
    "$(touch made)`touch made`'\"",
    "<img src=x onerror=alert(1)>[a](b)|*c*",
    "\x1b]0;title\x07\x1b[2J\rover",
    "x\n::error::forged\n##[error]forged",
    "@someone fixes #1",
    ":(glob)*",
    "café",
]
WORDS = [*UTF8, "caf\udce9"]
BRANCHES = ["--delete", "<img/src=x>`a`$(b)|@someone#1-café"]
# Every file is a failed test and an untested line, and its name goes to the log.
SCRIPT = """
import os, re, sys
from xml.sax.saxutils import quoteattr
names = [os.fsdecode(name) for name in os.listdir(b".") if name.endswith(b".py")]
sys.stdout.buffer.write(b"\\n".join(map(os.fsencode, names)))
fit = [quoteattr(re.sub("[\\0-\\x08\\x0b-\\x1f\\udc80-\\udcff]", "\\x9b", name)) for name in names]
cases = "".join(f"<testcase name={name}><failure message={name}/></testcase>" for name in fit)
open("junit.xml", "w", encoding="utf-8").write(f"<testsuite>{cases}</testsuite>")
files = "".join(f'<class filename={name}><lines><line number="1" hits="0"/></lines></class>' for name in fit)
open("coverage.xml", "w", encoding="utf-8").write(f"<coverage><packages>{files}</packages></coverage>")
"""
JOB = "jobs: {unit: {run: python report, reports: [junit.xml, coverage.xml]}}\n"
HOOKS = "repos: [{repo: local, hooks: [{id: show, name: show, language: system, entry: sed -i s/1/2/ --, files: py$}]}]"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.prose, self._in_code = set(), set(), "", 0
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links |= {value for key, value in attrs if key in ("href", "src")}
        self._in_code += tag == "code"

    def handle_endtag(self, tag):
        self._in_code -= tag == "code"

    def handle_data(self, data):
        self.prose += "" if self._in_code else data


@pytest.fixture
def bot(hosted_bot):
    """In Actions, and in a locale that knows only ASCII."""
    hosted_bot.env |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "GITHUB_ACTIONS": "true"}
    return hosted_bot


def run(bot, command, *arguments):
    if not isinstance(bot, StagedBot):
        return spawn(bot, command, *arguments, *bot.options)
    shutil.rmtree(bot.out, ignore_errors=True)
    code, planned = spawn(bot, "plan", *(["--land"] if command == "land" else arguments), *bot.options)
    for job in bot.out.glob("stored/*.json"):
        spawn(bot, "run-job", job.stem, "--out", bot.out)
    last, published = spawn(bot, "publish", *bot.options)
    return max(code, last), planned + published


def spawn(bot, *arguments):
    with bot.spawn(*arguments) as process:
        stdout, stderr = process.communicate(timeout=120)
    text = stdout + stderr
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
    assert not re.search(r"^\s*::error::forged|##\[", text, re.MULTILINE)
    return process.returncode, text


def assert_inert(bot, hosted, github):
    items = [*hosted.pulls, *hosted.issues]
    texts = [bot.report, *(item.body or "" for item in items), *(c.body for item in items for c in item.comments)]
    pages = [Page(MarkdownIt("commonmark").enable("table").render(text)) for text in texts]
    for page in pages:
        assert not re.search("@someone|fixes #1", page.prose)
    for page in (*pages, Page((bot.out / "report.html").read_text())):
        assert not page.tags & {"img", "script", "em"}
        assert all(link.startswith((github.url, "#")) for link in page.links)
    assert not any(re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", text) for text in texts)
    assert not list(github.folder.rglob("made"))


def test_in_a_sync_that_is_red_and_then_blocked(upstream, fork, github, hosted, bot):
    rule = "syncs: [{upstream: upstream/project}]\n"
    fork.commit({CONFIG: rule + JOB, "report": SCRIPT, **dict.fromkeys(WORDS, "ours\n")}, " ".join(WORDS))
    for word in WORDS:
        upstream.commit({f"{word}.py": "1\n"}, word, env={"GIT_AUTHOR_NAME": word})
    upstream.commit(dict.fromkeys(WORDS, "theirs\n"), " ".join(WORDS))

    code, text = run(bot, "sync")

    assert code == 3, text
    assert {f"{word}.py" for word in WORDS} <= set(fork.files("syncbot/main"))
    assert "onerror" in text and "onerror" in hosted.pulls[0].comments[0].body
    assert_inert(bot, hosted, github)
    again = bot.sync().sync
    assert (sorted(again["blocker"]["paths"]), len(again["jobs"][0]["failures"])) == (sorted(WORDS), len(WORDS))
    assert again["jobs"][0]["reused"]


@pytest.mark.parametrize("branch", BRANCHES)
def test_in_a_pull_request_that_is_fixed_and_landed(fork, github, hosted, bot, branch):
    fork.commit({CONFIG: "jobs: {unit: {run: cat -- *.py}}", ".pre-commit-config.yaml": HOOKS})
    fork.commit({f"{word}.py": "1\n" for word in UTF8}, " ".join(WORDS), branch=branch)
    pull = hosted.open_pull(branch, author="contributor", title=" ".join(UTF8))

    code, text = run(bot, "check", "--pr", pull.number)
    assert code == 0, text
    assert_inert(bot, hosted, github)

    pull.labels.append("pull ready")
    hosted.review(pull)
    code, text = run(bot, "land")
    assert (code, hosted.pulls[0].state, fork.tip(branch)) == (0, "merged", None), text
    assert [fork.read(f"{word}.py") for word in UTF8] == ["2\n"] * len(UTF8)
    assert_inert(bot, hosted, github)


def test_a_name_that_pre_commit_cannot_take_fails_a_pull_request_but_not_a_sync(upstream, fork, hosted, bot):
    fork.commit({CONFIG: "syncs: [{upstream: upstream/project}]", ".pre-commit-config.yaml": HOOKS})
    upstream.commit({"caf\udce9.py": "1\n"})
    fork.commit({"caf\udce9.py": "1\n"}, branch="feature")
    code, text = run(bot, "check", "--pr", hosted.open_pull("feature").number)
    assert (code, "whose name is not UTF-8" in text) == (1, True), text
    assert bot.sync().sync["hooks"] == [{"hook": "show", "outcome": "noted"}]


def test_upstreams_branches_and_tags_are_copied_by_any_name_that_the_host_can_spell(upstream, fork, bot):
    names = [*BRANCHES, "caf\udce9"]
    for name in names:
        upstream.git("update-ref", f"refs/tags/{name}", upstream.commit({"a": name}, branch=f"x{name}"))
    bot.configure(
        json.dumps({"syncs": [{"upstream": "upstream/project", "ref": "x*", "tags": "*", "land": "when-green"}]})
    )
    code, text = run(bot, "sync")
    assert (code, "syncbot/xcaf\\xe9, which is not UTF-8" in text) == (3, True), text
    assert upstream.refs().keys() - fork.refs().keys() == {"refs/heads/xcaf\udce9"}
