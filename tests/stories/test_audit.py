"""Bugs planted in the code that builds candidates. No job or hook runs, so only the audit can stop them."""

from dataclasses import replace

import pytest

from syncbot.git import markers
from syncbot.git.merge import Merged
from syncbot.git.trees import Node
from syncbot.sync import fork_state, view
from syncbot.sync.walk import route
from tests.support.rig import PENDING, numbered

pytestmark = pytest.mark.both_ways
FUNCTION = "def f(x):\n    check(x)\n    y = x + 1\n    log(y)\n    return y\n"


def configure(bot, upstream, strategy):
    bot.configure(f"syncs: [{{upstream: {upstream.url}, strategy: {strategy}, keep: [ci], land: when-green}}]")


def share(upstream, fork, files):
    upstream.commit(files)
    fork.git("fetch", "--quiet", upstream.url, "main:main")


def forgets_the_kept_paths(monkeypatch):
    monkeypatch.setattr(fork_state.ForkState, "whole", lambda state, tree: tree)
    return "ci"


def claims_a_step_that_it_did_not_take(monkeypatch):
    real = fork_state.leap

    def leap(context, position, ours, steps, patches_of):
        stop = real(context, position, ours, steps[:-1], patches_of).stops[-1]
        return route.Route((replace(stop, commit=steps[-1]),))

    monkeypatch.setattr(fork_state, "leap", leap)
    return "last"


def forgets_a_patch_that_upstream_rolled_back(monkeypatch):
    monkeypatch.setattr(route, "reconciled", lambda context, walked, *others: walked)
    return "a"


def settles_conflicts_for_upstream(monkeypatch):
    def carry(context, sides):
        merged = context.merger.merge(sides)
        texts = {path: markers.each_way(merged.sections(context.trees, path)).theirs for path in merged.paths}
        files = {path: Node("100644", context.objects.write("blob", text)) for path, text in texts.items()}
        return Merged(context.trees.edit(merged.tree, files))

    monkeypatch.setattr(route, "carry", carry)
    return "old.py"


def leaves_out_a_file_of_upstreams(monkeypatch):
    real = view.View.of
    monkeypatch.setattr(view.View, "of", lambda self, tree: self._trees.edit(real(self, tree), {"last": None}))
    return "last"


@pytest.mark.parametrize(
    ("strategy", "bug"),
    [
        ("rebase", forgets_the_kept_paths),
        ("squash", claims_a_step_that_it_did_not_take),
        ("replay", forgets_a_patch_that_upstream_rolled_back),
        ("merge", settles_conflicts_for_upstream),
        ("reset", leaves_out_a_file_of_upstreams),
    ],
)
def test_the_audit_alone_stops_a_planted_bug(upstream, fork, bot, monkeypatch, strategy, bug):
    configure(bot, upstream, strategy)
    share(upstream, fork, {"a": numbered(), "old.py": FUNCTION + "\n" + numbered(), "ci": "1"})
    patched = FUNCTION.replace("x + 1", "x + 2")
    before = fork.commit({"a": numbered(l5="fix"), "old.py": patched + "\n" + numbered(), "ci": "ours"})
    upstream.commit({"a": numbered(l5="fix")})
    upstream.commit({"a": numbered(), "old.py": numbered(), "new.py": FUNCTION})
    upstream.commit({"last": "1", "ci": "2"})

    with monkeypatch.context() as planted:
        path = bug(planted)
        ran = bot.sync()

    assert (ran.code, ran.sync["outcome"], ran.sync["blocker"]["reason"]) == (3, "blocked", "audit")
    assert (ran.sync["blocker"]["paths"], fork.tip(), fork.tip(PENDING)) == ([path], before, None)
    bot.forget()
    assert bot.sync().sync["outcome"] == "landed"


def test_decisions_are_in_the_json_and_the_report_and_a_clean_merge_has_none(upstream, fork, bot):
    configure(bot, upstream, "merge")
    share(upstream, fork, {"a": numbered(), "old.py": FUNCTION + "\n" + numbered()})
    fork.commit({"a": numbered(l5="fix"), "old.py": FUNCTION.replace("x + 1", "x + 2") + "\n" + numbered()})
    upstream.commit({"a": numbered(l15="other")})
    assert bot.sync().sync["decisions"] == []
    took = upstream.commit({"a": numbered(l5="fix", l15="other")})
    moved = upstream.commit({"old.py": numbered(), "new.py": FUNCTION})
    upstream.commit({"a": numbered(l5="better", l15="other")})

    assert bot.sync().sync["decisions"] == [
        {"kind": "stepwise", "path": "a", "commit": took, "from": []},
        {"kind": "moved", "path": "new.py", "commit": moved, "from": ["old.py"]},
    ]
    assert "2 decisions that git merge would not make" in bot.report
