"""`syncbot plan`: prepare, run the hooks, and list the jobs that still have to run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from syncbot.errors import BadInput
from syncbot.flows.change import Change, with_fixes
from syncbot.flows.check import check_hooks
from syncbot.flows.plan import SOURCE, Item, Plan, is_withheld, runner_labels, write_plan
from syncbot.flows.prepare import change_of, draft_of, prepare_sync
from syncbot.flows.project import Fork
from syncbot.flows.publish import declined, is_sync_pull
from syncbot.flows.pulls import Trust, open_pull, prepare_pull, vet
from syncbot.flows.sync import guarded, idle_report
from syncbot.flows.syncs import Sync, find_syncs
from syncbot.flows.trials import commits, hooks_place, recall, trial_id, wanted
from syncbot.formats.documents import hooks_to_json
from syncbot.formats.results import result_to_json
from syncbot.model.history import CommitId
from syncbot.model.report import Report


class Planner:
    def __init__(self, fork: Fork) -> None:
        self._fork = fork
        self._folder = fork.context.folder
        self._items: list[Item] = []
        self._commits: set[CommitId] = set()
        self.matrix: list[dict[str, object]] = []

    def add_syncs(self, names: Sequence[str], to: str | None) -> list[Report]:
        return [guarded(self._fork, sync, partial(self._add_sync, to)) for sync in find_syncs(self._fork, names)]

    def add_pull(self, number: int) -> None:
        request = open_pull(self._fork, number)
        if is_sync_pull(request):
            self._fork.context.progress.say(f"#{number} is a sync, which the sync's own run checks.")
            return
        pull = vet(self._fork, request)
        change = prepare_pull(self._fork, pull)
        item = Item("pull", str(number), request.head)
        self._add(replace(item, change=self._hooked(change)) if isinstance(change, Change) else item, pull.trust)

    def add_baseline(self) -> None:
        branch = self._fork.listing.default_branch
        tip = self._fork.listing.branch(branch) if branch else None
        if not branch or not tip:
            raise BadInput("The fork has no default branch to store a baseline for.")
        self._fork.fetch_branches(branch)
        self._add(Item("baseline", branch, tip, Change(branch, None, None, tip, tip)))

    def write(self, to: str | None) -> None:
        """The folder holds the trees to test, so that `run-job` needs neither a token nor the network."""
        repository = self._fork.repository
        if self._commits:
            objects = repository.git("rev-list", "--objects", "--no-walk", *sorted(self._commits))
            self._folder.write(SOURCE, repository.git("pack-objects", "--stdout", "--quiet", stdin=objects))
        files = {path: data.decode("latin-1") for path, data in self._fork.policy.files.items()}
        write_plan(self._folder, Plan(tuple(self._items), files, to))

    def _add_sync(self, to: str | None, sync: Sync) -> Report:
        item = Item("sync", sync.name, sync.target.upstream_tip)
        report = idle_report(self._fork, sync)
        if report is None:
            prepared = prepare_sync(self._fork, sync, to)
            report = declined(self._fork, sync, prepared)
            if prepared.candidate and report is None:
                item = replace(item, change=self._hooked(change_of(self._fork, sync, prepared)))
            report = report or draft_of(sync, prepared)
        self._add(item)
        return report

    def _hooked(self, change: Change) -> Change:
        hooks = check_hooks(self._fork, change)
        self._folder.write_json(f"{hooks_place(change)}/result.json", hooks_to_json(hooks))
        return with_fixes(self._fork.repository, change, hooks)

    def _add(self, item: Item, trust: Trust = Trust.MEMBER) -> None:
        self._items.append(item)
        if (change := item.change) is None:
            return
        for trial in recall(self._fork, change, self._fork.jobs):
            if not wanted(change, trial) or is_withheld(trial.job, trust):
                continue
            name = trial_id(change, trial.job)
            runs = {side: result_to_json(result) for side, result in trial.runs.items()}
            self._folder.write_json(f"stored/{name}.json", {"runs": runs, "durations": dict(trial.durations)})
            self._commits |= set(commits(change).values())
            self.matrix.append({"id": name, "name": trial.job.name, "runs-on": list(runner_labels(trial.job))})
