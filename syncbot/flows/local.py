"""`syncbot check --base`: commits of the user's checkout, which is only read."""

from dataclasses import replace

from syncbot.flows.change import merged_change
from syncbot.flows.check.gather import gather
from syncbot.flows.check.live import Runner
from syncbot.flows.post.assess import assess
from syncbot.flows.session.checkout import local_policy, local_results
from syncbot.flows.session.context import Context
from syncbot.flows.session.project import Project
from syncbot.model.report import Outcome, Report
from syncbot.model.sync import Blocker


def check_commits(context: Context, base_name: str, head_name: str) -> Report:
    checkout = context.checkout()
    base, head = checkout.commit(base_name), checkout.commit(head_name)
    draft = Report(head[:8], Outcome.PASSED, base_label=base_name, head_label=head_name)
    if checkout.ask("status", "--porcelain", "--untracked-files=no"):
        draft = draft.noting("The checkout has uncommitted changes. Only commits are checked.")
    with context.cache.scratch() as scratch:
        repository = checkout.lend(scratch)
        policy = local_policy(context, checkout, repository, base)
        project = Project(context, repository, policy, local_results(context, checkout), reuses_candidates=False)
        change = merged_change(repository, draft.name, base, head)
        if isinstance(change, Blocker):
            return draft.blocked_by(change)
        evidence = gather(project, replace(change, may_skip_hooks=True), Runner())
        assert evidence, "a runner puts nothing off"
        report = assess(project, draft, evidence)
        project.save_results()
        return report
