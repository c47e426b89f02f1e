import os
from dataclasses import replace

import pytest

from syncbot.errors import TooNew
from syncbot.git.remote import Remote
from syncbot.model.jobs import HookOutcome, HookResult, HookRun, JobOutcome, JobResult
from syncbot.store.cache import Cache
from syncbot.store.mirror import Mirror
from syncbot.store.results import RESULTS_REF, TREES_KEPT, Results


class Warnings(list):
    warn = list.append


@pytest.fixture
def warnings():
    return Warnings()


@pytest.fixture
def machine(fork, tmp_path_factory, warnings):
    """Each call opens the fork's results from an empty cache."""

    def open_results():
        remote = Remote(fork.url)
        mirror = Mirror(Cache(tmp_path_factory.mktemp("cache")), remote, {"PATH": os.environ["PATH"]})
        return Results(mirror, remote, fork.refs().get(RESULTS_REF), warnings)

    return open_results


def result(number):
    return JobResult("unit", "0" * 16, f"{number:040x}", JobOutcome.PASSED, detail="caf\udce9")


def store(fork, files):
    fork.git("update-ref", RESULTS_REF, fork.commit(files, branch="scratch", parents=[]))


def test_two_runs_that_save_at_once_both_keep_their_results(machine):
    first, second = machine(), machine()
    hooks = HookRun((HookResult("tidy", HookOutcome.FIXED),), fix=bytes(range(256)))
    first.add_job("a" * 40, result(1))
    second.add_job("b" * 40, result(2))
    second.add_hooks(result(2).tree, "b" * 40, "key", hooks)
    first.save()
    second.save()
    later = machine()
    assert [later.jobs(result(number).tree) for number in (1, 2)] == [[result(1)], [result(2)]]
    assert later.hooks(result(2).tree, "key") == hooks


def test_candidates_never_crowd_out_a_baseline(machine, fork):
    results = machine()
    for number in range(TREES_KEPT + 5):
        results.add_job("a" * 40, result(number))
    results.mark_baseline(result(0).tree, "a" * 40)
    results.save()
    later = machine()
    assert [bool(later.jobs(result(number).tree)) for number in (0, 1, 4, 5)] == [True, False, False, True]
    assert len(fork.files(RESULTS_REF)) == TREES_KEPT + 2


def test_a_result_can_be_replaced(machine):
    for outcome in (JobOutcome.FAILED, JobOutcome.PASSED):
        results = machine()
        results.add_job("a" * 40, replace(result(1), outcome=outcome))
        results.save()
    assert machine().jobs(result(1).tree) == [result(1)]


def test_a_newer_format_is_refused_and_left_alone(machine, fork):
    store(fork, {"state.json": '{"version": 2}'})
    refs, results = fork.refs(), machine()
    results.add_job("a" * 40, result(1))
    with pytest.raises(TooNew, match="Upgrade syncbot"):
        results.save()
    assert fork.refs() == refs


def test_a_newer_result_is_not_replaced_even_by_a_run_that_never_read_it(machine, fork):
    first = machine()
    first.add_job("a" * 40, result(1))
    first.save()
    path = f"trees/{result(1).tree}/{result(1).digest}.json"
    store(fork, {"state.json": fork.read("state.json", RESULTS_REF), path: '{"version": 2}'})
    refs, second = fork.refs(), machine()
    second.add_job("a" * 40, result(1))
    with pytest.raises(TooNew):
        second.save()
    assert fork.refs() == refs


def test_damage_is_a_warning_and_is_written_over(machine, fork, warnings):
    store(fork, {"state.json": '{"version": 1, "trees": 7}'})
    results = machine()
    results.add_job("a" * 40, result(1))
    results.save()
    assert (len(warnings), machine().jobs(result(1).tree)) == (1, [result(1)])
