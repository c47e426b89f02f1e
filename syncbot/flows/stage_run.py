"""`syncbot run-job`: one job of a plan, on the candidate and on whatever it must be compared with."""

from syncbot.config.section import suggestion
from syncbot.errors import BadInput
from syncbot.flows.change import Change
from syncbot.flows.check import run_trials, site_of
from syncbot.flows.context import Context
from syncbot.flows.plan import SOURCE, Stored, read_plan
from syncbot.flows.policy import read_policy
from syncbot.flows.trials import Trial, commits, trial_id
from syncbot.formats.documents import build
from syncbot.formats.results import result_from_json
from syncbot.git.repository import Repository
from syncbot.model.report import JobReport


def run_planned_job(context: Context, name: str) -> JobReport:
    plan = read_plan(context.folder)
    policy = read_policy(context, plan.policy_files)
    changes = [item.change for item in plan.items if item.change]
    jobs = {trial_id(change, job): (change, job) for change in changes for job in policy.jobs}
    if name not in jobs:
        raise BadInput(f"The plan has no job '{name}'.", suggestion(name, jobs) if jobs else "It has none at all.")
    stored = context.folder.read_json(f"stored/{name}.json")
    if stored is None:
        raise BadInput(f"The plan does not ask for '{name}' to be run.", "Its result is stored, or it needs approval.")
    change, job = jobs[name]
    known = build(Stored, stored, f"stored/{name}.json")
    runs = {side: result_from_json(result) for side, result in known.runs.items()}
    with context.cache.scratch() as scratch:
        repository = Repository.create(scratch, context.environ)
        _unpack(context, repository, change)
        site = site_of(context, repository, policy)
        (trial,) = run_trials(context, site, change, [Trial(job, runs, durations=known.durations)])
    return JobReport(job, trial.runs["head"])


def _unpack(context: Context, repository: Repository, change: Change) -> None:
    (repository.path / "shallow").write_text("".join(f"{commit}\n" for commit in set(commits(change).values())))
    pack = context.folder.path / SOURCE
    if not pack.is_file() or repository.attempt("index-pack", "--stdin", stdin=pack.read_bytes()).code:
        raise BadInput(f"{pack} is missing or damaged.", "Hand on the whole folder that `syncbot plan` wrote.")
