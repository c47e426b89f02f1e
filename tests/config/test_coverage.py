from decimal import Decimal

import pytest

from syncbot.config.codecov import read_codecov
from syncbot.config.schema import read_config
from syncbot.errors import BadInput
from syncbot.judge.coverage.paths import apply_fixes
from syncbot.judge.coverage.patterns import matcher, selector


def codecov(text):
    return read_codecov(text.encode(), "codecov.yml")


def test_only_the_rules_that_are_written_apply():
    settings = read_config(b"coverage: {patch: {target: 80%, threshold: .5}}", "syncbot.yml").coverage
    assert settings.project == ()
    assert [(rule.target, rule.threshold) for rule in settings.patch] == [(80, Decimal("0.5"))]


def test_every_mistake_in_the_section_is_reported_at_its_line():
    text = """coverage:
  project:
    threshold: 1
    targt: 80
  patch:
    informational: true
    target: 120%
  fixes: [a/b]
  ignore: ["regex:("]
"""
    with pytest.raises(BadInput) as caught:
        read_config(text.encode(), "syncbot.yml")
    assert [line.partition(". ")[0] for line in caught.value.message.split("\n")][:3] == [
        "syncbot.yml:4:5: unknown key 'targt'",
        "syncbot.yml:7:5: '120%' is not 'auto' or a percentage from 0 to 100, such as 80% or 0.5.",
        "syncbot.yml:8:11: 'a/b' is not a path fix",
    ]
    assert "syncbot.yml:9:12: 'regex:(' is not a valid path pattern" in caught.value.message


def test_two_rules_may_not_share_a_status():
    with pytest.raises(BadInput, match="same name"):
        read_config(b"coverage: {patch: [{target: 1}, {target: 2}]}", "syncbot.yml")


@pytest.mark.parametrize("spelling", ["72", "'72'", "72%", '"72 %"', "72.0"])
@pytest.mark.parametrize("shape", ["{default: {target: X}}", "{target: X}"])
def test_a_target_in_all_its_spellings(spelling, shape):
    settings, warnings = codecov(f"coverage: {{status: {{project: {shape.replace('X', spelling)}}}}}")
    assert ([(rule.name, rule.target) for rule in settings.project], warnings) == ([("", 72)], [])


@pytest.mark.parametrize(
    "off", ["no", "off", "false", "False", "{default: off}", "{default: {enabled: no}}", "{enabled: no}"]
)
def test_a_status_is_turned_off_in_many_ways(off):
    settings, warnings = codecov(f"coverage: {{status: {{project: yes, patch: {off}, changes: off}}}}")
    assert (len(settings.project), settings.patch, warnings) == (1, (), [])


@pytest.mark.parametrize(("text", "rules"), [("", 1), ("comment: off", 1), ("coverage: {status: off}", 0)])
def test_by_default_codecov_judges_the_patch_alone(text, rules):
    settings, _ = codecov(text)
    assert (settings.project, [rule.target for rule in settings.patch]) == ((), ["auto"] * rules)


def test_a_key_that_slipped_out_of_its_status_is_named():
    settings, (warning,) = codecov("coverage: {status: {patch: {default: {target: 5}, informational: true}}}")
    assert [(rule.target, rule.informational) for rule in settings.patch] == [(5, False)]
    assert warning.endswith(": coverage.status.patch.informational.")


def test_a_full_file_is_honoured_and_the_rest_is_named():
    settings, warnings = codecov("""
codecov: {require_ci_to_pass: no, notify: {after_n_builds: 3}}
coverage:
  precision: 1
  round: nearest
  range: 70...100
  status:
    project:
      default: {threshold: 0.09, removed_code_behavior: removals_only, if_ci_failed: error}
      api: {flags: [api], target: 90%, informational: yes, if_not_found: failure}
    patch: off
    changes: on
comment: {layout: "diff, files", behavior: default}
github_checks: {annotations: false}
flags: {api: {paths: [api/], carryforward: true}}
parsers: {go: {partials_as_hits: true}}
fixes: ["build-*/::src/"]
component_management:
  default_rules: {statuses: [{type: patch, target: 60}]}
  individual_components:
    - {component_id: module_cli, name: cli, paths: ["cli/**", "!cli/old"]}
""")
    default, api = settings.project
    assert (default.threshold, default.removed_code) == (Decimal("0.09"), "removals-only")
    assert (api.name, api.target, api.informational, api.if_no_baseline) == ("api", 90, True, "fail")
    assert (api.flags, settings.flags["api"].carryforward) == (("api",), True)
    assert list(filter(selector(settings.flags["api"].paths), ["api/a.py", "cli/a.py"])) == ["api/a.py"]
    assert [(rule.name, rule.target) for rule in settings.patch] == [("cli", 60)]
    in_cli = selector(settings.components["cli"].paths)
    assert list(filter(in_cli, ["cli/a/b.py", "cli/old.py", "a.py"])) == ["cli/a/b.py"]
    assert (settings.precision, settings.round, settings.partials_as_hits) == (1, "nearest", ("go",))
    assert (settings.annotations, settings.comment) == (False, True)
    assert apply_fixes("build-7/a.go", settings.fixes) == "src/a.go"
    assert warnings == [
        "codecov.yml: these keys have no effect in syncbot: codecov.require_ci_to_pass, codecov.notify.after_n_builds, "
        "coverage.range, coverage.status.project.default.if_ci_failed, coverage.status.changes, comment.layout."
    ]


@pytest.mark.parametrize(
    ("pattern", "ignored", "kept"),
    [
        ("tests", "tests/unit/a.py", "pkg/tests/a.py"),
        ("./setup.py", "setup.py", "setupxpy"),
        ("tests/*", "tests/a.py", "tests/unit/a.py"),
        ("tests/**/*", "tests/a.py", "pkg/tests/a.py"),
        ("**/*_pb2.py", "a_pb2.py", "a_pb2.pyi"),
        ("**/test_[!x].py", "a/b/test_a.py", "test_x.py"),
        ("*/vendor/", "a/vendor/b/c.py", "vendor/c.py"),
        (".*_test.go$", "a/b_test.go", "a/b.go"),
    ],
)
def test_codecovs_patterns_are_prefixes_globs_or_expressions(pattern, ignored, kept):
    settings, _ = codecov(f"ignore: ['{pattern}']")
    assert list(filter(matcher(settings.ignore), [ignored, kept])) == [ignored]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("coverage:\n  status:\n    patch:\n      default:\n        target: most\n", "codecov.yml:5:9: 'most' is not"),
        ("coverage:\n  round: sideways\n", "codecov.yml:2:3: 'round' cannot be 'sideways'"),
        ("\ncoverage: [a]\n", "codecov.yml:2:1: 'coverage' takes keys with values"),
        ("just words", "codecov.yml:1:1: the file takes keys with values"),
    ],
)
def test_a_wrong_value_is_an_error_at_its_place_in_codecov_yml(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        codecov(text)


def test_a_repeated_key_is_read_as_codecov_reads_it_and_named():
    settings, warnings = codecov("coverage:\n  precision: 1\n  precision: 3\n")
    assert settings.precision == 3
    assert warnings == ["codecov.yml:3:3: duplicate key 'precision', first given on line 2. The last one counts."]
