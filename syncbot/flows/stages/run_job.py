"""`syncbot run-job`: one job of a plan, on the candidate and on whatever it must be compared with."""

from collections.abc import Collection

from syncbot.config.section import suggestion
from syncbot.errors import BadInput
from syncbot.flows.check.live import run_missing
from syncbot.flows.evidence import JobRuns, job_id
from syncbot.flows.session.context import Context
from syncbot.flows.session.policy import read_policy
from syncbot.flows.stages.plan_file import SOURCE, StoredRuns, read_plan
from syncbot.formats.documents import build
from syncbot.formats.results import result_from_json
from syncbot.git.repository import Repository
from syncbot.model.history import CommitId, TreeId
from syncbot.model.report import JobReport
from syncbot.store.run_folder import RunFolder


def run_planned_job(context: Context, name: str) -> JobReport:
    plan = read_plan(context.folder)
    policy = read_policy(context, plan.policy_files)
    changes = [item.change for item in plan.items if item.change]
    jobs = {job_id(change, job): (change, job) for change in changes for job in policy.jobs}
    if name not in jobs:
        raise BadInput(f"The plan has no job '{name}'.", suggestion(name, jobs) if jobs else "It has none at all.")
    stored = context.folder.read_json(f"stored/{name}.json")
    if stored is None:
        raise BadInput(f"The plan does not ask for '{name}' to be run.", "Its result is stored, or it needs approval.")
    change, job = jobs[name]
    known = build(StoredRuns, stored, f"stored/{name}.json")
    results = {side: result_from_json(result) for side, result in known.runs.items()}
    inputs = {side: TreeId(tree) for side, tree in known.inputs.items()}
    with context.cache.scratch() as scratch:
        repository = Repository.create(scratch, context.environ)
        _unpack(context.folder, repository, () if job.history else change.sides.values())
        stored_runs = JobRuns(job, results, durations=known.durations, inputs=inputs)
        (runs,) = run_missing(context, repository, policy, change, [stored_runs], plan.tags)
    return JobReport(job, runs.head)


def _unpack(folder: RunFolder, repository: Repository, shallow: Collection[CommitId]) -> None:
    """Load the plan's commits into `repository`. `shallow` are the commits whose ancestors the pack may lack."""
    if shallow:
        (repository.path / "shallow").write_text("".join(f"{commit}\n" for commit in set(shallow)))
    pack = folder.path / SOURCE
    if not pack.is_file() or repository.attempt("index-pack", "--stdin", stdin=pack.read_bytes()).code:
        raise BadInput(f"{pack} is missing or damaged.", "Hand on the whole folder that `syncbot plan` wrote.")
