import os

import pytest

from syncbot.hosts.locate import open_host
from syncbot.hosts.rest import RetryPolicy
from syncbot.model.pulls import Proposal


@pytest.fixture
def waits():
    """The seconds that the host asked to sleep for."""
    return []


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def connect(github, hosted, tmp_path, waits, warnings):
    """A host as a new run would open it, but one that does not really sleep."""

    def connect(env=None, **retry):
        environ = {"PATH": os.environ["PATH"], **(github.env if env is None else env)}
        host = open_host(hosted.slug, environ, tmp_path, warnings.append)
        host.forge.api.retry = RetryPolicy(sleep=waits.append, **retry)
        return host

    return connect


@pytest.fixture
def host(connect):
    return connect()


@pytest.fixture
def proposal(hosted):
    hosted.commit({"a.py": "1"}, branch="syncbot/main")
    return Proposal("syncbot/main", "main", "Sync main", "Two commits.")


@pytest.fixture
def pull(hosted):
    hosted.commit({"b.py": "1"}, branch="topic")
    return hosted.open_pull("topic")
