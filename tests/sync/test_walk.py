"""Going as far as possible, and naming the blocker."""

import pytest

from syncbot.errors import BadInput
from tests.support.repos import Special
from tests.support.rig import fates, merge_by_hand, numbered

FUNCTION = "def f(x):\n    check(x)\n    y = x + 1\n    log(y)\n    return y\n"
PATCHED = FUNCTION.replace("x + 1", "x + 2")
REST = numbered("rest")


@pytest.mark.parametrize("strategy", ["merge", "replay"])
def test_it_takes_all_before_the_conflict_and_names_the_patch_that_is_hit(rig, upstream, fork, strategy):
    rig.begin({"a": numbered()}, strategy=strategy)
    fork.commit({"a": numbered(l1="first")}, "Bystander")
    hit = fork.commit({"a": numbered(l1="first", l9="ours")}, "Hit")
    reachable = upstream.commit({"b": "1"})
    blocking = upstream.commit({"a": numbered(l9="theirs")})
    for text in "2345678":
        upstream.commit({"b": text})

    prepared = rig.sync()

    advance, blocker = prepared.advance, prepared.advance.blocker
    assert (advance.reached, len(advance.taken), advance.remaining) == (reachable, 1, 8)
    assert (blocker.commit, blocker.paths, blocker.patches) == (blocking, ("a",), (hit,))
    assert fates(prepared) == {"Bystander": "intact", "Hit": "conflicting"}
    assert fork.read("a") == numbered(l1="first", l9="ours")
    assert (rig.prepare().candidate, rig.prepare().advance.blocker) == (None, blocker)


@pytest.mark.parametrize("strategy", ["merge", "replay"])
def test_a_conflict_that_upstream_rolls_back_is_passed(rig, upstream, fork, strategy):
    rig.begin({"a": numbered()}, strategy=strategy)
    fork.commit({"a": numbered(l9="ours")})
    upstream.commit({"a": numbered(l9="tried")})
    for text in "123456":
        upstream.commit({"b": text})
    upstream.commit({"a": numbered(l1="kept")})
    reachable = upstream.commit({"b": "7"})
    blocking = upstream.commit({"a": numbered(l1="kept", l9="for good")})

    advance = rig.sync().advance

    assert (advance.reached, advance.blocker.commit) == (reachable, blocking)
    assert (fork.read("a"), fork.read("b")) == (numbered(l1="kept", l9="ours"), "7")


@pytest.mark.parametrize("blocked_at", [17, 33, 40])
def test_a_long_way_ends_at_the_very_step_that_conflicts(rig, upstream, fork, blocked_at):
    rig.begin({"a": "0\n", "b": "0\n"})
    fork.commit({"a": "fix\n", "b": "ours\n"})
    special = {3: {"a": "fix\n"}, 5: {"a": "better\n"}, blocked_at: {"b": "theirs\n"}}
    steps = [upstream.commit({"count": str(step), **special.get(step, {})}) for step in range(1, 42)]

    advance = rig.sync().advance

    assert (advance.reached, advance.blocker.commit) == (steps[blocked_at - 2], steps[blocked_at - 1])
    assert [fork.read(path) for path in fork.files()] == ["better\n", "ours\n", str(blocked_at - 1)]


def test_stepping_absorbs_a_patch_and_follows_a_rename_in_one_merge_commit(rig, upstream, fork):
    rig.begin({"a": numbered(), "old": numbered("old")})
    fork.commit({"a": numbered(l5="fix")}, "Fix")
    before = fork.commit({"old": numbered("old", l1="ours")}, "Edit")
    upstream.commit({"a": numbered(l5="fix"), "old": None, "new": numbered("old")})
    rewritten = {f"l{number}": f"other text {number}" for number in range(4, 21)}
    tip = upstream.commit({"a": numbered(l5="better fix"), "new": numbered("old", **rewritten)})

    assert fates(rig.sync()) == {"Fix": "upstreamed", "Edit": "moved"}
    assert fork.git("log", "-1", "--format=%P").split() == [before, tip]
    assert (fork.read("a"), fork.read("new")) == (numbered(l5="better fix"), numbered("old", l1="ours", **rewritten))


@pytest.mark.parametrize("strategy", ["merge", "replay"])
def test_a_patch_that_upstream_took_and_rolled_back_stays(rig, upstream, fork, strategy):
    rig.begin({"a": numbered(), "b": "0\n"}, strategy=strategy)
    fork.commit({"a": numbered(l5="fix")}, "Rolled back")
    fork.commit({"b": "1\n"}, "Rewritten")
    upstream.commit({"a": numbered(l5="fix"), "b": "1\n"})
    upstream.commit({"a": numbered(l15="other"), "b": "2\n"})

    assert fates(rig.sync()) == {"Rolled back": "intact", "Rewritten": "upstreamed"}
    assert fork.read("a") == numbered(l5="fix", l15="other")


def test_a_patch_follows_its_code_to_another_file_and_its_other_hunks_stay(rig, upstream, fork):
    rig.begin({"a.py": FUNCTION + "\n" + REST, "b.py": numbered("b")})
    fork.commit({"a.py": PATCHED + "\n" + numbered("rest", l20="ours")}, "Patch")
    upstream.commit({"a.py": "from b import f\n\n" + REST, "b.py": numbered("b") + "\n" + FUNCTION})

    (patch,) = rig.sync().advance.patches

    assert (patch.fate, patch.detail) == ("moved", "to b.py")
    assert fork.read("a.py") == "from b import f\n\n" + numbered("rest", l20="ours")
    assert fork.read("b.py") == numbered("b") + "\n" + PATCHED


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"a.py": REST, "b.py": FUNCTION, "c.py": FUNCTION + "\n"}, id="two places"),
        pytest.param({"a.py": REST, "b.py": FUNCTION + "\n" + FUNCTION}, id="twice in one file"),
        pytest.param({"a.py": REST, "b.py": FUNCTION.replace("x + 1", "x + 3")}, id="changed on the way"),
        pytest.param({"a.py": REST, "b.py": "def g(x):\n    y = x + 1\n    return x\n"}, id="only the line"),
        pytest.param({"a.py": REST, "twin.py": FUNCTION + "# touched\n"}, id="a twin was there before"),
        pytest.param({"a.py": FUNCTION.replace("x + 1", "x + 3") + "\n" + REST, "b.py": FUNCTION}, id="a copy"),
        pytest.param({"a.py": None}, id="deleted"),
    ],
)
def test_it_never_guesses_where_code_went(rig, upstream, fork, change):
    rig.begin({"a.py": FUNCTION + "\n" + REST, "twin.py": FUNCTION})
    patch = fork.commit({"a.py": PATCHED + "\n" + REST})
    upstream.commit(change)

    prepared = rig.prepare()

    assert prepared.candidate is None
    assert (prepared.advance.blocker.paths, prepared.advance.blocker.patches) == (("a.py",), (patch,))


def test_the_forks_file_goes_along_with_a_renamed_folder_unless_it_is_kept(rig, upstream, fork):
    rig.begin({"old/a": numbered("a"), "old/b": numbered("b")}, keep="old/kept")
    fork.commit({"old/ours": "ours\n", "old/kept": "kept\n"}, "Add")
    upstream.commit({"old/a": None, "old/b": None, "new/a": numbered("a"), "new/b": numbered("b")})

    assert fates(rig.sync()) == {"Add": "moved"}
    assert fork.files() == ["new/a", "new/b", "new/ours", "old/kept"]


@pytest.mark.parametrize(
    ("ours", "theirs", "paths"),
    [
        ({"a": None}, {"a": None, "b": numbered()}, ("b",)),
        ({"a": None}, {"a": numbered(l1="new")}, ("a",)),
        ({"x/y": "1"}, {"x": "2"}, ("x",)),
        ({"a": b"\0ours"}, {"a": b"\0theirs"}, ("a",)),
        ({"m": Special("160000", "1" * 40)}, {"m": Special("160000", "2" * 40)}, ("m",)),
        ({"odd\n\udcff": "1"}, {"odd\n\udcff": "2"}, ("odd\n\udcff",)),
    ],
)
def test_each_kind_of_conflict_names_its_path_and_its_patch(rig, upstream, fork, ours, theirs, paths):
    rig.begin({"a": numbered(), "other": "1"})
    patch = fork.commit(ours)
    fork.commit({"bystander": "1"})
    upstream.commit(theirs)

    blocker = rig.prepare().advance.blocker

    assert (blocker.paths, blocker.patches) == (paths, (patch,))


def test_a_conflict_in_a_renamed_file_names_the_patch(rig, upstream, fork):
    rig.begin({"a": numbered()})
    patch = fork.commit({"a": numbered(l9=None)})
    upstream.commit({"a": None, "b": numbered(l9="theirs")})

    assert rig.prepare().advance.blocker.patches == (patch,)


def test_the_forks_merge_attributes_are_obeyed_at_any_depth(rig, upstream, fork):
    rig.begin({"docs/news.md": "old\n", "docs/.gitattributes": "*.md text merge=union\n"})
    fork.commit({"docs/news.md": "old\nours\n"})
    upstream.commit({"docs/news.md": "old\ntheirs\n"})

    rig.sync()

    assert fork.read("docs/news.md") == "old\nours\ntheirs\n"


@pytest.mark.parametrize("strategy", ["merge", "replay"])
def test_a_side_branch_that_the_fork_merged_early_is_no_conflict(rig, upstream, fork, strategy):
    rig.begin({"a": "0\n"}, strategy=strategy)
    fork.commit({"ours": "1"})
    merge_by_hand(fork, upstream.commit({"a": "draft\n", "scratch": "1"}, branch="feature"))
    upstream.commit({"b": "1"})
    merge_by_hand(upstream, upstream.commit({"a": "final\n", "scratch": None}, branch="feature"))

    assert len(rig.sync().advance.taken) == 2
    assert (fork.read("a"), fork.files()) == ("final\n", ["a", "b", "ours"])


def test_a_limit_outside_upstreams_history_is_refused(rig, fork):
    rig.begin({"a": "0"})
    with pytest.raises(BadInput, match="not in the history"):
        rig.prepare(to=fork.commit({"a": "1"}))


BODY = "    client = connect()\n    timeout = 30\n    client.wait(timeout)\n"
LONGER = BODY + "    client.flush()\n    client.close()\n"


@pytest.mark.parametrize(
    ("helper", "lookalike"),
    [
        pytest.param(BODY, "def unrelated():\n" + BODY, id="three lines"),
        pytest.param("def helper():\n" + BODY, "def unrelated():\n" + BODY, id="three lines of a function"),
        pytest.param("def helper():\n" + LONGER, "def unrelated():\n" + LONGER, id="five, under another name"),
    ],
)
def test_a_few_shared_lines_are_no_evidence_that_code_moved(rig, upstream, fork, helper, lookalike):
    rig.begin({"helper.py": helper, "other.py": numbered()})
    fork.commit({"helper.py": helper.replace("30", "0")})
    upstream.commit({"helper.py": None, "other.py": numbered() + "\n" + lookalike})

    prepared = rig.prepare()

    assert (prepared.candidate, prepared.advance.blocker.paths) == (None, ("helper.py",))


@pytest.mark.parametrize("rule", [{"keep": "ci/jobs/**"}, {"strategy": "replay", "exclude": "ci/jobs/**"}])
def test_a_folder_that_only_hidden_files_keep_alive_was_not_renamed(rig, upstream, fork, rule):
    rig.begin({"ci/jobs/build": "1\n", "ci/notes.md": numbered()}, **rule)
    fork.commit({"ci/OWNERS": "us\n", "ci/jobs/build": None if "exclude" in rule else "1\n"})
    upstream.commit({"ci/notes.md": None, "docs/notes.md": numbered()})

    assert rig.sync().advance.decisions == ()
    assert [path for path in fork.files() if "jobs" not in path] == ["ci/OWNERS", "docs/notes.md"]


def test_nor_was_one_that_the_fork_emptied_of_all_but_its_kept_files(rig, upstream, fork):
    rig.begin({"ci/jobs/build": "1\n", "ci/notes.md": numbered()}, keep="ci/jobs/**")
    fork.commit({"ci/notes.md": None, "docs/notes.md": numbered()})
    upstream.commit({"ci/OWNERS": "them\n"})

    rig.sync()

    assert fork.files() == ["ci/OWNERS", "ci/jobs/build", "docs/notes.md"]


@pytest.mark.parametrize("strategy", ["merge", "squash", "rebase", "replay"])
def test_a_rolled_back_patch_stays_beside_its_twin_and_in_a_file_that_conflicts(rig, upstream, fork, strategy):
    rig.begin({"a": numbered(), "b": numbered("b")}, strategy=strategy)
    fork.commit({"a": numbered(l5="line 5\nsame")}, "Rolled back")
    fork.commit({"b": numbered("b", l5="b 5\nsame")}, "Twin")
    fork.commit({"a": numbered(l5="line 5\nsame", l15="fix")}, "Rewritten")
    upstream.commit({"a": numbered(l5="line 5\nsame", l15="fix")})
    upstream.commit({"a": numbered(l15="better")})

    assert fates(rig.sync()) == {"Rolled back": "intact", "Twin": "intact", "Rewritten": "upstreamed"}
    assert fork.read("a") == numbered(l5="line 5\nsame", l15="better")


@pytest.mark.parametrize("strategy", ["merge", "replay"])
def test_a_hunk_that_upstream_drops_in_reworking_a_patch_does_not_come_back(rig, upstream, fork, strategy):
    rig.begin({"a": numbered()}, strategy=strategy)
    patch = {"a": numbered(l5="line 5\ndef helper(): ...", l15="helper()")}
    fork.commit(patch, "Patch")
    upstream.commit(patch)
    upstream.commit({"a": numbered(l15="inlined")})

    assert (fates(rig.sync()), fork.read("a")) == ({"Patch": "upstreamed"}, numbered(l15="inlined"))


def test_a_line_that_upstream_took_and_then_sorted_is_not_added_again(rig, upstream, fork):
    rig.begin({"a": numbered()}, strategy="replay")
    fork.commit({"a": numbered(l5="line 5\nimport os")}, "Import")
    upstream.commit({"a": numbered(l5="line 5\nimport os")})
    upstream.commit({"a": numbered(l1="import os\nline 1")})

    assert (fates(rig.sync()), fork.read("a")) == ({"Import": "upstreamed"}, numbered(l1="import os\nline 1"))


def test_a_rollback_is_found_among_hundreds_of_steps_that_edit_the_file(rig, upstream, fork):
    rig.begin({"a": numbered()})
    fork.commit({"a": numbered(l9="ours")})
    versions = [numbered(l1=str(step), l9="line 9" if step == 310 else f"theirs {step}") for step in range(320)]
    steps = upstream.commit_each({"a": version} for version in versions)

    advance = rig.prepare().advance

    assert (advance.reached, advance.blocker.commit) == (steps[310], steps[311])


@pytest.mark.parametrize(
    "boilerplate",
    ["retries: 3\nimage: x\ntimeout: 5\nlog: on\nuser: ci\n", numbered("import", 5), numbered("# licence", 20)],
)
@pytest.mark.parametrize("came_along", [False, True])
def test_boilerplate_moves_only_with_the_rest_of_its_file(rig, upstream, fork, boilerplate, came_along):
    lines = boilerplate.splitlines(keepends=True)
    rig.begin({"old": boilerplate + numbered("old", 40)})
    fork.commit({"old": "".join([*lines[:2], "ours\n", *lines[2:]]) + numbered("old", 40)})
    upstream.commit({"old": "shim\n", "new": boilerplate + numbered("old" if came_along else "unrelated", 40)})

    assert bool(rig.prepare().candidate) == came_along
