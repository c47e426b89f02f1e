"""A blocked sync in a fork whose issues are off, as they are at first."""

import pytest

pytestmark = pytest.mark.both_ways


@pytest.fixture(autouse=True)
def blocked(upstream, hosted):
    hosted.has_issues = False
    hosted.commit({".github/syncbot.yml": "syncs: [{land: when-green}]", "README.md": "ours"})
    upstream.commit({"README.md": "theirs"})


def test_one_empty_pull_request_says_so_and_clears_itself(github, hosted, hosted_bot):
    assert hosted_bot.sync().code == 3
    [notice] = hosted.pulls
    assert (notice.title.startswith("Blocked"), "README.md" in notice.body) == (True, True)
    assert hosted.tree(notice.head) == hosted.tree()
    assert hosted_bot.check("--open-prs").json["checks"] == []

    github.requests.clear()
    assert hosted_bot.sync().code == 3
    assert [request for request in github.writes if request.status < 300] == []

    hosted.commit({"README.md": "theirs"})
    assert hosted_bot.sync().code == 0
    assert (notice.state, hosted.tip(notice.branch)) == ("closed", None)


def test_one_that_a_person_closed_stays_closed_and_their_commit_stays(hosted, hosted_bot):
    hosted_bot.sync()
    [notice] = hosted.pulls
    notice.close()
    hosted_bot.sync()
    assert hosted.pulls == [notice]

    theirs = hosted.commit({"idea": "1"}, branch=notice.branch)
    hosted.commit({"README.md": "theirs"})
    assert hosted_bot.sync().code == 0
    assert hosted.tip(notice.branch) == theirs
