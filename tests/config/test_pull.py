import pytest

from syncbot.config.pull import Surroundings, is_pull, read_pull
from syncbot.errors import BadInput


def read(text, others=None):
    around = Surroundings(
        fork="acme/project",
        branches={"main", "dev"},
        default_branch="main",
        relative=lambda owner: f"{owner.lower()}/project",
        read=lambda *where: (others or {}).get(where),
    )
    config, warnings = read_pull(text.encode(), "pull.yml", around)
    return config.syncs, warnings


def one_rule(keys=""):
    return f"version: '1'\nrules:\n  - {{base: dev, upstream: 'wei:next', {keys}}}\n"


def test_every_key():
    people = "assignees: [a], reviewers: [b, org/team], conflictReviewers: [c]"
    [sync], warnings = read(one_rule(f"mergeUnstable: true, {people}") + "label: up\nconflictLabel: stuck")
    assert (sync.upstream, sync.ref, sync.branch, sync.keep, warnings) == ("wei/project", "next", "dev", (), [])
    assert sync.pull_request.model_dump() == {
        "title": "[pull] dev from wei:next",
        "labels": ("up",),
        "assignees": ("a",),
        "reviewers": ("b", "org/team"),
        "conflict_label": "stuck",
        "conflict_reviewers": ("c",),
        "wait_for_checks": False,
    }


@pytest.mark.parametrize(
    ("keys", "strategy", "land"),
    [
        ("", "merge", "never"),
        ("mergeMethod: merge", "merge", "when-green"),
        ("mergeMethod: squash", "squash", "when-green"),
        ("mergeMethod: rebase", "replay", "when-green"),
        ("mergeMethod: hardreset", "reset", "when-green"),
        ("autoMerge: true", "merge", "when-green"),
        ("autoMerge: true, autoMergeHardReset: true", "reset", "when-green"),
        ("autoMergeHardReset: true", "merge", "never"),
    ],
)
def test_methods(keys, strategy, land):
    [sync], _ = read(one_rule(keys))
    assert (sync.strategy, sync.land) == (strategy, land)


def test_a_misspelt_key_lands_nothing_and_is_named():
    [sync], [warning] = read(one_rule("mergeMetod: hardreset"))
    assert sync.land == "never"
    assert warning.endswith("Did you mean 'mergeMethod'?")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "missing key 'version'"),
        (one_rule().partition("\n")[2], "missing key 'version'"),
        (one_rule().replace("'1'", "'2'"), "pull.yml:1:1: 'version' cannot be '2'"),
        ("version: '1'\nrules: []", "at least one rule"),
        (one_rule("mergeMethod: hardrest"), "pull.yml:3:.* Did you mean 'hardreset'"),
        (one_rule().replace("wei:next", "../x:main"), "neither OWNER:BRANCH"),
        (one_rule().replace("next", "rel*"), "not the name of a branch"),
        (one_rule().replace("next", "a..b"), "pull.yml:3:.* not the name of a branch"),
        (one_rule() + "  - {base: dev, upstream: 'a..b:main'}", "not a name that git allows"),
        ("_extends: gone", "has no .github/pull.yml"),
        ("_extends: loop", "goes in a circle"),
    ],
)
def test_an_invalid_file_is_an_error(text, error):
    with pytest.raises(BadInput, match=error):
        read(text, {(None, "loop", ".github/pull.yml"): b"_extends: loop"})


def test_rules_that_pull_skips_are_skipped_and_the_rest_get_names_of_their_own():
    pairs = [("main", "ACME:Main"), ("gone", "wei:main"), ("dev", "wei:dev"), ("dev", "wei:dev"), ("dev", "main")]
    syncs, warnings = read(f"version: '1'\nrules: {[{'base': base, 'upstream': up} for base, up in pairs]}")
    assert [(sync.name, sync.upstream) for sync in syncs] == [(None, "wei/project"), ("dev-from-main", "acme/project")]
    assert len(warnings) == 2


def test_a_files_own_keys_replace_those_that_it_extends():
    shared = {("org", "settings", "a.yml"): (one_rule() + "label: theirs\nconflictLabel: stuck").encode()}
    [sync], _ = read("_extends: org/settings:a.yml\nlabel: ours", shared)
    assert (sync.pull_request.labels, sync.pull_request.conflict_label) == (("ours",), "stuck")


def test_it_is_told_from_our_own_file_however_it_was_saved():
    assert is_pull(one_rule().encode("utf-16")) and is_pull(b'{"version": "1", "rules": []}')
    assert not is_pull(b"jobs: {rules: {run: 'true'}}")
