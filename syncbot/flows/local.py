"""`syncbot check --base`: commits of the user's checkout, which is only read."""

from collections.abc import Iterator
from contextlib import contextmanager

from syncbot.config.schema import CONFIG_PATH
from syncbot.flows.assess import assess
from syncbot.flows.change import proposed_change
from syncbot.flows.check import check
from syncbot.flows.context import Context
from syncbot.flows.policy import POLICY_PATHS, Policy, read_policy
from syncbot.flows.project import Project
from syncbot.git.checkout import Checkout
from syncbot.git.peek import read_files
from syncbot.git.remote import Remote, list_refs
from syncbot.git.repository import Repository
from syncbot.model.history import CommitId
from syncbot.model.report import Outcome, Report
from syncbot.model.sync import Blocker
from syncbot.store.mirror import Mirror
from syncbot.store.results import RESULTS_REF, Results


def check_commits(context: Context, base_name: str, head_name: str) -> Report:
    checkout = context.checkout()
    base, head = checkout.commit(base_name), checkout.commit(head_name)
    with local_project(context, checkout, base) as project:
        draft = Report(head[:8], Outcome.PASSED, base_label=base_name, head_label=head_name)
        if checkout.ask("status", "--porcelain", "--untracked-files=no"):
            draft = draft.noting("The checkout has uncommitted changes. Only commits are checked.")
        change = proposed_change(project.repository, draft.name, base, head)
        if isinstance(change, Blocker):
            return draft.blocked_by(change)
        report = assess(project, draft, check(project, change, skip_words=True))
        project.save_results()
        return report


@contextmanager
def local_project(context: Context, checkout: Checkout, base: CommitId) -> Iterator[Project]:
    with context.cache.scratch() as scratch:
        repository = checkout.lend(scratch)
        policy = local_policy(context, checkout, repository, base)
        yield Project(context, repository, policy, local_results(context, checkout), reuses_candidates=False)


def local_policy(context: Context, checkout: Checkout, repository: Repository, base: CommitId) -> Policy:
    """The base's. A change that brings the first config is checked by that one, since the user is its author."""
    files = read_files(repository, base, POLICY_PATHS)
    on_disk = {path: file.read_bytes() for path in POLICY_PATHS if (file := checkout.root / path).is_file()}
    return read_policy(context, files if CONFIG_PATH in files else on_disk | files)


def local_results(context: Context, checkout: Checkout) -> Results:
    """Kept in the cache, so that a local check needs no network and pushes nothing."""
    remote = Remote(str(context.cache.root.resolve() / "results" / f"{Remote(str(checkout.root)).key}.git"))
    mirror = Mirror(context.cache, remote, context.environ)
    Repository.create(context.cache.root / "results" / remote.url.rpartition("/")[2], context.environ)
    return Results(mirror, remote, list_refs(mirror.repository, remote).commit(RESULTS_REF), context.progress)
