"""`syncbot plan`: prepare, run the hooks, and list the jobs that still have to run."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from syncbot.errors import BadInput
from syncbot.flows.attempt import attempt
from syncbot.flows.change import Change, with_fixes
from syncbot.flows.check import check_hooks
from syncbot.flows.land_pulls import to_land, vet_for_landing
from syncbot.flows.line import failed_before, hold_on, labelled
from syncbot.flows.plan import SOURCE, Item, Plan, Stored, is_withheld, runner_labels, write_plan
from syncbot.flows.project import Fork
from syncbot.flows.publish import is_sync_pull
from syncbot.flows.pulls import open_pull, prepare_pull
from syncbot.flows.sync import guarded, idle_report
from syncbot.flows.syncs import Sync, find_syncs, unstarted
from syncbot.flows.trials import Evidence, commits, hooks_place, recall, recall_evidence, trial_id, wanted
from syncbot.flows.trust import Trust, as_commanded, vet
from syncbot.formats.documents import hooks_to_json
from syncbot.formats.results import result_to_json
from syncbot.model.history import CommitId
from syncbot.model.jobs import Job
from syncbot.model.report import Outcome, Report


class Planner:
    def __init__(self, fork: Fork) -> None:
        self._fork = fork
        self._folder = fork.context.folder
        self.items: list[Item] = []
        self._commits: set[CommitId] = set()
        self.matrix: list[dict[str, object]] = []

    def add_syncs(self, names: Sequence[str], to: str | None) -> list[Report]:
        return [guarded(self._fork, sync, partial(self._add_sync, to)) for sync in find_syncs(self._fork, names)]

    def add_pull(self, number: int, if_asked: bool) -> None:
        """With `if_asked`, a comment has started this run, and it goes on only if a maintainer gave a command."""
        request = self._fork.host.pull_request(number) if if_asked else open_pull(self._fork, number)
        if is_sync_pull(request):
            self._fork.context.progress.say(f"#{number} is a sync, which the sync's next run checks.")
            return
        pull = vet(self._fork, request)
        if if_asked and not (pull.commands.newest and request.state == "open"):
            return
        fork = as_commanded(self._fork, pull.commands)
        item = Item("pull", str(number), request.head, command=pull.commands.newest)
        # A comment's run belongs to the default branch, whose caches an outsider's code must not be able to fill.
        if not (if_asked and pull.trust is Trust.OUTSIDER):
            change = prepare_pull(fork, pull)
            if isinstance(change, Change):
                item = replace(item, change=self._hooked(fork, change, skip_words=pull.trust is Trust.MEMBER))
        self._add(fork, item, pull.trust)

    def add_landing(self) -> None:
        """Only the first in line that can be merged, since the next has to be tested on top of it."""
        for request in labelled(self._fork):
            fork, pull = vet_for_landing(self._fork, request)
            item = Item("land", str(request.number), request.head, command=pull.commands.newest)
            change = None if hold_on(fork, request) or failed_before(fork, pull) else to_land(fork, pull)
            if not isinstance(change, Change):
                self._add(fork, item)
                continue
            self._add(fork, replace(item, change=self._hooked(fork, change)))
            # One that could not land last time must not hold up the rest.
            if fork.results.pull(request.number).waiting != request.head:
                return

    def add_baseline(self) -> None:
        branch = self._fork.listing.default_branch
        tip = self._fork.listing.branch(branch) if branch else None
        if not branch or not tip:
            raise BadInput("The fork has no default branch to store a baseline for.")
        self._fork.fetch_branches(branch)
        self._add(self._fork, Item("baseline", branch, tip, Change(branch, None, None, tip, tip)))

    def write(self, to: str | None) -> None:
        """The folder holds the trees to test, so that `run-job` needs neither a token nor the network."""
        repository = self._fork.repository
        if self._commits:
            objects = repository.git("rev-list", "--objects", "--no-walk", *sorted(self._commits))
            self._folder.write(SOURCE, repository.git("pack-objects", "--stdout", "--quiet", stdin=objects))
        files = {path: data.decode("latin-1") for path, data in self._fork.policy.files.items()}
        write_plan(self._folder, Plan(tuple(self.items), files, to))

    def _add_sync(self, to: str | None, sync: Sync) -> Report:
        item = Item("sync", sync.name, sync.target.upstream_tip)

        def examine(fork: Fork, change: Change, only: Sequence[Job] | None) -> Evidence | None:
            nonlocal item
            stored = recall_evidence(fork, change, only)
            if stored is None:
                item = replace(item, change=change if only else self._hooked(fork, change))
                self._add_jobs(fork, item, only or fork.jobs)
            return stored

        if idle_report(self._fork, sync, to) is None:
            attempt(self._fork, sync, to, examine)
        self.items.append(item)
        return replace(unstarted(sync.name), outcome=Outcome.BEHIND)

    def _hooked(self, fork: Fork, change: Change, skip_words: bool = False) -> Change:
        hooks = check_hooks(fork, change, skip_words)
        self._folder.write_json(f"{hooks_place(change)}/result.json", hooks_to_json(hooks))
        return with_fixes(fork.repository, change, hooks)

    def _add(self, fork: Fork, item: Item, trust: Trust = Trust.MEMBER) -> None:
        self.items.append(item)
        self._add_jobs(fork, item, [job for job in fork.jobs if not is_withheld(job, trust)])

    def _add_jobs(self, fork: Fork, item: Item, jobs: Sequence[Job]) -> None:
        if (change := item.change) is None:
            return
        for trial in recall(fork, change, jobs):
            if not wanted(change, trial):
                continue
            name = trial_id(change, trial.job)
            runs = {side: result_to_json(result) for side, result in trial.runs.items()}
            self._folder.write_json(f"stored/{name}.json", asdict(Stored(runs, dict(trial.durations))))
            self._commits |= set(commits(change).values())
            self.matrix.append({"id": name, "name": trial.job.name, "runs-on": list(runner_labels(trial.job))})
