"""Searching upstream's steps for the one that breaks a job, when not every step can be tested by itself."""

import pytest

pytestmark = pytest.mark.both_ways


def configure(bot, upstream, rule=""):
    bot.configure(f"""
        syncs: [{{upstream: {upstream.url}, land: when-green, on-failure: bisect, {rule}}}]
        jobs: {{unit: {{run: test ! -e broken}}}}
    """)


@pytest.fixture
def patched(upstream, fork, bot):
    fork.commit({"README.md": "Ours.\n"})
    configure(bot, upstream)


@pytest.mark.parametrize("strategy", ["squash", "replay"])
def test_a_step_that_brings_nothing_is_green(upstream, bot, strategy):
    upstream.commit({"docs/a": "1"})
    culprit = upstream.commit({"broken": "1"})
    configure(bot, upstream, f"strategy: {strategy}, keep: [docs/]")
    ran = bot.sync()
    assert (ran.code, ran.sync["blocker"]["commit"]) == (3, culprit)


def test_the_search_goes_round_a_conflict_that_was_rolled_back(upstream, bot, patched):
    for files in ({"a": "1"}, {"README.md": "Theirs.\n"}, {"README.md": "A project.\n"}, {"broken": "1"}):
        upstream.commit(files)
    ran = bot.sync()
    assert (ran.sync["outcome"], ran.sync["taken"], ran.sync["blocker"]["commit"]) == ("landed", 3, upstream.tip())


def test_no_culprit_is_guessed_among_steps_that_only_merge_together(upstream, bot, patched):
    upstream.commit({"README.md": "Theirs.\n", "broken": "1"})
    upstream.commit({"README.md": "A project.\n"})
    ran = bot.sync()
    assert (ran.code, ran.sync["blocker"]) == (1, None)
    assert "only merge together" in bot.report


def test_a_patch_is_not_upstreamed_by_a_step_behind_the_culprit(upstream, bot, patched):
    upstream.commit({"broken": "1"})
    upstream.commit({"README.md": "Ours.\n"})
    ran = bot.sync()
    assert (ran.sync["outcome"], [patch["fate"] for patch in ran.sync["patches"]]) == ("blocked", ["intact"])
