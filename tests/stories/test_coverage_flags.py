"""Flags and components, from a `codecov.yml` as Codecov's users have it."""

import pytest

from tests.support.coverage import cobertura, source

CODECOV = """
coverage:
  status:
    patch: off
    project:
      default: off
      api: {flags: [api], target: 60%}
flag_management:
  default_rules:
    carryforward: true
    statuses: [{type: patch, target: 100%, name_prefix: new-}]
  individual_flags:
    - {name: api, paths: [api/], ignore: [api/old.py]}
    - {name: web, paths: [web/]}
component_management:
  individual_components:
    - {component_id: served, flag_regexes: [we.], statuses: [{type: project, target: 10%}]}
"""
BASE = {"api": {"api/a.py": "hhm", "api/old.py": "m", "web/w.py": "hh"}, "web": {"web/w.py": "hm"}}


@pytest.fixture
def measure(fork, bot):
    """Commit the files, and run `syncbot coverage` there with each job's report."""
    checkout = fork.clone(bot.home / "checkout")
    bot.cwd = checkout.path

    def measure(files, jobs, *arguments):
        fork.commit(files)
        checkout.git("pull", "-q")
        reports = []
        for job, lines in jobs.items():
            (path := bot.home / f"{job}.xml").write_text(cobertura(lines))
            reports.append(f"{job}={path}")
        ran = bot.run("coverage", *reports, *arguments, "--json")
        assert "no effect" not in ran.stderr
        return ran.json["coverage"]

    return measure


@pytest.fixture
def begin(measure):
    def begin(config=CODECOV):
        files = {"api/a.py": source("a b c"), "api/old.py": source("o"), "web/w.py": source("v w")}
        measure({"codecov.yml": config, **files}, BASE, "--store")

    return begin


def states(diff):
    return {status["context"].removeprefix("syncbot/coverage/"): status["state"] for status in diff["statuses"]}


def hits(shares):
    return {name: (share["head"]["hits"], share["head"]["lines"]) for name, share in shares.items()}


def test_each_flag_and_component_has_its_own_figures_and_statuses(begin, measure):
    begin()
    jobs = BASE | {"web": {"web/w.py": "hmm"}, "docs": {"web/w.py": "hhh"}}
    diff = measure({"web/w.py": source("v w x")}, jobs, "--base", "HEAD~1")
    assert hits(diff["flags"]) == {"api": (2, 3), "web": (1, 3), "docs": (3, 3)}
    assert hits(diff["components"]) == {"served": (1, 3)}
    assert states(diff) == {
        "project/api": "success",
        "project/served": "success",
        "patch/new-api": "success",
        "patch/new-web": "failure",
        "patch/new-docs": "success",
    }


def test_a_flag_is_carried_forward_for_as_long_as_its_files_stay_the_same(begin, measure):
    begin()
    for words in ("v w x", "v w x y", "v w x y z"):
        web = {"web": {"web/w.py": "h" * len(words.split())}}
        diff = measure({"web/w.py": source(words)}, web, "--base", "HEAD~1", "--store")
        assert (diff["carried"], hits(diff["flags"])["api"], diff["passed"]) == (["api"], (2, 3), True)

    diff = measure({"api/new.py": source("n")}, web, "--base", "HEAD~1")
    assert (diff["carried"], diff["uncompared"]["base"]) == ([], ["api"])
    assert states(diff)["project/api"] == states(diff)["patch/new-api"] == "failure"


@pytest.mark.parametrize(("behavior", "state"), [("include", "failure"), ("pass", "success"), ("exclude", None)])
def test_a_status_whose_flag_did_not_run(begin, measure, behavior, state):
    rule = f"{{flags: [api], target: 90%, flag_coverage_not_uploaded_behavior: {behavior}}}"
    begin(f"coverage: {{status: {{project: {{api: {rule}}}}}}}\nflags: {{api: {{carryforward: true}}}}")
    diff = measure({"README.md": "new"}, {"web": BASE["web"]}, "--base", "HEAD~1")
    assert states(diff).get("project/api") == state


def test_a_flag_that_is_not_joined_changes_no_line_that_another_measures(begin, measure):
    begin("flags: {api: {joined: false}}")
    diff = measure({"README.md": "new"}, BASE, "--base", "HEAD~1")
    assert (diff["head"]["hits"], diff["head"]["lines"], hits(diff["flags"])) == (3, 6, {"api": (4, 6)})


def test_a_report_with_no_flag_stands_in_for_each_over_its_paths(begin, measure):
    begin()
    diff = measure({"README.md": "new"}, {"tests": {"api/a.py": "hmm", "web/w.py": "hh"}}, "--base", "HEAD~1")
    assert "is 33.33%, below the target of 60%" in diff["statuses"][0]["description"]


def test_a_job_has_the_flags_of_its_key_or_else_of_its_name_and_matrix_values(fork, bot):
    config = """
        jobs:
          unit:
            matrix: {side: [api, web]}
            run: printf 'SF:a.py\\nDA:1,1\\nend_of_record' > a.info
            reports: a.info
          other: {run: printf 'SF:a.py\\nDA:1\\x2c0\\nend_of_record' > a.info, reports: a.info, flags: slow}
        coverage:
          flags: {api: {}}
          project: {name: slow, flags: slow, target: 50%}
    """
    fork.commit({"a.py": source("a"), ".github/syncbot.yml": config})
    bot.cwd = fork.clone(bot.home / "checkout").path
    diff = bot.run("check", "--base", "HEAD", "--json").check["coverage"]
    assert (hits(diff["flags"]), states(diff)) == ({"api": (1, 1), "slow": (0, 1)}, {"project/slow": "failure"})
