"""Two bots at once."""

import pytest

from tests.faults.scenarios import ON_GITHUB, ON_PLAIN_GIT, each, land_by_the_button
from tests.faults.world import WRITE, finish


def overtaken_at(world, nth):
    """A bot on another machine makes a whole run while the first one's write is on its way."""
    rival, runs = world.rival(), []

    def spring(proceed):
        runs.append(finish(world.spawn(rival)))
        return proceed()

    world.github.at(WRITE, nth, spring)
    with world.spawn() as first:
        runs.append(finish(first))
    return runs


@each(ON_GITHUB)
def test_one_overtakes_the_other_just_before_a_write(scenario, campaign):
    writes = scenario.undisturbed.writes
    for nth in campaign.pick(range(len(writes)), 2):
        with scenario.disturbed(f"overtaken before write {nth}, {writes[nth]}") as world:
            rival, first = overtaken_at(world, nth)
            scenario.assert_orderly(rival)
            scenario.assert_orderly(first)
            assert all(len(pull.comments) <= 1 for pull in world.hosted.pulls)
        campaign.count("two bots at once")


@each(ON_GITHUB | ON_PLAIN_GIT)
def test_both_start_together(scenario, campaign):
    shared = campaign.chance.random() < 0.5
    with scenario.disturbed(f"two bots with {'one cache' if shared else 'a cache each'}") as world:
        with world.spawn() as one, world.spawn(None if shared else world.rival()) as other:
            runs = [finish(one), finish(other)]
        for ran in runs:
            scenario.assert_orderly(ran)
    campaign.count("two bots at once")


@each([land_by_the_button])
@pytest.mark.parametrize(("moment", "states"), [("GET .*/pulls", ["merged"]), ("POST .*/pulls", ["merged", "closed"])])
def test_a_sync_that_a_rival_has_landed_leaves_no_pull_request_open(scenario, moment, states):
    """No look can rule out a landing just before the request that opens one, so that one is closed again."""
    with scenario.world() as world:
        rival = world.rival()
        world.github.before(moment, lambda: finish(world.spawn(rival)))
        with world.spawn() as first:
            scenario.assert_orderly(finish(first))

        assert [pull.state for pull in world.hosted.pulls] == states
        world.assert_promises()
