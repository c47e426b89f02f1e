"""`syncbot coverage`, for people who run their tests elsewhere."""

import re
from xml.etree import ElementTree

import pytest
from inline_snapshot import snapshot

from syncbot.store.results import RESULTS_REF
from tests.support.coverage import cobertura, source

CONFIG = ".github/syncbot.yml"


class User:
    """Clones the fork as a CI job would, and runs the command there."""

    def __init__(self, fork, bot):
        self.fork, self.bot, self.files = fork, bot, 0

    def check_out(self, *options):
        self.files += 1
        self.checkout = self.fork.clone(self.bot.home / f"checkout{self.files}", *options)
        self.bot.cwd = self.checkout.path
        return self.checkout

    def report(self, files):
        self.files += 1
        path = self.bot.home / f"report{self.files}.xml"
        path.write_text(cobertura({"a.py": files} if isinstance(files, str) else files))
        return path

    def run(self, *arguments):
        return self.bot.run("coverage", *arguments, "--out", self.bot.out)

    def diff(self, *arguments):
        return self.run(*arguments, "--json").json["coverage"]


@pytest.fixture
def user(fork, bot):
    fork.commit({"a.py": source("a b c")})
    return User(fork, bot)


def test_it_needs_no_remote_and_no_config_and_leaves_the_checkout_alone(fork, user):
    fork.commit({"a.py": source("a b c d e f g"), "new.py": source("x")}, branch="topic")
    checkout = user.check_out()
    checkout.git("switch", "-q", "topic")
    checkout.git("remote", "remove", "origin")
    refs, head = checkout.refs(), user.report({"a.py": "hmhmmph", "/x/y.py": "h"})
    ran = user.run(head, "--base", "main", "--base-report", user.report({"a.py": "hhh", "gone.py": "h"}))
    assert ran.code == 0
    shown = ran.stdout.partition(": ")[2].partition("\nFull report")[0]
    assert re.sub(r" +\n", "\n", shown) == snapshot("""\
coverage passed. Patch coverage 25.00% (1 of 4 lines), 1 changed file not measured.

Coverage
  @@             Coverage Diff              @@
  ##              main     HEAD       +/-   ##
  ============================================
  - Coverage   100.00%   42.85%   -57.15%
  ============================================
    Files            1        1
    Lines            3        7        +4
    Branches         0        1        +1
  ============================================
    Hits             3        3
  - Misses           0        3        +3
  - Partials         0        1        +1
  - The base's figures leave out 1 of its report's paths, which fit no tracked file or several.

Changed lines that tests miss
  File   Patch  Missed  Partial
  a.py  25.00%  4-5     6

Indirect changes
  File  Lost coverage
  a.py  2

Changed source files that no report mentions (1)
  - new.py

Report paths that fit no tracked file, or several (1)
  - /x/y.py
""")
    assert (checkout.refs(), checkout.git("status", "--porcelain")) == (refs, "")
    page = (user.bot.out / "report.html").read_text()
    tones = re.findall(r'<tr class="(\w+)"><td>\d+</td>', page)
    assert tones == ["good", "bad", "good", "bad", "bad", "warn", "good"]


def test_the_targets_own_progress_is_not_in_the_patch(fork, user):
    fork.commit({"a.py": source("a b c d")}, branch="topic")
    fork.commit({"a.py": source("z c")})
    user.check_out("--branch", "topic")
    assert user.diff(user.report("mmmh"), "--base", "origin/main")["files"] == {"a.py": {"misses": [], "partials": []}}


@pytest.mark.parametrize(
    ("path", "text"),
    [(CONFIG, "coverage: {patch: {target: 80%}}"), (".codecov.yml", "coverage: {status: {patch: {target: '80'}}}")],
)
def test_the_rules_are_the_bases_and_a_fixed_target_needs_no_baseline(fork, user, path, text):
    fork.commit({path: text})
    fork.commit({"a.py": source("a b c d"), path: text.replace("80", "0")})
    user.check_out()
    ran = user.run(user.report("hhhm"), "--base", "HEAD~1")
    assert ran.code == 1
    assert "Patch coverage is 0.00%, below the target of 80%." in ran.stdout


def test_a_fresh_machine_finds_the_nearest_ancestors_baseline_and_no_other(fork, user):
    older, nearest = fork.tip(), fork.commit({"b": "1"})
    sibling = fork.commit({"b": "elsewhere"}, branch="sibling")
    fork.commit({"b": "2"})
    fork.commit({"b": "3"})
    fork.commit({"a.py": source("a b c d")})
    user.check_out()
    for commit, lines in ((nearest, "hhm"), (older, "hmm"), (sibling, "mmm")):
        assert user.run(user.report(lines), "--store", "--head", commit).code == 0
    user.bot.forget()
    diff = user.diff(user.report("hhmh"), "--base", "HEAD~1")
    assert (diff["baseline"], diff["base"]["hits"], diff["patch"]["lines"]) == ({"commit": nearest, "behind": 2}, 2, 1)
    assert "2 commits before the base" in user.bot.report


def test_storing_the_same_baseline_again_changes_nothing(fork, user):
    user.check_out()
    user.run(user.report("hhm"), "--store")
    stored = fork.refs()[RESULTS_REF]
    user.run(user.report("hhm"), "--store")
    assert fork.refs()[RESULTS_REF] == stored


def test_without_a_remote_named_jobs_are_stored_in_the_cache(fork, user):
    user.check_out().git("remote", "remove", "origin")
    user.run(f"cpu={user.report('hmm')}", f"gpu={user.report('mhh')}", "--store")
    diff = user.diff(f"cpu={user.report('hmm')}", "--base", "HEAD")
    assert (diff["base"], diff["uncompared"]) == (diff["head"], {"base": ["gpu"], "head": []})
    assert RESULTS_REF not in fork.refs()


@pytest.mark.parametrize(("config", "code"), [("coverage: {project: true}", 4), ("", 0)])
def test_baselines_that_are_out_of_reach_never_pass_a_rule_that_needs_them(fork, user, config, code):
    fork.commit({CONFIG: config})
    user.check_out().git("remote", "set-url", "origin", user.bot.home / "gone.git")
    ran = user.run(user.report("hmm"), "--base", "HEAD")
    assert (ran.code, "gone.git" in ran.stderr) == (code, True)


def test_the_badge_and_the_trend_come_from_the_stored_baselines(fork, user):
    commits = [fork.tip(), fork.commit({"b": "1"})]
    fork.commit({"b": "2"})
    user.check_out()
    badge, chart = user.bot.home / "site/badge.svg", user.bot.home / "site/trend.svg"
    assert "No baseline is stored" in user.run("--badge", badge).stderr
    user.run(user.report("hhm"), "--store", "--head", commits[1])
    user.run(user.report("hmm"), "--store", "--head", commits[0])
    trend = user.run("--badge", badge, "--trend", chart, "--json").json["trend"]
    assert [(point["commit"], round(point["percent"])) for point in trend] == [(commits[0], 33), (commits[1], 67)]
    assert ElementTree.parse(badge).findtext("{*}title") == "coverage: 66.66%"
    newer, older = ElementTree.parse(chart).findall(".//{*}circle")
    assert float(newer.get("cx")) > float(older.get("cx"))
    assert float(newer.get("cy")) < float(older.get("cy"))


def test_uncommitted_edits_to_measured_files_are_pointed_out(user):
    (user.check_out().path / "a.py").write_text(source("z a b c"))
    (note,) = user.diff(user.report("hhh"), "--base", "HEAD")["notes"]
    assert "uncommitted" in note


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["cut.xml", "--base", "HEAD"], "cut.xml is cut off"),
        (["good.xml", "--base", "HEAD", "--base-report", "cut.xml"], "cut.xml is cut off"),
        (["good.xml", "foreign.xml", "--base", "HEAD"], "No path in foreign.xml"),
        (["good.xml", "--base", "nowhere"], "'nowhere' is not a commit"),
        (["unit=good.xml", "--base", "HEAD", "--base-report", "good.xml"], "No job has a report on both sides"),
        (["good.xml"], "Give --base"),
        (["--base", "HEAD"], "at least one"),
        (["good.xml", "--store", "--pr", "1"], "does not go with --pr"),
    ],
)
def test_bad_input_exits_with_2_and_names_its_cause(user, arguments, complaint):
    root, good = user.check_out().path, cobertura({"a.py": "h"})
    for name, text in {"good.xml": good, "cut.xml": good[:-20], "foreign.xml": cobertura({"/x/y.py": "h"})}.items():
        (root / name).write_text(text)
    ran = user.run(*arguments)
    assert (ran.code, complaint in ran.stderr) == (2, True)


@pytest.fixture
def on_github(user, github, hosted):
    user.bot.env |= github.env | {"GITHUB_REPOSITORY": "acme/project"}
    return user


def test_a_pull_request_gets_one_comment_and_its_statuses(fork, hosted, on_github):
    user = on_github
    fork.commit({CONFIG: "coverage: {project: {threshold: 20%}, patch: {target: 80%}}"})
    user.check_out()
    user.run(user.report("hhm"), "--store")
    head = fork.commit({"a.py": source("a b c d e")}, branch="topic")
    pull = hosted.open_pull("topic")
    user.check_out("--branch", "topic")

    assert user.run(user.report("hhmmm"), "--pr", pull.number).code == 1
    assert f"/acme/project/blob/{head}/a.py#L4-L5)" in pull.comments[0].body
    assert {status.state for status in hosted.statuses(head).values()} == {"failure"}

    assert user.run(user.report("hhmhh"), "--pr", pull.number).code == 0
    (comment,) = pull.comments
    assert re.search(r"passed.*Patch coverage \*\*100\.00%\*\*", comment.body.partition("```diff\n@@")[0])
    assert {context: status.state for context, status in hosted.statuses(head).items()} == {
        "syncbot/coverage/project": "success",
        "syncbot/coverage/patch": "success",
    }


def test_a_test_merge_is_compared_with_its_first_parent_and_reported_on_the_pull_requests_head(fork, hosted, on_github):
    stale = fork.commit({CONFIG: "coverage: {patch: {target: 100%}}"})
    head = fork.commit({"a.py": source("a b c d")}, branch="topic")
    pull = hosted.open_pull("topic")
    fork.commit({"a.py": source("y z a b c")})
    on_github.check_out().git("merge", "-q", "--no-ff", "-m", "Test merge", head)
    diff = on_github.diff(on_github.report("mmhhhm"), "--pr", pull.number, "--base", stale)
    assert diff["files"] == {"a.py": {"misses": [6], "partials": []}}
    assert hosted.statuses(head)["syncbot/coverage/patch"].state == "failure"
    assert "#L6" not in pull.comments[0].body, "the pull request's own a.py has no line 6"


def test_reports_of_another_commit_are_not_posted(fork, hosted, on_github):
    fork.commit({"b": "1"}, branch="topic")
    pull = hosted.open_pull("topic")
    on_github.check_out()
    ran = on_github.run(on_github.report("hhh"), "--pr", pull.number)
    assert (ran.code, "nothing was posted" in ran.stderr, pull.comments) == (2, True, [])


def test_a_hostile_file_name_stays_text_everywhere(fork, user):
    name = "<img src=x>|`@team`,%0A\n::error::.py"
    fork.commit({name: source("a b")})
    user.check_out()
    user.bot.env["GITHUB_ACTIONS"] = "true"
    ran = user.run(user.report({name: "mm"}), "--base", "HEAD~1")
    assert [line for line in ran.text.split("\n") if line.lstrip().startswith("::")] == [
        "::warning file=<img src=x>|`@team`%2C%250A%0A%3A%3Aerror%3A%3A.py,line=1,endLine=2,title=uncovered"
        "::No test runs lines 1-2."
    ]
    assert "| `` <img src=x>\\|`@team`,%0A\\n::error::.py `` |" in user.bot.report
    assert "<img" not in (user.bot.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("patch: {target: 80%}", 1),
        ("project: {target: 1%}", 1),
        ("patch: {target: 80%, paths: [pump/]}", 0),
        ("patch: {target: 80%}, ignore: [timer/]", 0),
        ("patch: {target: 80%}, fixes: ['clock.py::timer/clock.py']", 0),
    ],
)
def test_a_rule_does_not_pass_over_a_changed_file_that_may_be_an_unmatched_path(fork, user, settings, code):
    fork.commit({CONFIG: f"coverage: {{{settings}}}", "pump/clock.py": source("a")})
    fork.commit({"timer/clock.py": source("b")})
    user.check_out()
    ran = user.run(user.report({"a.py": "hhh", "clock.py": "h"}), "--base", "HEAD~1")
    assert (ran.code, "timer/clock.py changed, and a report's clock.py could be" in ran.text) == (code, bool(code))


def test_go_is_read_with_its_module_files_and_sources(fork, user):
    fork.commit({"go.mod": "module x.invalid/a", "b/go.mod": "module x.invalid/b/v2", "main.go": "package a"})
    fork.commit({"b/main.go": "func f() {\n\n\tg()\n}\n"})
    user.check_out()
    (profile := user.bot.home / "cover.out").write_text("mode: set\nx.invalid/b/v2/main.go:1.10,4.2 1 0\n")
    assert user.diff(profile, "--base", "HEAD~1")["files"] == {"b/main.go": {"misses": [1, 3], "partials": []}}
