import os

import pytest

from syncbot.git.repository import Repository
from tests.support.repos import Repo


@pytest.fixture
def upstream(tmp_path):
    repo = Repo.create(tmp_path / "upstream.git")
    repo.commit({"README.md": "A project.\n"}, "Start the project")
    return repo


@pytest.fixture
def fork(upstream, tmp_path):
    return upstream.fork(tmp_path / "fork.git")


@pytest.fixture
def mirror(tmp_path):
    """An empty repository of the kind that the bot works in."""
    return Repository.create(tmp_path / "mirror.git", {"PATH": os.environ["PATH"]})
