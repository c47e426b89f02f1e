import random
from contextlib import ExitStack

from syncbot.git.hunks import Differ


def test_the_edits_lead_from_one_list_to_the_other_and_touch_no_more_than_changed(mirror):
    chance = random.Random(0)
    with ExitStack() as cleanup:
        differ = Differ(mirror, cleanup)
        for _ in range(100):
            old = [b"\0\r%d" % number for number in range(chance.randrange(30))]
            new = [line if chance.random() < 0.7 else b"new" for line in old if chance.random() < 0.9]
            edits, result = differ.edits(old, new), list(old)
            for at, to in reversed(edits):
                result[at] = new[to]
            assert result == new
            assert [line for at, _ in edits for line in old[at]] == [line for line in old if line not in new]
