"""The checks on a replay that moves and edits upstream's files, which are upstream's all the same."""

import pytest

from tests.support.repos import Repo
from tests.support.sites import local_hooks

pytestmark = pytest.mark.both_ways

REPLACE = "replace: [{before: flax, after: acme}]"


@pytest.fixture
def fork(tmp_path):
    return Repo.create(tmp_path / "fork.git")


def configure(bot, upstream, rule, job):
    bot.configure(f"""
        syncs: [{{upstream: {upstream.url}, strategy: replay, land: when-green, {rule}}}]
        jobs: {{unit: {job}}}
    """)


def test_imported_files_are_not_fixed_and_are_not_the_forks_own_lines(upstream, fork, bot):
    fork.commit(local_hooks(trim="sed -i -e 's/ *$//'") | {"own.py": "x = 1\n"})
    upstream.commit({"a.txt": "flax  \n", "lib.py": "import flax\n"})
    report = r"printf ''SF:%s\nDA:1,1\nend_of_record\n'' own.py vendor/lib.py > c.info"
    configure(bot, upstream, f"into: vendor, {REPLACE}", f"{{run: '{report}', reports: c.info}}")
    coverage = bot.sync().sync["coverage"]
    assert (fork.read("vendor/a.txt"), coverage["head"]["lines"], coverage["own"]["lines"]) == ("acme  \n", 2, 1)


@pytest.mark.parametrize(
    ("rule", "files", "cause"),
    [
        ("into: vendor", {"check.sh": "false"}, "upstream"),
        ("into: vendor, exclude: [data]", {"check.sh": "test -e ${0%/*}/data", "data": ""}, "combination"),
        (REPLACE, {"check.sh": "test flax = fl'ax'"}, "combination"),
    ],
)
def test_upstream_is_blamed_only_for_what_it_breaks_itself(upstream, fork, bot, rule, files, cause):
    upstream.commit({"check.sh": "true"})
    configure(bot, upstream, rule, f"{{run: bash {'vendor' if 'into' in rule else '.'}/check.sh}}")
    assert bot.sync().code == 0
    upstream.commit(files)
    assert [failure["cause"] for failure in bot.sync().sync["jobs"][0]["failures"]] == [cause]
