"""What `doctor` asks of GitHub. Its advice is what a run would give on meeting the same cause."""

from collections.abc import Iterator, Mapping, Sequence

from pathspec import GitIgnoreSpec

from syncbot.errors import Exit
from syncbot.flows.pulls.trust import Trust
from syncbot.flows.session.syncs import Sync
from syncbot.flows.stages.plan_file import is_withheld
from syncbot.hosts.github import advice
from syncbot.hosts.github.forge import GitHub
from syncbot.hosts.github.settings import GitHubSettings
from syncbot.model.jobs import Job
from syncbot.onboarding.diagnosis import Diagnosis, fine, problem, warning
from syncbot.onboarding.workflows import FOLDER

_WHY_OFF = {
    "disabled_fork": "schedules start off in a fork",
    "disabled_inactivity": "the repository had no activity for 60 days",
    "disabled_manually": "someone turned it off",
}
# The merge button cannot give a branch these strategies' history.


def examine_github(
    host: GitHub, syncs: Sequence[Sync], jobs: Sequence[Job], in_actions: bool, environ: Mapping[str, str]
) -> Iterator[Diagnosis]:
    settings = GitHubSettings(host)
    yield _token(host)
    if in_actions:
        yield from _schedules(settings)
        if not host.settings.get("private") and any(is_withheld(job, Trust.OUTSIDER) for job in jobs):
            yield _own_runners(settings)
    if not syncs:
        return
    uses_default_token = in_actions or environ.get("GITHUB_ACTIONS") == "true"
    yield _workflow_files(settings, syncs, uses_default_token)
    if uses_default_token:
        yield _pull_requests(settings)
    for sync in syncs:
        yield from _landing(settings, sync)


def _token(host: GitHub) -> Diagnosis:
    if not host.api.credentials:
        return problem("token", "There is no token, so nothing can be posted.", advice.NO_TOKEN)
    if host.settings.get("archived"):
        return problem("token", "Nothing can be written to this repository.", advice.ARCHIVED)
    login = host.api.login
    # GitHub reports these rights only for a person.
    if login and not login.endswith("[bot]") and (host.settings.get("permissions") or {}).get("push") is False:
        return problem("token", f"{login} has no write access.", "Add that account as a collaborator.")
    return fine("token", f"It acts as {login or 'a workflow or an App'}.")


def _own_runners(settings: GitHubSettings) -> Diagnosis:
    if settings.outsiders_need_approval():
        return fine("runners", "No outsider's workflow starts without a maintainer's approval.")
    return warning(
        "runners",
        "An outsider's pull request can edit the workflow, and so reach your own runners without asking syncbot.",
        "Make sure that Settings > Actions > General requires approval for all external contributors.",
    )


def _schedules(settings: GitHubSettings) -> Iterator[Diagnosis]:
    states = {path: state for path, state in settings.workflow_states().items() if path.startswith(f"{FOLDER}/syncbot")}
    if not states:
        yield warning("schedule", "GitHub lists none of syncbot's workflows.", "Turn workflows on in the Actions tab.")
    elif set(states.values()) == {"active"}:
        yield fine("schedule", "syncbot's workflows are on.")
    for path, state in states.items():
        if state != "active":
            message = f"{path} is disabled: {_WHY_OFF.get(state, state)}."
            yield problem("schedule", message, "Enable it in the Actions tab.", Exit.NEEDS_PERSON)


def _workflow_files(settings: GitHubSettings, syncs: Sequence[Sync], uses_default_token: bool) -> Diagnosis:
    exposed = ", ".join(sync.name for sync in syncs if _takes_workflows(sync))
    if not exposed:
        return fine("workflow files", "No sync takes upstream's.")
    allowed = settings.may_push_workflows()
    if allowed and not uses_default_token:
        return fine("workflow files", "The token may push them.")
    who = "this token may not" if allowed is False else "a workflow's default token, like many others, may not"
    return warning("workflow files", f"{exposed} takes upstream's, and {who} push them.", advice.WORKFLOW_FILES)


def _takes_workflows(sync: Sync) -> bool:
    left_out = GitIgnoreSpec.from_lines([*sync.rule.keep, *sync.rule.exclude])
    return not sync.rule.into and not left_out.match_file(f"{FOLDER}/any.yml")


def _pull_requests(settings: GitHubSettings) -> Diagnosis:
    allowed = settings.actions_may_open_pull_requests()
    if allowed:
        return fine("pull requests", "Workflows may open them.")
    known = "may not open them" if allowed is False else "might not be allowed to open them; only an admin can ask"
    return warning("pull requests", f"A workflow's default token {known}.", advice.OPEN_PULL_REQUESTS)


def _landing(settings: GitHubSettings, sync: Sync) -> Iterator[Diagnosis]:
    branch, strategy = sync.target.branch, sync.rule.strategy
    no_merge_commits = settings.github.settings.get("allow_merge_commit") is False
    if sync.rule.land == "never" or not settings.github.is_protected(branch):
        if sync.rule.land != "never":
            yield fine("landing", f"{branch} is not protected.")
    elif sync.target.strategy.follows_upstream:
        yield warning(
            "landing", f"{branch} is protected, and `{strategy}` lands only by a push.", advice.PROTECTED_BRANCH
        )
    elif no_merge_commits and not sync.target.strategy.is_one_commit:
        yield warning("landing", f"{branch} is protected, and merge commits are not allowed.", advice.MERGE_METHOD)
    else:
        yield fine("landing", f"{branch} is protected, so a sync lands through its pull request.")
