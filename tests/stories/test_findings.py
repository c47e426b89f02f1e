"""What deserves a look, in a sync and in a pull request."""

import base64
import json

import pytest

from tests.support.repos import Special

pytestmark = pytest.mark.both_ways

PIXEL = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
SIGNED = "\n\nSigned-off-by: Test Maintainer <maintainer@example.invalid>"


def notebook(*cells, count=1):
    def cell(source, *outputs):
        noise = {"execution_count": count, "id": f"{count}{len(source)}", "metadata": {"run": count}}
        return {"cell_type": "code", "source": source.splitlines(True), "outputs": list(outputs), **noise}

    return json.dumps({"nbformat": 4, "metadata": {"run": count}, "cells": [cell(*each) for each in cells]}, indent=1)


def shown(**data):
    return {"output_type": "display_data", "data": {key.replace("_", "/"): value for key, value in data.items()}}


def found(sync):
    return sorted((finding["kind"], finding["path"], finding["line"]) for finding in sync["findings"])


@pytest.fixture
def sync_after(upstream, bot):
    """Land `before`, then sync `after` under these settings."""

    def sync(before, after, settings=""):
        bot.configure(f"syncs: [{{upstream: {upstream.url}, land: when-green}}]")
        upstream.commit(before)
        bot.sync()
        bot.configure(f"syncs: [{{upstream: {upstream.url}, land: when-green}}]\n{settings}")
        upstream.commit(after)
        return bot.sync()

    return sync


def test_notable_files_are_warnings(sync_after):
    before = {"vendor/lib": Special("160000", "1" * 40), "LICENSE": "Old terms", "old.bin": b"\0" * (2 << 20)}
    after = {
        "vendor/lib": Special("160000", "2" * 40),
        "LICENSE": None,
        ".github/workflows/ci.yml": "on: push",
        "docs/requirements-dev.txt": "jax",
        "weights.bin": b"\0\1" * (1 << 20),
        "long.txt": "text\n" * (1 << 19),
        "license_check.py": "pass",
    }
    ran = sync_after(before, after)
    assert (ran.code, ran.sync["outcome"]) == (0, "landed")
    assert found(ran.sync) == [
        ("dependency", "docs/requirements-dev.txt", None),
        ("large-binary", "weights.bin", None),
        ("licence", "LICENSE", None),
        ("submodule", "vendor/lib", None),
        ("workflow", ".github/workflows/ci.yml", None),
    ]


@pytest.mark.parametrize(("level", "code", "count"), [("off", 0, 0), ("warn", 0, 1), ("block", 1, 1)])
def test_hidden_unicode_counts_only_in_added_lines(sync_after, bot, fork, level, code, count):
    old = "old = '\u202e'\n" + "kept\n" * 9
    after = {"a.py": None, "b.py": old + "new = '\u2066'\n", "bom.txt": "\ufeffhello\n"}
    ran = sync_after({"a.py": old}, after, f"findings: {{hidden-unicode: {level}}}")
    assert (ran.code, found(ran.sync), "b.py" in fork.files()) == (
        code,
        [("hidden-unicode", "b.py", 11)] * count,
        not code,
    )
    for report in (bot.report, (bot.out / "report.html").read_text()):
        assert ("LEFT-TO-RIGHT ISOLATE" in report, "\u2066" in report) == (bool(count), False)


def test_notebooks_are_compared_cell_by_cell_and_nothing_in_them_is_live(sync_after, bot):
    script = "<script>alert(1)</script>"
    same = ("import jax",)
    before = {
        "a.ipynb": notebook(same, ("rate = 0.1\ntrain(rate)", shown(text_plain="loss 9")), ("obsolete()",)),
        "rerun.ipynb": notebook(same),
    }
    after = {
        "a.ipynb": notebook(
            same,
            (script, shown(text_html=script)),
            ("rate = 0.2\ntrain(rate)", shown(image_png=PIXEL, text_plain="<Figure>")),
            count=7,
        ),
        "rerun.ipynb": notebook(same, count=7),
        "broken.ipynb": '{"cells": [',
        "odd.ipynb": '{"cells": [{"cell_type": "code", "outputs": [3]}]}',
    }
    ran = sync_after(before, after)
    assert (ran.code, {finding["path"]: finding["message"] for finding in ran.sync["findings"]}) == (
        0,
        {
            "a.ipynb": "Cells: 1 changed, 1 added, 1 removed.",
            "broken.ipynb": "Not compared, since it is not valid JSON.",
            "odd.ipynb": "Not compared, since one of its cells is malformed.",
        },
    )
    assert "-rate = 0.1\n+rate = 0.2\n train(rate)" in bot.report
    assert "import jax" not in bot.report and "execution_count" not in bot.report
    page = (bot.out / "report.html").read_text()
    assert (f"data:image/png;base64,{PIXEL}" in page, "loss 9" in page, "<script" in page) == (True, True, False)


def test_sign_offs_are_asked_of_a_pull_requests_own_commits_only(upstream, fork, hosted, hosted_bot):
    fork.commit({".github/syncbot.yml": "syncs: [{upstream: upstream/project}]\nfindings: {sign-off: block}"})
    signed = fork.commit({"a": "1"}, f"Signed{SIGNED}", branch="feature")
    theirs = upstream.commit({"b": "1"}, "Upstream's")
    fork.git("fetch", upstream.path, "main")
    fork.commit({"b": "1"}, "Merge upstream", branch="feature", parents=[signed, theirs])
    hosted.open_pull("feature")
    assert hosted_bot.check("--pr", 1).check["findings"] == []

    unsigned = fork.commit({"c": "1"}, "Not mine\n\nSigned-off-by: Other <other@example.invalid>", branch="feature")
    ran = hosted_bot.check("--pr", 1)
    assert (ran.code, [finding["message"][:8] for finding in ran.check["findings"]]) == (1, [unsigned[:8]])


def test_the_bot_signs_off_its_own_commits_when_asked(sync_after, fork):
    fork.commit({"ours": "1"})
    ran = sync_after({"a": "1"}, {"a": "2"}, "sign-off: true\nfindings: {sign-off: block}")
    assert (ran.code, ran.sync["findings"]) == (0, [])
    trailers = fork.git("log", "-1", "--format=%(trailers)", "main")
    assert "GitOrigin-RevId: " in trailers and "Signed-off-by: syncbot <" in trailers


def test_conflict_markers_that_upstream_ships_are_its_own_affair(fork, sync_after):
    fork.commit({"ours": "1\n"})

    ran = sync_after({"a": "1\n"}, {"sample": "<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs\n"})

    assert (ran.sync["outcome"], found(ran.sync)) == ("landed", [])
