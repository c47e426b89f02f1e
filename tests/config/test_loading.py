import pytest
from inline_snapshot import snapshot

from syncbot.config.schema import read_config
from syncbot.errors import BadInput

CLEAN = """\
syncs:
  - upstream: acme/project
    ref: "3.10"
    branch: "no"
    keep: [a]
jobs:
  unit:
    matrix: {python: ["3.10"]}
    run: |
      one
      two
"""


def complaints(text):
    with pytest.raises(BadInput) as error:
        read_config(text if isinstance(text, bytes) else text.encode(), "syncbot.yml")
    return str(error.value)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace('"', "").encode(),
        CLEAN.replace("[a]", "a").encode(),
        CLEAN.replace("  - upstream", "    upstream").encode(),
        (CLEAN + "coverage:\npre-commit:\n").encode(),
        CLEAN.replace("    keep: [a]", "    <<: {keep: [a], ref: other}").encode(),
    ],
)
def test_a_file_reads_as_its_author_meant_it(data):
    assert read_config(data, "syncbot.yml") == read_config(CLEAN.encode(), "syncbot.yml")


def test_every_error_comes_at_once_with_its_place_and_the_nearest_key():
    text = """\
syncs:
  - stratgy: merge
    land: never
    land: green
job:
jobs:
  run:
    rnu: pytest
    timeout-minutes: soon
  other: {}
"""
    assert complaints(text) == snapshot("""\
syncbot.yml:2:5: unknown key 'stratgy'. Did you mean 'strategy'?
syncbot.yml:4:5: 'land' cannot be 'green'. Did you mean 'when-green'?
syncbot.yml:4:5: duplicate key 'land', first given on line 3.
syncbot.yml:5:1: unknown key 'job'. Did you mean 'jobs'?
syncbot.yml:8:5: unknown key 'rnu'. Did you mean 'run'?
syncbot.yml:9:5: 'timeout-minutes' takes a number, not 'soon'.
syncbot.yml:10:3: missing key 'run'.\
""")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("syncs:\n\t- upstream: a", "2:1: not valid YAML"),
        ("syncs:\n  - keep: **/*.py", "Quote a value that starts with *"),
        ("- a", "the file takes keys with values, not a list"),
        (b"a: 1\nb: caf\xe9", "syncbot.yml:2: this is not UTF-8"),
        ("a: \x00", "control character U+0000"),
        ('syncs: {upstream: "a\\0"}', "1:19: the character U+0000 is not allowed"),
        ('syncs: {upstream: "\\ud800"}', "the character U+D800 is not allowed"),
        ('a: "\\U7fffffff"', "an escape is out of range"),
        ("syncs:\n  - upstream:\u00a0a/b\n    land: never", "Line 2 has U+00A0"),
        ("```yaml\nsyncs: []\n```", "Remove the lines of backticks"),
        ("coverage: {ignore: 'regex:a{99999999999}'}", "not a valid path pattern"),
        pytest.param(f"a: &a {'x' * 300_000}\nb: [{'*a, ' * 9}]", "more than 2,000,000 characters", id="long alias"),
        ("a: &a [*a]", "nested more than 40 levels"),
        pytest.param("[" * 5000, "nested more than 40 levels", id="deep"),
        pytest.param("#" * (2 << 20), "larger than 1 MiB", id="large"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "once aliases are expanded",
            id="aliases",
        ),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(text, cause):
    assert cause in complaints(text)


def test_an_empty_file_is_a_config_with_every_default():
    assert read_config(b"# nothing yet\n", "syncbot.yml").syncs == ()
