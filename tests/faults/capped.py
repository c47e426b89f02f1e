"""A program that feeds the parsers under a cap on memory and processor time, and prints all that got past them."""

import json
import random
import resource
import signal
import sys
import traceback
from collections import Counter

import yaml

from syncbot.errors import BadInput
from tests.faults.mutate import mutate_bytes, mutate_values
from tests.faults.parsers import PARSERS, job_result

MEMORY = 1 << 30
MEBIBYTE = 1 << 20


def _json(start, item, end, size):
    return start + item * ((size - len(start) - len(end)) // len(item)) + end


def _result(key, item):
    return _json(json.dumps(job_result())[:-1] + f',"{key}":[', item + ",", item + "]}", 64 * MEBIBYTE)


def _keys(template, number):
    return "".join(map(template.format, range(number)))


# Each fits its size limit, and is shaped to cost as much as it can.
COSTLY = {
    "aliases": (
        "syncbot.yml",
        lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
    ),
    "values": ("syncbot.yml", lambda: _json("syncs: [", "a,", "a]", MEBIBYTE)),
    "open brackets": ("syncbot.yml", lambda: "[" * MEBIBYTE),
    "merges": (
        "syncbot.yml",
        lambda: "a: &a {}\nb: &b {" + _keys("k{}: 1,", 15_000) + "}\nc: {<<: [*b" + ",*a" * 60_000 + "]}",
    ),
    "mistakes": ("syncbot.yml", lambda: "jobs:\n" + _keys("  j{}: {{x: 1}}\n", 15_000)),
    "axes": ("syncbot.yml", lambda: "jobs: {a: {run: x, matrix: {" + _keys("k{}: [a, b, c],", 200) + "}}}"),
    "a long alias": (
        "syncbot.yml",
        lambda: "jobs: {a: {run: &a " + "x" * 500_000 + ", install: [" + "*a," * 30_000 + "]}}",
    ),
    "unknown keys": ("pull.yml", lambda: "version: '1'\nrules: [{base: a, upstream: b}]\n" + _keys("k{}: 1\n", 30_000)),
    "patterns": ("codecov.yml", lambda: "ignore: ['" + "*a" * 5000 + "', '" + "(" * 5000 + ".*']"),
    "empty statements": (
        "Istanbul's JSON",
        lambda: _json('{"a.js":{"statementMap":[', "{},", "{}]}}", 64 * MEBIBYTE),
    ),
    "counts of one branch": (
        "Istanbul's JSON",
        lambda: _json(
            '{"a.js":{"statementMap":{},"branchMap":{"0":{"line":1}},"b":{"0":[', "0,", "0]}}}", 30 * MEBIBYTE
        ),
    ),
    "deep lists": ("Istanbul's JSON", lambda: '{"a.js":{"s":' + "[" * 64 * MEBIBYTE),
    "counts of one file": (
        "SimpleCov's result set",
        lambda: _json('{"a":{"coverage":{"a.rb":[', "1,", "1]}}}", 30 * MEBIBYTE),
    ),
    "suites": (
        "SimpleCov's result set",
        lambda: '{"a":{"coverage":{"a.rb":[' + "1," * 500_000 + "1]}}" + ',"b":{"coverage":{"a.rb":[]}}' * 10**5 + "}",
    ),
    "points": (
        "OpenCover",
        lambda: '<CoverageSession><File uid="0" fullPath="a"/>' + _keys('<BranchPoint vc="0" sl="{}"/>', 3_000_000),
    ),
    "groups": (
        "coverage",
        lambda: f"<report><group name='{'x' * 4000}'>" + _keys('<sourcefile name="{}"/>', 600_000),
    ),
    "elements": ("JUnit", lambda: "<testsuite>" + "<a>" * 20_000_000),
    "a long tag": ("JUnit", lambda: "<testsuite name='" + "x" * 100 * MEBIBYTE),
    "tests": ("JUnit", lambda: "<testsuite>" + _keys("<testcase name='{}'/>", 3_000_000)),
    "pieces of output": (
        "notebook",
        lambda: _json(
            '{"cells":[{"cell_type":"code","outputs":[',
            '{"output_type":"stream","text":"12345678"},',
            "{}]}]}",
            20 * MEBIBYTE,
        ),
    ),
    "empty lists": ("a job's result.json", lambda: _result("uses", "[]")),
    "wrong items": ("a job's result.json", lambda: _result("failures", "1")),
    "fewer wrong items": ("a job's result.json", lambda: json.dumps(job_result() | {"failures": [1] * 900_000})),
}


class OutOfTime(BaseException):
    pass


def feed(name, data, seconds):
    """`read`, `refused`, or what else happened and where."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        PARSERS[name][0](data)
    except BadInput:
        return "refused"
    except (Exception, OutOfTime) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "/syncbot/" in frame.filename] or frames
        return f"{name}: {type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def mutants(name, chance, number):
    _, samples, load = PARSERS[name]
    values = load and load(samples[0])
    for _ in range(number):
        if not load or chance.random() < 0.3:
            yield mutate_bytes(chance.choice(samples).encode(), chance)
        else:
            spell = json.dumps if load is json.loads else lambda value: yaml.safe_dump(value, sort_keys=False)
            yield spell(mutate_values(values, chance)).encode()


def fuzz(seed, number):
    for name, (parse, samples, _) in PARSERS.items():
        for sample in samples:
            parse(sample.encode())
        for data in mutants(name, random.Random(f"{seed} {name}"), int(number)):
            yield feed(name, data, seconds=2), data


def costly(which):
    name, make = COSTLY[which]
    yield feed(name, data := make().encode(), seconds=10), data


def main(mode, *arguments):
    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    counts, examples = Counter(), {}
    for outcome, data in {"fuzz": fuzz, "costly": costly}[mode](*arguments):
        counts[outcome] += 1
        if outcome not in ("read", "refused"):
            examples.setdefault(outcome, repr(data[:2000]))
    print(json.dumps({"counts": counts, "escaped": examples}))


if __name__ == "__main__":
    main(*sys.argv[1:])
