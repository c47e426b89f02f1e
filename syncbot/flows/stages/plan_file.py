"""What the first stage hands to the others, when each is a CI job of its own."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from syncbot.errors import BadInput
from syncbot.flows.change import Change, Side
from syncbot.flows.pulls.trust import Trust
from syncbot.formats.documents import build
from syncbot.model.history import CommitId
from syncbot.model.jobs import Job
from syncbot.store.run_folder import RunFolder

PLAN = "plan.json"
SOURCE = "source.pack"
_HOSTED = ("ubuntu-", "macos-", "windows-")


@dataclass(frozen=True)
class PlanItem:
    kind: Literal["sync", "pull", "land", "baseline"]
    name: str
    """The sync's name, the pull request's number, or the branch."""
    pinned: CommitId
    """Upstream's tip, the pull request's head, or the branch's tip, as the plan saw it."""
    change: Change | None = None
    command: int = 0
    """The id of the newest comment whose command the plan followed."""


@dataclass(frozen=True)
class Plan:
    items: tuple[PlanItem, ...]
    policy: Mapping[str, str]
    """The policy's files, as Latin-1 so that any bytes fit. Only `run-job` reads them: `publish` asks the fork."""
    to: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """For jobs with `history`: full ref names, each with an object in the pack."""

    @property
    def policy_files(self) -> dict[str, bytes]:
        try:
            return {path: text.encode("latin-1") for path, text in self.policy.items()}
        except UnicodeEncodeError:
            raise BadInput(f"{PLAN} is damaged: its policy is not the bytes of a file.") from None


@dataclass(frozen=True)
class StoredRuns:
    """What the results ref knows of a job that still has to run."""

    runs: Mapping[Side, Any]
    durations: Mapping[str, float]
    inputs: Mapping[Side, str] = field(default_factory=dict)


def write_plan(folder: RunFolder, plan: Plan) -> None:
    folder.write_json(PLAN, asdict(plan))


def read_plan(folder: RunFolder) -> Plan:
    document = folder.read_json(PLAN)
    if document is None:
        raise BadInput(f"{folder.path} has no {PLAN}.", "Give --out the folder that `syncbot plan` wrote.")
    return build(Plan, document, str(folder.path / PLAN))


def runner_labels(job: Job) -> tuple[str, ...]:
    return job.runs_on or (("self-hosted", "gpu") if job.gpus else ("ubuntu-latest",))


def is_withheld(job: Job, trust: Trust) -> bool:
    """Whether a job has to wait for approval. An outsider's code could stay on a runner that outlives the job."""
    is_disposable = all(label.startswith(_HOSTED) for label in runner_labels(job))
    return trust is Trust.OUTSIDER and (job.gpus > 0 or not is_disposable)
