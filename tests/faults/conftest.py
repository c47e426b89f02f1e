"""How much of the campaign runs, and its counts."""

import random
from collections import Counter

import pytest

pytest.register_assert_rewrite("tests.faults.world", "tests.faults.scenarios")


class Campaign:
    """One test's share. With `--campaign SEED` it is whole, and otherwise a slice that never changes."""

    def __init__(self, request):
        seed = request.config.getoption("campaign")
        self.whole = seed is not None
        self.chance = random.Random(f"{seed} {request.node.name}")
        self._properties = request.node.user_properties

    def size(self, quick, whole):
        return whole if self.whole else quick

    def pick(self, cases, number):
        """Some of the cases, in their order."""
        return [cases[place] for place in sorted(self.chance.sample(range(len(cases)), number))]

    def count(self, what, number=1):
        self._properties.append(("campaign", (what, number)))


@pytest.fixture
def campaign(request):
    return Campaign(request)


@pytest.fixture(scope="session")
def scenarios():
    return {}


@pytest.fixture
def scenario(request, scenarios, tmp_path_factory):
    """Each story's undisturbed run is made once."""
    from tests.faults.scenarios import Scenario

    story = request.param
    if story not in scenarios:
        scenarios[story] = Scenario(story, tmp_path_factory.mktemp(story.__name__))
    return scenarios[story]


def pytest_collection_modifyitems(config, items):
    if config.getoption("campaign") is None:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("campaign")])
        items[:] = [item for item in items if not item.get_closest_marker("campaign")]


def pytest_terminal_summary(terminalreporter, config):
    if (seed := config.getoption("campaign")) is None:
        return
    counts = Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for what, number in (value for key, value in report.user_properties if key == "campaign"):
            counts[what] += number
    terminalreporter.section(f"cases withstood, with seed {seed}")
    for what, number in sorted(counts.items()):
        terminalreporter.line(f"{number:7,}  {what}")
