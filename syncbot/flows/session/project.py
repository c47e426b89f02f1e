"""The repository that a run works on: its objects, its rules and its stored results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from syncbot.config.matrix import select
from syncbot.errors import NeedsPerson, SyncbotError, Unavailable
from syncbot.flows.session.context import Context
from syncbot.flows.session.policy import POLICY_PATHS, Policy, read_policy
from syncbot.flows.session.pull_app import surroundings
from syncbot.git.remote import Listing, Update, list_refs
from syncbot.git.repository import Damaged, Repository
from syncbot.hosts.host import Host
from syncbot.model.jobs import Job
from syncbot.model.report import Report
from syncbot.store.mirror import Mirror
from syncbot.store.results import RESULTS_REF, Results

T = TypeVar("T")


@dataclass
class Project:
    context: Context
    repository: Repository
    policy: Policy
    results: Results
    reuses_candidates: bool = field(default=True, kw_only=True)
    """False at a person's terminal, where checking the same commit again means that they want it run again."""
    replaces_baselines: bool = field(default=True, kw_only=True)
    """False for a pull request, whose results may fill a gap in the baselines and no more."""
    jobs: tuple[Job, ...] = field(init=False)
    """Those that `--job` leaves."""

    def __post_init__(self) -> None:
        patterns = self.context.job_patterns
        self.jobs = select(self.policy.jobs, patterns) if patterns else self.policy.jobs

    @property
    def skips_jobs(self) -> bool:
        return len(self.jobs) < len(self.policy.jobs)

    def tags(self) -> Mapping[str, str]:
        """For jobs with `history`: full ref names, each with an object that `repository` has."""
        return self.context.checkout().tags()

    def save_results(self) -> None:
        try:
            self.results.save()
        except Unavailable as error:
            self.context.progress.warn(f"Results were not stored, so the next run will redo this work. {error.message}")


@dataclass
class Fork(Project):
    host: Host
    mirror: Mirror
    listing: Listing

    def refresh(self) -> None:
        self.listing = list_refs(self.repository, self.host.remote)

    def fetch_branches(self, *branches: str) -> None:
        self.mirror.fetch(self.host.remote, {f"refs/heads/{name}": self.listing.branch(name) for name in branches})

    def tags(self) -> Mapping[str, str]:
        """The fork's tags on commits that were fetched. Any other is in no job's history."""
        refs = self.listing.refs
        names = [name for name in refs if name.startswith("refs/tags/") and not name.endswith("^{}")]
        commits = "".join(f"{self.listing.commit(name)}\n" for name in names)
        kinds = self.repository.git("cat-file", "--batch-check=%(objecttype)", stdin=commits.encode()).splitlines()
        tags = {name: refs[name] for name, kind in zip(names, kinds, strict=True) if kind == b"commit"}
        self.mirror.fetch(self.host.remote, {name: tag for name, tag in tags.items() if f"{name}^{{}}" in refs})
        return tags

    def push(self, updates: Sequence[Update]) -> None:
        try:
            self.mirror.push(self.host.remote, updates)
        except Unavailable as error:
            raise type(error)(error.message, self.host.advice(error.message) or error.advice) from None
        refs = {**self.listing.refs, **{update.ref: update.new for update in updates}}
        self.listing = replace(self.listing, refs={ref: tip for ref, tip in refs.items() if tip})

    def with_repair(self, step: Callable[[], T]) -> T:
        """Run `step`, and once more on a new mirror if it finds the cached one damaged."""
        return _with_repair(self.mirror, self.context, step)

    def reporting(self, draft: Report, step: Callable[[], Report]) -> Report:
        """Run `step`, and turn its error into a report, so that one sync or pull request cannot stop the others."""
        try:
            return self.with_repair(step)
        except SyncbotError as error:
            return draft.ending_in(error)


def open_fork(context: Context, host: Host) -> Fork:
    mirror = Mirror(context.cache, host.remote, context.environ)
    try:
        listing = list_refs(mirror.repository, host.remote)
    except Unavailable as error:
        raise type(error)(error.message, host.advice(error.message) or error.advice) from None
    branch = listing.default_branch
    tip = listing.branch(branch) if branch else None
    if tip is None and not context.config:
        raise NeedsPerson(
            f"{host.remote.url} has no default branch to read the config from.",
            "Push one, or point its HEAD at a branch that exists, or pass --config FILE.",
        )
    files = _with_repair(
        mirror, context, lambda: mirror.read(host.remote, f"refs/heads/{branch}", tip, POLICY_PATHS) if tip else {}
    )
    results = Results(mirror, host.remote, listing.commit(RESULTS_REF), context.progress)
    policy = read_policy(context, files, surroundings(context, host, listing))
    repository = replace(mirror.repository, signs_off=policy.config.sign_off)
    return Fork(context, repository, policy, results, host, mirror, listing)


def _with_repair(mirror: Mirror, context: Context, step: Callable[[], T]) -> T:
    """Run `step` again on a new mirror if the cached one is damaged. Every step is safe to repeat."""
    try:
        return step()
    except Damaged:
        if not mirror.repair():
            raise
    context.progress.say("The cached mirror was damaged, and has been fetched again.")
    return step()
