import re

import pytest
import yaml

from syncbot.config.schema import read_config

CONFIG = ".github/syncbot.yml"
HOOKS = "repos:\n- repo: local\n  hooks:\n  - id: {}\n  # - id: yapf\n"


def proposed(bot, upstream, rule=""):
    bot.configure(f"syncs: [{{upstream: {upstream.url}, {rule}}}]")
    ran = bot.run("doctor", "--repo", bot.repo, "--config", bot.config, "--json")
    assert ran.code == 0
    advice = [each["advice"] for each in ran.json["diagnoses"] if each["topic"] == "conflicts"]
    return yaml.safe_load(advice[0])["resolve"] if advice else []


@pytest.fixture
def merged_by_hand(upstream, fork):
    """Two merges. People keep their side of `ours`, differ over `mixed`, and join the edits of `near`."""
    upstream.commit(dict.fromkeys(["ours", "mixed"], "0\n") | {"near": "a0\nb0\n"})
    fork.git("fetch", "--quiet", upstream.url, "main:main")
    for n in (1, 2):
        fork.commit(dict.fromkeys(["ours", "mixed"], f"fork {n}\n") | {"near": f"a{n}\nb{n - 1}\n"})
        upstream.commit(dict.fromkeys(["ours", "mixed"], f"{n}\n") | {"near": f"a0\nb{n}\n"})
        fork.git("fetch", "--quiet", upstream.url, "main")
        files = {"near": f"a{n}\nb{n}\n", "mixed": ["fork 1\n", "2\n"][n - 1]}
        fork.commit(files, parents=[fork.tip(), upstream.tip()])


def test_files_are_known_by_name_and_hooks_by_id(upstream, fork, bot):
    files = dict.fromkeys(["uv.lock", "my [ui]/yarn.lock", "tests/data/uv.lock", "ChangeLog.md", "VERSION"], "1.2\n")
    code = "def parse(text):\n    a = 1.0\n    b = 2\n    return a\n"
    fork.commit(files | {"pkg/version.py": code, ".pre-commit-config.yaml": HOOKS.format("ruff-format")})
    assert proposed(bot, upstream) == [
        {"paths": ["/uv.lock"], "with": "regenerate", "run": "uv lock"},
        {"paths": ["/my \\[ui]/yarn.lock"], "with": "regenerate", "run": "cd './my [ui]' && yarn install"},
        {"paths": ["/ChangeLog.md"], "with": "union"},
        {"paths": ["/VERSION"], "with": "fork"},
        {"with": "format"},
    ]


def test_nothing_is_proposed_that_is_there_or_cannot_apply(upstream, fork, bot):
    fork.commit({"VERSION": "1.2\n", "NEWS": "", ".pre-commit-config.yaml": HOOKS.format("flake8")})
    assert proposed(bot, upstream, "keep: [NEWS], resolve: [{paths: VERSION, with: upstream}]") == []
    assert proposed(bot, upstream, "strategy: reset") == []
    assert proposed(bot, upstream, "strategy: replay, into: vendor") == []


def test_past_merges_show_habits(upstream, bot, merged_by_hand):
    assert proposed(bot, upstream) == [{"with": "adjacent"}, {"paths": ["/ours"], "with": "fork"}]


@pytest.mark.parametrize(("has_fetched", "kinds"), [(True, ["union", "adjacent", "fork"]), (False, ["union"])])
def test_init_writes_comments_that_are_valid_once_uncommented(
    upstream, fork, bot, merged_by_hand, tmp_path, has_fetched, kinds
):
    fork.commit({"CHANGES.rst": ""})
    checkout = fork.clone(tmp_path / "checkout")
    checkout.git("remote", "add", *["--fetch"] * has_fetched, "upstream", upstream.url)
    bot.cwd = checkout.path
    assert bot.run("init", "--action", "acme/syncbot@main").code == 0
    text = (checkout.path / CONFIG).read_text()
    assert read_config(text.encode(), CONFIG).syncs[0].resolve == ()
    uncommented = re.sub(r"(?m)^    # (resolve:|  )", r"    \1", text)
    assert [rule.kind for rule in read_config(uncommented.encode(), CONFIG).syncs[0].resolve] == kinds
