import pytest

from tests.support.rig import Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture
def upstream(rig):
    return rig.upstream


@pytest.fixture
def fork(rig):
    return rig.fork
