"""Whatever our parsers are given, they read it or raise `BadInput`, in little time and memory."""

import json
import subprocess
import sys

import pytest

from tests.faults.capped import COSTLY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")


@pytest.fixture
def capped(pytestconfig):
    def run(*arguments):
        command = [sys.executable, "-m", "tests.faults.capped", *map(str, arguments)]
        done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_damaged_documents(capped, campaign):
    found = capped("fuzz", campaign.chance.getrandbits(32), campaign.size(25, 600))
    assert found["escaped"] == {}
    assert found["counts"]["read"] and found["counts"]["refused"]
    campaign.count("damaged documents", sum(found["counts"].values()))


@pytest.mark.campaign
@pytest.mark.parametrize("which", COSTLY)
def test_costly_documents(capped, campaign, which):
    assert capped("costly", which)["escaped"] == {}
    campaign.count("costly documents")
