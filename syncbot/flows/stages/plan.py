"""`syncbot plan`: prepare, run the hooks, and list the jobs that still have to run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from syncbot.errors import BadInput
from syncbot.flows.change import Change
from syncbot.flows.check.gather import gather
from syncbot.flows.check.live import Runner
from syncbot.flows.evidence import JobRuns, hooks_folder, job_id
from syncbot.flows.pulls.prepare import examine_pull, open_pull
from syncbot.flows.pulls.queue import labelled, take_turn
from syncbot.flows.pulls.trust import Trust, draft_for, for_pull, with_trust
from syncbot.flows.session.project import Fork, Project
from syncbot.flows.session.syncs import Sync
from syncbot.flows.stages.plan_file import SOURCE, Plan, PlanItem, StoredRuns, is_withheld, runner_labels, write_plan
from syncbot.flows.syncing.check import check_sync
from syncbot.flows.syncing.each import for_each_sync
from syncbot.flows.syncing.position import idle_report
from syncbot.formats.results import hooks_to_json, result_to_json
from syncbot.model.history import CommitId
from syncbot.model.jobs import HookRun
from syncbot.model.pulls import PullRequest
from syncbot.model.report import Outcome, Report
from syncbot.model.resolving import RuleAnswer, RuleRequest


@dataclass
class JobLister:
    """A source of evidence that runs the hooks now, and lists the jobs for `run-job`."""

    trust: Trust = Trust.MEMBER
    change: Change | None = None
    """The last that it was asked about, with the hooks' fixes."""
    listed: list[JobRuns] = field(default_factory=list)
    ran_hooks: bool = False

    def hooks(self, project: Project, change: Change, stored: HookRun | None) -> HookRun:
        self.ran_hooks = stored is None
        hooks = Runner().hooks(project, change, stored)
        project.context.folder.write_json(f"{hooks_folder(change)}/result.json", hooks_to_json(hooks))
        return hooks

    def rule(self, project: Project, request: RuleRequest) -> RuleAnswer:
        return Runner().rule(project, request)

    def jobs(self, project: Project, change: Change, stored: Sequence[JobRuns]) -> Sequence[JobRuns] | None:
        self.change = change
        self.listed = [runs for runs in stored if runs.missing(change) and not is_withheld(runs.job, self.trust)]
        return None if self.has_news else stored

    @property
    def has_news(self) -> bool:
        """Whether `publish` will need the run folder, and not only the stored results."""
        return self.ran_hooks or bool(self.listed)


class Planner:
    def __init__(self, fork: Fork) -> None:
        self._fork = fork
        self._folder = fork.context.folder
        self.items: list[PlanItem] = []
        self._commits: set[CommitId] = set()
        self._needs_history = False
        self.matrix: list[dict[str, object]] = []

    def add_syncs(self, names: Sequence[str], to: str | None) -> list[Report]:
        def step(sync: Sync) -> Report:
            lister, command = JobLister(), 0
            if not idle_report(self._fork, sync, to):
                command = check_sync(self._fork, sync, lister, to).command
            change = lister.change if lister.has_news else None
            self._add(PlanItem("sync", sync.name, sync.target.upstream_tip, change, command), lister.listed)
            return Report(sync.name, Outcome.BEHIND)

        return for_each_sync(self._fork, names, step)

    def add_pull(self, number: int, if_asked: bool) -> None:
        """Plan a pull request.

        With `if_asked`, a comment has started this run, and it goes on only if a maintainer gave a command.
        """
        fork = self._fork
        request = fork.host.pulls.get(number) if if_asked else open_pull(fork.host, number)
        if request.is_sync:
            fork.context.progress.say(f"#{number} is a sync, which the sync's next run checks.")
            return
        pull = with_trust(fork.host, fork.results, request)
        if if_asked and not (pull.commands.newest and request.state == "open"):
            return
        # A comment's run belongs to the default branch, whose caches an outsider's code must not be able to fill.
        may_run = not (if_asked and pull.trust is Trust.OUTSIDER)
        lister = JobLister(pull.trust)
        examine_pull(for_pull(fork, pull), pull, lister, may_run)
        self._add(PlanItem("pull", str(number), request.head, lister.change, pull.commands.newest), lister.listed)

    def add_landing(self) -> list[Report]:
        """Plan only the first in the queue that can be merged, since the next has to be tested on top of it."""

        def step(request: PullRequest) -> Report:
            fork, pull, change = take_turn(self._fork, request)
            lister = JobLister()
            if isinstance(change, Change):
                gather(fork, change, lister)
            item = PlanItem("land", str(request.number), request.head, lister.change, pull.commands.newest)
            self._add(item, lister.listed)
            # One that could not land last time must not hold up the rest.
            is_next = item.change and fork.results.pull(request.number).waiting != request.head
            return replace(pull.draft, outcome=Outcome.BEHIND if is_next else Outcome.WAITING)

        reports = []
        for request in labelled(self._fork):
            reports.append(self._fork.reporting(draft_for(request), partial(step, request)))
            if reports[-1].outcome is Outcome.BEHIND:
                break
        return reports

    def add_baseline(self) -> None:
        fork = self._fork
        branch = fork.listing.default_branch
        tip = fork.listing.branch(branch) if branch else None
        if not branch or not tip:
            raise BadInput("The fork has no default branch to store a baseline for.")
        fork.fetch_branches(branch)
        lister = JobLister()
        gather(fork, Change.of_baseline(branch, tip), lister, only=fork.jobs)
        self._add(PlanItem("baseline", branch, tip, lister.change), lister.listed)

    def write(self, to: str | None) -> None:
        """Write the plan and the trees to test, so that `run-job` needs neither a token nor the network."""
        repository = self._fork.repository
        tags = self._fork.tags() if self._needs_history else {}
        if self._commits:
            depth = () if self._needs_history else ("--no-walk",)
            tips = "\n".join([*sorted(self._commits), *tags.values(), ""])
            objects = repository.git("rev-list", "--objects", *depth, "--stdin", stdin=tips.encode())
            self._folder.write(SOURCE, repository.git("pack-objects", "--stdout", "--quiet", stdin=objects))
        files = {path: data.decode("latin-1") for path, data in self._fork.policy.files.items()}
        write_plan(self._folder, Plan(tuple(self.items), files, to, tags))

    def _add(self, item: PlanItem, jobs: Sequence[JobRuns]) -> None:
        self.items.append(item)
        for runs in jobs:
            assert item.change
            name = job_id(item.change, runs.job)
            results = {side: result_to_json(result) for side, result in runs.results.items()}
            stored = StoredRuns(results, dict(runs.durations), dict(runs.inputs))
            self._folder.write_json(f"stored/{name}.json", asdict(stored))
            self._commits |= set(item.change.sides.values())
            self._needs_history |= runs.job.history
            self.matrix.append({"id": name, "name": runs.job.name, "runs-on": list(runner_labels(runs.job))})
