"""Finding how much of upstream the fork holds, and refusing when that cannot be trusted."""

import pytest

from syncbot.errors import BadInput
from tests.support.rig import PENDING, fates, merge_by_hand, numbered, press


def rewrite(upstream, how, parent):
    if how == "rewound":
        upstream.git("update-ref", "refs/heads/main", parent)
    else:
        upstream.commit({"other": "1"}, "Instead", parents=[parent])


@pytest.mark.parametrize(
    ("strategy", "is_patched", "remembers", "how"),
    [
        ("merge", True, False, "rewritten"),
        ("merge", False, True, "rewritten"),
        ("merge", False, True, "rewound"),
        ("fast-forward", False, True, "rewound"),
        ("rebase", True, False, "rewound"),
        ("squash", True, False, "rewound"),
        ("replay", True, False, "rewritten"),
        ("replay", False, True, "rewound"),
    ],
)
def test_a_withdrawn_commit_blocks_until_the_advised_trailer(rig, upstream, fork, strategy, is_patched, remembers, how):
    first = rig.begin({"a": "0"}, strategy=strategy)
    if is_patched:
        fork.commit({"ours": "1"}, "Patch")
    upstream.commit({"withdrawn": "1"})
    rig.sync()
    rewrite(upstream, how, first)
    rig.last_seen = rig.last_seen if remembers else None

    for cold in (False, True):
        prepared = rig.prepare(cold=cold)
        assert (prepared.candidate, prepared.advance.blocker.reason) == (None, "rewritten")

    trailer = prepared.advance.blocker.ways_out[1].action.split('"')[-2]
    fork.commit({"withdrawn": None, "other": "1" if how == "rewritten" else None}, f"Follow\n\n{trailer}")
    upstream.commit({"a": "1"})
    advance = rig.sync(cold=True).advance
    assert (advance.blocker, len(advance.taken), fork.read("a")) == (None, 1, "1")
    assert [patch.fate for patch in advance.patches if patch.subject == "Patch"] == ["intact"] * is_patched


@pytest.mark.parametrize("cold", [False, True])
def test_a_rewind_is_seen_even_after_a_squash_with_no_trailer(rig, upstream, fork, cold):
    first = rig.begin({"a": "0"})
    upstream.commit({"withdrawn": "1"})
    rig.propose()
    press(fork, "squash", "Update")
    rewrite(upstream, "rewound", first)

    assert rig.prepare(cold=cold).advance.blocker.reason == "rewritten"


@pytest.mark.parametrize("strategy", ["merge", "replay", "fast-forward"])
def test_a_rewrite_of_what_was_only_proposed_just_rebuilds_the_candidate(rig, upstream, fork, strategy):
    first = rig.begin({"a": "0"}, strategy=strategy)
    if strategy != "fast-forward":
        fork.commit({"a": "ours"})
    upstream.commit({"withdrawn": "1"})
    rig.propose()
    rewrite(upstream, "rewritten", first)

    rig.propose(cold=True)

    assert fork.files(PENDING) == ["a", "other"]


@pytest.mark.parametrize("strategy", ["merge", "fast-forward", "replay", "reset"])
def test_unrelated_histories_need_a_person(rig, upstream, fork, strategy):
    rig.rule = {"strategy": strategy}
    upstream.commit({"a": "1"})
    fork.commit({"b": "1"})

    prepared = rig.prepare()

    assert (prepared.candidate, prepared.advance.blocker.reason) == (None, "unrelated")


def test_start_connects_a_fork_that_began_as_a_copy(rig, upstream, fork):
    upstream.git("tag", "v1", upstream.commit({"a": numbered()}))
    upstream.commit({"a": numbered(l9="theirs")})
    fork.commit({"a": numbered()}, "Copy")
    fork.commit({"a": numbered(l2="ours")}, "Patch")
    rig.rule = {"start": "v0"}
    with pytest.raises(BadInput, match="start: v0"):
        rig.prepare()

    rig.rule = {"start": "v1"}
    assert fates(rig.sync()) == fates(rig.prepare()) == {"Patch": "intact"}
    assert fork.read("a") == numbered(l2="ours", l9="theirs")


def test_a_cherry_pick_with_upstreams_own_trailer_moves_nothing(rig, upstream, fork):
    rig.begin({"a": "0"}, strategy="replay")
    message = f"Exported\n\nGitOrigin-RevId: {'5' * 40}"
    upstream.commit({"skipped": "1"})
    upstream.commit({"a": "1"}, message)
    fork.commit({"a": "1"}, message)

    prepared = rig.sync()

    assert (len(prepared.advance.taken), fates(prepared), fork.files()) == (
        2,
        {"Exported": "upstreamed"},
        ["a", "skipped"],
    )


def test_a_renamed_sync_keeps_its_position(rig, upstream):
    rig.begin({"a": "0"}, strategy="squash")
    upstream.commit({"a": "1"})
    rig.sync()
    rig.rule["name"], rig.last_seen = "renamed", None
    upstream.commit({"a": "2"})

    first = rig.propose()

    assert len(first.advance.taken) == 1
    assert rig.prepare() == first


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        pytest.param(numbered(l9="line 9 changed by us"), numbered(l9="line 9 changed"), id="our line holds theirs"),
        pytest.param(numbered(l9="ours"), numbered(l9=None), id="both remove the old line"),
        pytest.param(numbered(l8="line 8\nsame"), numbered(l15="line 15\nsame"), id="the same line elsewhere"),
        pytest.param(numbered(l8="line 8 x"), numbered(l9="line 9 x"), id="the same word in the next line"),
    ],
)
def test_a_patch_that_resembles_upstreams_change_is_not_taken_for_a_sync(rig, upstream, fork, ours, theirs):
    rig.begin({"a": numbered()})
    fork.commit({"a": numbered(l1="earlier")}, "Earlier")
    fork.commit({"a": ours.replace("line 1\n", "earlier\n")}, "Patch")
    rig.last_seen = upstream.commit({"a": theirs})

    prepared = rig.prepare()

    assert prepared.candidate or prepared.advance.blocker


def test_a_backport_of_later_commits_does_not_skip_the_earlier(rig, upstream, fork):
    rig.begin({"a": "0"})
    upstream.commit({"small": "1"})
    upstream.commit({"big": numbered()})
    rig.last_seen = upstream.commit({"bigger": numbered("x", 50)})
    fork.commit({"big": numbered(), "bigger": numbered("x", 50)}, "Backport")

    assert fates(rig.sync()) == {"Backport": "upstreamed"}
    assert "small" in fork.files()


@pytest.mark.parametrize("strategy", ["merge", "squash", "replay"])
def test_a_patch_that_upstream_takes_next_is_upstreamed_on_every_run(rig, upstream, fork, strategy):
    rig.begin({"a": "0\n"}, strategy=strategy)
    fork.commit({"a": "1\n"}, "Fix")
    upstream.commit({"a": "1\n"})

    first = rig.propose()

    assert fates(first) == {"Fix": "upstreamed"}
    assert rig.prepare() == first


@pytest.mark.parametrize(("is_older", "expected"), [(True, {"Both": "upstreamed"}), (False, {})])
def test_with_no_memory_of_a_proposal_dates_tell_a_patch_from_a_squash(rig, upstream, fork, is_older, expected):
    rig.begin({"a": "0\n", "b": "0\n"})
    commits = [(upstream, {"a": "1\n"}, "One"), (upstream, {"b": "1\n"}, "Two")]
    commits.insert(0 if is_older else 2, (fork, {"a": "1\n", "b": "1\n"}, "Both"))
    for repo, files, message in commits:
        repo.commit(files, message)

    assert fates(rig.prepare()) == expected


def test_a_squash_is_known_despite_hooks_a_resolution_and_later_patches(rig, upstream, fork):
    rig.begin({"v": "version = 1\n", "a": numbered(), "b": "0\n"})
    fork.commit({"v": "version = 1+ours\n"}, "Mark")
    upstream.commit({"a": numbered(l5="x=[1,2]"), "b": "1\n"})
    tip = upstream.commit({"v": "version = 2\n"})
    rig.propose()
    merge_by_hand(fork, tip, {"v": "version = 2+ours\n"}, branch=PENDING)
    fork.commit({"a": numbered(l5="x = [1, 2]")}, "Format", branch=PENDING)
    press(fork, "squash", "Update")
    fork.commit({"b": "0\n"}, "Undo a part")
    upstream.commit({"c": "1"})

    prepared = rig.sync()

    assert (len(prepared.advance.taken), prepared.advance.blocker, fates(prepared)["Mark"]) == (1, None, "intact")
    assert (fork.read("b"), fork.read("v")) == ("0\n", "version = 2+ours\n")


def test_a_squash_of_a_partial_sync_stays_blocked_at_the_same_commit(rig, upstream, fork):
    rig.begin({"a": numbered()})
    fork.commit({"a": numbered(l9="ours")})
    upstream.commit({"a": numbered(l2="one")})
    upstream.commit({"a": numbered(l2="one", l4="two")})
    upstream.commit({"a": numbered(l2="one", l4="two", l9=None)})
    blocker = rig.propose().advance.blocker
    press(fork, "squash", "Update")

    prepared = rig.prepare()

    assert (prepared.candidate, prepared.advance.blocker) == (None, blocker)


@pytest.mark.parametrize("strategy", ["merge", "squash"])
def test_releases_are_followed_across_release_branches(rig, upstream, fork, strategy):
    rig.begin({"v": "dev\n", "a": "0\n"}, strategy=strategy, ref="tags/v*")
    fork.commit({"ours": "1"}, "Patch")
    for minor in ("9", "10"):
        upstream.commit({"a": f"{minor}\n"})
        upstream.git("tag", f"v1.{minor}", upstream.commit({"v": f"1.{minor}\n"}, branch=f"release-{minor}"))
        prepared = rig.sync(cold=True)
        assert (prepared.advance.blocker, fates(prepared), fork.read("v")) == (
            None,
            {"Patch": "intact"},
            f"1.{minor}\n",
        )
    assert rig.prepare().candidate is None

    upstream.git("tag", "--force", "v1.10", upstream.commit({"v": "respun\n"}))
    upstream.git("branch", "-D", "release-10")
    assert rig.prepare(cold=True).advance.blocker.reason == "rewritten"


def test_a_squash_that_was_told_by_content_is_still_known_when_the_proposal_is_rebuilt(rig, upstream, fork):
    rig.begin({"a": "a = 1\n"})
    fork.commit({"ours": "1"}, "Ours")
    upstream.commit({"a": "a = 2\n"})
    rig.propose()
    press(fork, "squash", "Update")
    upstream.commit({"b": "b = 1\n"})
    first = rig.propose()
    assert [rig.propose().candidate for _ in range(2)] == [first.candidate] * 2

    upstream.commit({"a": "a = 3\n"})
    rig.propose()
    landed = rig.sync()
    assert (len(landed.advance.taken), fates(landed), fork.read("a")) == (2, {"Ours": "intact"}, "a = 3\n")


@pytest.mark.parametrize("strategy", ["merge", "squash"])
def test_a_withdrawn_commit_under_a_persons_blocks_until_the_sync_branch_itself_follows(rig, upstream, fork, strategy):
    first = rig.begin({"a": "0"}, strategy=strategy)
    fork.commit({"a": "ours"})
    upstream.commit({"withdrawn": "1"})
    rig.propose()
    fork.commit({"fix": "1"}, branch=PENDING)
    rewrite(upstream, "rewritten", first)
    follow = f"Follow\n\nGitOrigin-RevId: {upstream.tip()}"
    fork.commit({"other": upstream.read("other")}, follow)

    blocker = rig.prepare(cold=True).advance.blocker

    assert blocker.reason == "rewritten"
    assert f"bring {PENDING} in line" in blocker.ways_out[1].action
    fork.commit({"withdrawn": None, "other": upstream.read("other")}, follow, branch=PENDING)
    assert rig.sync(cold=True).advance.blocker is None
    assert fork.files() == ["a", "fix", "other"]


def test_following_a_rewrite_on_the_branch_that_held_it_mends_the_sync_branch_too(rig, upstream, fork):
    first = rig.begin({"a": "0"})
    fork.commit({"a": "ours"})
    upstream.commit({"withdrawn": "1"})
    rig.sync()
    fork.commit({"fix": "1"}, branch=PENDING)
    rewrite(upstream, "rewritten", first)
    fork.commit({"withdrawn": None, "other": upstream.read("other")}, f"Follow\n\nGitOrigin-RevId: {upstream.tip()}")

    assert rig.sync(cold=True).advance.blocker is None
    assert fork.files() == ["a", "fix", "other"]
