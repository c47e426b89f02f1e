"""A pytest plugin that keeps one shard's tests.

It is copied out and runs in the job's interpreter, so it imports nothing of syncbot's, and keeps to old syntax.
"""

import json
import os
from pathlib import Path
from typing import Any, Dict, List  # noqa: UP035

import pytest

PLAN = "SYNCBOT_SHARD_PLAN"
_NO_TESTS = 5
_plan = os.environ.get(PLAN)


def deal(tests: List[str], durations: Dict[str, float], shards: int) -> Dict[str, int]:  # noqa: UP006
    """Longest first, each to the shard with the least so far. Every shard works out the same answer by itself."""
    known = [durations[test] for test in sorted(tests) if test in durations]
    usual = sum(known) / len(known) if known else 1.0
    loads = [0.0] * shards
    dealt = {}
    for test in sorted(set(tests), key=lambda test: (-durations.get(test, usual), test)):
        dealt[test] = shard = loads.index(min(loads))
        # Reports round quick tests down to nothing, and they must not all land in one shard.
        loads[shard] += durations.get(test, usual) + 0.001
    return dealt


def junit_name(node: str) -> str:
    """Durations are stored under the names that pytest's JUnit report gives."""
    address, bracket, parameters = node.partition("[")
    path, *names = address.split("::")
    module = (path[:-3] if path.endswith(".py") else path).replace("/", ".")
    return "::".join([".".join([module, *names[:-1]]), *names[-1:]]) + bracket + parameters


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: Any, items: List[Any]) -> None:  # noqa: UP006
    # Taken out here, so that xdist's workers still see it, and a pytest that a test starts does not.
    if not _plan or not os.environ.pop(PLAN, None):
        return
    plan = json.loads(Path(_plan).read_text())
    names = [junit_name(item.nodeid) for item in items]
    dealt = deal(names, plan["durations"], plan["shards"])
    mine = [dealt[name] == plan["shard"] for name in names]
    config.hook.pytest_deselected(items=[item for index, item in enumerate(items) if not mine[index]])
    items[:] = [item for index, item in enumerate(items) if mine[index]]


def pytest_sessionfinish(session: Any, exitstatus: int) -> None:
    """There may be more shards than tests. Whether any test ran is judged on all shards together."""
    if _plan and exitstatus == _NO_TESTS:
        session.exitstatus = 0
