import pytest

from tests.sync.model.story import play


@pytest.mark.parametrize("seed", range(30))
def test_every_tree_and_fate_is_the_models_and_the_audit_refuses_none(tmp_path, seed):
    assert play(tmp_path, seed)["candidates"]
