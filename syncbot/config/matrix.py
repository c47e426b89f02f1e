"""From the `jobs` section to the jobs that it stands for."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

from syncbot.config.axes import MatrixCell, cells
from syncbot.config.jobs import JobRule
from syncbot.config.templates import fill
from syncbot.errors import BadInput
from syncbot.model.jobs import Job


def expand(rules: Mapping[str, JobRule]) -> tuple[Job, ...]:
    """Every job, under a name of its own: results are told apart by name."""
    jobs: dict[str, Job] = {}
    for key, rule in rules.items():
        for cell in cells(rule.matrix):
            name = wanted = f"{key} ({', '.join(cell.words)})" if cell.words else key
            copy = 1
            while name in jobs:
                name = f"{wanted} #{(copy := copy + 1)}"
            jobs[name] = _job(name, rule, cell)
    return tuple(jobs.values())


def select(jobs: Sequence[Job], patterns: Sequence[str]) -> tuple[Job, ...]:
    """The jobs that any pattern names: by full name or id, by key in `jobs`, or with `*` and `?`. None means all."""
    chosen: set[str] = set()
    for pattern in patterns:
        names = {job.name for job in jobs if _is_named(job, pattern)}
        if not names:
            raise BadInput(f"No job is called '{pattern}'.", _advice(pattern, jobs))
        chosen |= names
    return tuple(job for job in jobs if job.name in chosen or not patterns)


def _is_named(job: Job, pattern: str) -> bool:
    # Not fnmatch, since names hold brackets: `unit (jax[cuda13])`.
    wildcard = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return pattern == job.id or job.name.startswith(f"{pattern} (") or bool(re.fullmatch(wildcard, job.name))


def _advice(pattern: str, jobs: Sequence[Job]) -> str:
    names = list(dict.fromkeys(name for job in jobs for name in (job.name.partition(" (")[0], job.name)))
    if nearest := difflib.get_close_matches(pattern, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {'; '.join(names)}." if names else "The config has no jobs."


def _job(name: str, rule: JobRule, cell: MatrixCell) -> Job:
    values = cell.values

    def filled(texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(str.strip, (fill(text, values) for text in texts)))

    gpus = int(values.get("gpus") or rule.gpus or 0)
    device = str(values.get("device") or rule.device or ("gpu" if gpus else "cpu")).lower()
    return Job(
        name=name,
        run=fill(rule.run, values),
        env={key: fill(text, values) for key, text in rule.env.items()},
        install=filled(rule.install),
        reports=filled(rule.reports),
        python=str(values.get("python") or fill(rule.python or "", values)) or None,
        gpus=max(gpus, 1) if device == "gpu" else 0,
        probe=fill(rule.probe or "", values).strip() or None,
        timeout_seconds=rule.timeout_minutes * 60,
        optional=rule.if_unavailable == "skip",
        runs_on=filled(rule.runs_on),
        wrapper=filled(rule.wrapper),
        shards=rule.shards,
        retries=rule.retries,
        pass_env=rule.pass_env,
        submodules=rule.submodules,
        flags=filled(rule.flags),
        history=rule.history,
        inputs=filled(rule.inputs),
        allow_failure=rule.allow_failure,
        events=rule.events,
        branches=rule.branches,
        slurm_args=filled(rule.slurm_args),
    )
