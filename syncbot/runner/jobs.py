"""Running jobs side by side. Each shard has a thread, which waits for a place and then for a worker."""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from syncbot.config.jobs import SlurmSettings
from syncbot.errors import SyncbotError, Unavailable
from syncbot.formats.results import result_from_json
from syncbot.git.inputs import input_tree
from syncbot.git.objects import commit_tree
from syncbot.git.repository import Damaged, Repository
from syncbot.model.history import CommitId, TreeId
from syncbot.model.jobs import Job, JobOutcome, JobResult
from syncbot.process import folders
from syncbot.process.disk import DiskFull
from syncbot.process.log import Log
from syncbot.runner import attempts
from syncbot.runner.gpus import Pool
from syncbot.runner.launch import Listener, open_log, prepared, run_here
from syncbot.runner.site import Site
from syncbot.runner.slurm import Submission
from syncbot.runner.task import Halt, JobWork
from syncbot.runner.variables import for_worker

LOG = "log.txt"
_SLURM_JOBS = 64
# A worker allows the job's limit to each of its steps, and these seconds to its own work.
_STEPS, _OVERHEAD = 5, 900


@dataclass(frozen=True)
class Order:
    job: Job
    commit: CommitId
    folder: Path
    label: str
    durations: Mapping[str, float] = field(default_factory=dict)
    expected: tuple[str, ...] = ()
    """The candidate's `uses`, when this run is to be compared with it. Test files that this tree lacks are left out."""


def run_jobs(site: Site, orders: Sequence[Order]) -> list[JobResult]:
    """One result for each order, whatever happens to it. An interrupt returns only once every worker has ended."""
    if not orders:
        return []
    folders.sweep(site.cache / "work", 4 * folders.WEEK)
    capacity = _Capacity(site, [order.job for order in orders])
    trees = {commit: site.repository.tree_of(commit) for commit in {order.commit for order in orders}}
    runs = [_Run(site, capacity, order, trees[order.commit], *_seen(site.repository, order, trees)) for order in orders]
    for order in orders:
        site.progress.update(order.label, "waiting")
    with ThreadPoolExecutor(len(runs)) as threads:
        try:
            futures = [threads.submit(run.finish) for run in runs]
            for future in as_completed(futures):
                future.result()
        finally:
            capacity.closed.set()
    return [future.result() for future in futures]


def _seen(repository: Repository, order: Order, trees: Mapping[CommitId, TreeId]) -> tuple[CommitId, TreeId]:
    """What the job's checkout holds. With `inputs`, a commit that has nothing else, so that a wrong list fails."""
    job = order.job
    if not job.inputs:
        return order.commit, trees[order.commit]
    tree = input_tree(repository, order.commit, job.inputs)
    return commit_tree(repository, tree, [order.commit] if job.history else [], "The job's inputs"), tree


class _Interrupted(Exception):
    """Unwinds a job's thread when the main one has been interrupted."""


class _Capacity:
    """What jobs wait for: a core, GPUs, or a turn to be submitted."""

    def __init__(self, site: Site, jobs: Sequence[Job]) -> None:
        self.settings = settings = site.settings
        self.closed = threading.Event()
        self.cores = threading.Semaphore(settings.parallel or max(2, _core_count()))
        self.cluster = threading.Semaphore(settings.parallel or _SLURM_JOBS)
        needed = any(job.gpus and not self.slurm(job) for job in jobs)
        self.pool = Pool.find(site.environ, settings.jobs_per_gpu) if needed else None

    def slurm(self, job: Job) -> SlurmSettings | None:
        slurm = self.settings.slurm
        return slurm if slurm and (job.gpus or slurm.jobs == "all") else None

    def pool_for(self, job: Job) -> Pool | None:
        return self.pool if job.gpus and not self.slurm(job) else None

    def watch(self) -> None:
        if self.closed.is_set():
            raise _Interrupted

    @contextmanager
    def seat(self, work: JobWork) -> Iterator[Mapping[str, str]]:
        """Yields the variables that give the job its GPUs."""
        with ExitStack() as held:
            devices = {}
            if (pool := self.pool_for(work.job)) and not work.install_only:
                devices = held.enter_context(pool.lease(work.job.gpus, self.settings.wait_minutes * 60, self.watch))
                # A GPU does not stand idle for want of a core, unless the config limits how many jobs run.
                held.enter_context(self.cores if self.settings.parallel else nullcontext())
            else:
                held.enter_context(self.cluster if self.slurm(work.job) else self.cores)
            self.watch()
            yield devices


@dataclass(frozen=True)
class _Run:
    site: Site
    capacity: _Capacity
    order: Order
    tree: TreeId
    seen_commit: CommitId
    seen_tree: TreeId

    def finish(self) -> JobResult:
        try:
            result = attempts.with_evidence(self._shards())
        except OSError as error:
            result = self._without_result(JobOutcome.ERRORED, f"cannot write its log: {error}")
        self.site.progress.update(self.order.label, result.outcome.value, result.detail)
        return result

    def _shards(self) -> JobResult:
        job, path = self.order.job, self.order.folder / LOG
        with open_log(self.site, path, job.pass_env) as log:
            if refused := self._refusal(log):
                return refused
            if job.shards == 1:
                return self._retried(0, log)
            parts = [path.with_name(f"shard-{shard + 1}.txt") for shard in range(job.shards)]
            with ThreadPoolExecutor(job.shards) as threads:
                results = list(threads.map(self._shard, range(job.shards), parts))
        with path.open("ab") as whole:
            for part in parts:
                with part.open("rb") as file:
                    shutil.copyfileobj(file, whole)
                part.unlink()
        return attempts.of_shards(results)

    def _refusal(self, log: Log) -> JobResult | None:
        """Why a GPU job cannot start, found out before it holds a GPU. Its install is slow, and needs none."""
        job = self.order.job
        if not (pool := self.capacity.pool_for(job)):
            return None
        if shortage := pool.shortage(job.gpus):
            log.note(shortage)
            return self._without_result(JobOutcome.UNAVAILABLE, shortage)
        if job.install and self.site.keeps_caches:
            for _ in range(job.retries + 1):
                result = self._attempt(replace(self._work(0), install_only=True), log)
                if not attempts.is_worth_retrying(result):
                    break
            if result.outcome is not JobOutcome.PASSED:
                return result
            self.site.progress.update(self.order.label, "waiting", "for a GPU")
        return None

    def _shard(self, shard: int, path: Path) -> JobResult:
        with open_log(self.site, path, self.order.job.pass_env) as log:
            log.note(f"shard {shard + 1} of {self.order.job.shards}")
            return self._retried(shard, log)

    def _retried(self, shard: int, log: Log) -> JobResult:
        made = [self._attempt(self._work(shard), log)]
        while len(made) <= self.order.job.retries and attempts.is_worth_retrying(made[-1]):
            log.note(f"retry {len(made)} of {self.order.job.retries}")
            made.append(self._attempt(self._work(shard), log))
        return attempts.of_retries(made)

    def _attempt(self, work: JobWork, log: Log) -> JobResult:
        job = self.order.job
        try:
            with self.capacity.seat(work) as devices:
                claim = result_from_json(self._ask_worker(replace(work, devices=devices), log))
            result = replace(claim, name=job.name, digest=job.digest, tree=self.tree)
        except Halt as lost:
            result = self._without_result(lost.outcome, lost.detail)
        except (Damaged, DiskFull):
            # Not this job's matter, so no result of it. The caller can mend a repository, and start again.
            raise
        except Unavailable as error:
            result = self._without_result(JobOutcome.UNAVAILABLE, error.message)
        except (SyncbotError, OSError) as error:
            result = self._without_result(JobOutcome.ERRORED, str(error))
        if result.outcome is JobOutcome.PASSED:
            return result
        result = replace(result, log_tail=log.tail())
        log.note(f"{result.outcome}: {result.detail}")
        return result

    def _ask_worker(self, work: JobWork, log: Log) -> object:
        site, job = self.site, work.job
        shard = f"shard {work.shard + 1} of {job.shards}" if job.shards > 1 else ""

        def on_phase(phase: str) -> None:
            site.progress.update(self.order.label, "running", ", ".join(filter(None, (shard, phase))))

        listener = Listener(log, on_phase, self.capacity.watch)
        env = for_worker(site.environ, site.passed(job.pass_env))
        slurm = self.capacity.slurm(job)
        with prepared(site, self.seen_commit, work, job.wrapper or site.settings.wrapper, bool(slurm)) as worker:
            if slurm:
                return Submission(slurm, job, worker, env, listener, site.settings.wait_minutes * 60).run()
            return run_here(worker, env, listener, _STEPS * job.timeout_seconds + _OVERHEAD)

    def _work(self, shard: int) -> JobWork:
        job = self.order.job
        durations = dict(self.order.durations) if job.shards > 1 else {}
        return JobWork(job, self.seen_tree, {}, shard, durations, self.order.expected)

    def _without_result(self, outcome: JobOutcome, detail: str) -> JobResult:
        job = self.order.job
        return JobResult(job.name, job.digest, self.tree, outcome, " ".join(detail.split()))


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
