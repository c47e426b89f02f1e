import json

import pytest

from syncbot.errors import BadInput
from syncbot.formats.results import result_from_json, result_to_json
from syncbot.model.coverage import Coverage
from syncbot.model.jobs import Cause, Failure, JobOutcome, JobResult, Tally

RESULT = JobResult(
    "unit (\udce9)",
    "digest",
    "a" * 40,
    JobOutcome.FAILED,
    tests=Tally(1, 1, 0),
    failures=(Failure("t::\udcff", "message", Cause.UPSTREAM),),
    coverage=Coverage({}, ("/x.py",)),
    durations={"t::\udcff": 0.5},
    code=1,
    uses=("tests",),
)


def test_a_result_survives_json_and_keys_from_a_later_release():
    assert result_from_json(json.loads(json.dumps(result_to_json(RESULT))) | {"later": 1}) == RESULT


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"version": True},
        {"outcome": "great"},
        {"outcome": "passed"},
        {"tree": "--upload-pack=x"},
        {"name": None},
        {"seconds": float("nan")},
        {"tests": {"passed": -1}},
        {"failures": [{"test": 3}]},
        {"durations": {"a": float("inf")}},
        {"coverage": []},
    ],
)
def test_a_damaged_result_is_refused(damage):
    with pytest.raises(BadInput):
        result_from_json(result_to_json(RESULT) | damage)
