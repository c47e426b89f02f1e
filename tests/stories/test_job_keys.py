"""The keys that say whether a job runs, and whether its failure counts."""

import shlex

import pytest

pytestmark = pytest.mark.both_ways

CONFIG = ".github/syncbot.yml"
REPORT = r'printf "SF:lib/a.py\nDA:1,1\nend_of_record\n" > c.info'


def configure(bot, upstream, jobs, rule=""):
    bot.configure(f"syncs: [{{upstream: {upstream.url}, land: when-green, {rule}}}]\njobs: {{{jobs}}}")


def names(report):
    return [job["name"] for job in report["jobs"]]


def test_an_allowed_failure_is_shown_and_neither_stops_nor_blames_a_commit(upstream, hosted, hosted_bot):
    upstream.commit({"broken": "1"})
    jobs = "unit: {run: 'true'}, nightly: {run: test ! -e broken, allow-failure: true}"
    configure(hosted_bot, upstream, jobs, "on-failure: bisect")
    ran = hosted_bot.sync()
    assert (ran.code, ran.sync["outcome"], ran.sync["jobs"][1]["outcome"]) == (0, "landed", "failed")
    status = hosted.statuses(ran.sync["head"])["syncbot/nightly"]
    assert (status.state, "allowed to fail" in status.description) == ("success", True)


def test_events_and_branches_choose_the_jobs(upstream, fork, hosted, hosted_bot):
    fork.commit({CONFIG: f"""
        syncs: [{{upstream: {upstream.url}}}]
        jobs:
          s: {{run: 'true', events: sync, branches: [ma*]}}
          p: {{run: 'true', events: [pull-request], branches: main}}
          l: {{run: 'false', events: land}}
          r: {{run: 'false', branches: [release/*]}}
    """})  # fmt: skip
    upstream.commit({"a": "1"})
    fork.commit({"b": "1"}, branch="feature")
    pull = hosted.open_pull("feature", author="contributor")
    pull.labels.append("pull ready")
    hosted.review(pull)
    checked = hosted_bot.check("--pr", 1)
    assert (checked.code, names(checked.check), "s, l, r." in pull.comments[0].body) == (0, ["p"], True)
    landing = hosted_bot.land().check
    assert (names(landing), landing["outcome"]) == (["l"], "failed")
    assert names(hosted_bot.sync().sync) == ["s"]


def test_the_same_inputs_reuse_a_result_with_its_coverage_on_any_machine(upstream, fork, bot, tmp_path):
    upstream.commit({"lib/a.py": "1\n", "docs/a": "1"})
    run = f"git ls-files >> {tmp_path}/seen; cat lib/a.py >> {tmp_path}/seen; {REPORT}"
    configure(bot, upstream, f"unit: {{run: '{run}', reports: c.info, inputs: [lib/**]}}")
    first = bot.sync().sync["head"]
    for text in "23":
        upstream.commit({"docs/a": text})
        bot.forget()
        sync = bot.sync().sync
        assert (sync["outcome"], sync["jobs"][0]["reused_from"]) == ("landed", first)
        assert (sync["coverage"]["base"]["hits"], sync["coverage"]["head"]["hits"]) == (1, 1)
    assert f"same inputs as {first[:8]}" in bot.report
    upstream.commit({"lib/a.py": "2\n"})
    assert bot.sync().sync["jobs"][0]["reused"] is False
    assert (tmp_path / "seen").read_text() == "lib/a.py\n1\nlib/a.py\n2\n"


def test_a_list_that_misses_a_file_fails_once_and_stays_failed(upstream, fork, bot, tmp_path):
    upstream.commit({"docs/a": "1"})
    configure(bot, upstream, f"unit: {{run: 'echo >> {tmp_path}/runs; cat docs/a', inputs: '!docs/'}}")
    assert bot.sync().code == 1
    upstream.commit({"docs/a": "2"})
    ran = bot.sync()
    assert (ran.code, ran.sync["jobs"][0]["reused"], (tmp_path / "runs").read_text()) == (1, True, "\n")


def test_a_pull_request_runs_only_the_jobs_whose_inputs_are_new(fork, hosted, hosted_bot):
    job = "{matrix: {part: [a, b]}, inputs: '/${{ matrix.part }}/', run: ls */x, history: true}"
    fork.commit({CONFIG: f"jobs: {{unit: {job}}}", "a/x": "1", "b/x": "1"})
    fork.commit({"notes": "1"}, branch="feature")
    hosted.open_pull("feature")
    assert hosted_bot.check("--pr", 1).code == 0
    fork.commit({"b/x": "2"}, branch="feature")
    assert [job["reused"] for job in hosted_bot.check("--pr", 1).check["jobs"]] == [True, False]


def test_inputs_that_match_no_file_are_refused_with_their_line(upstream, bot):
    upstream.commit({"lib/a.py": "1", ".gitattributes": ""})
    configure(bot, upstream, "\n  unit: {run: 'true', inputs: [libb/]}")
    ran = bot.sync()
    assert (ran.code, "syncbot.yml:3:" in ran.text, "the inputs of unit match no file" in ran.text) == (2, True, True)


def test_a_red_comment_shows_the_line_and_a_command_that_repeats_the_failure(fork, hosted, hosted_bot, tmp_path):
    run = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
    fork.commit({CONFIG: f"jobs: {{unit: {{matrix: {{n: [1]}}, run: {run}}}, other: {{run: 'true'}}}}"})
    fork.commit({"test_a.py": "def test_it():\n    assert 1 == 2\n"}, branch="feature")
    pull = hosted.open_pull("feature")
    hosted_bot.check("--pr", 1)
    command = "syncbot check --job 'unit (1)'"
    assert all(words in pull.comments[0].body for words in ("test_a.py:2", "test_a.py::test_it", command))
    hosted_bot.cwd = fork.clone(tmp_path / "checkout", "--branch=feature").path
    ran = hosted_bot.run(*shlex.split(command)[1:], "--json")
    assert (ran.code, names(ran.check)) == (1, ["unit (1)"])


def test_a_sync_that_no_job_is_for_lands_and_says_so(upstream, bot):
    upstream.commit({"a": "1"})
    configure(bot, upstream, "unit: {run: 'false', events: pull-request}")
    assert (bot.sync().sync["outcome"], "nothing was tested" in bot.report) == ("landed", True)
