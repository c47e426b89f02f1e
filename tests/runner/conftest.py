import pytest

from tests.support.sites import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
