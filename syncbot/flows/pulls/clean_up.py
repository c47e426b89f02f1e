"""After a pull request has landed: those stacked on it move to its base, and its branch goes."""

from syncbot.errors import SyncbotError, Unavailable
from syncbot.flows.pulls.prepare import is_long_lived
from syncbot.flows.pulls.trust import unstack
from syncbot.flows.session.project import Fork
from syncbot.git.remote import Moved, Refused, Update
from syncbot.model.pulls import PullRequest


def clean_up(fork: Fork, landed: PullRequest) -> list[str]:
    """Retarget and delete what the landing left behind. Returns notes for the report."""
    notes: list[str] = []
    try:
        if landed.same_repository and not is_long_lived(fork, landed.head_branch):
            _retire_branch(fork, landed, notes)
    except (Moved, Refused) as error:
        notes.append(f"The branch `{landed.head_branch}` stays. {error.message}")
    except Unavailable as error:
        return [*notes, f"The branch `{landed.head_branch}` stays until the next run. {error.message}"]
    fork.results.note_pull(landed.number, landing="")
    return notes


def finish_clean_ups(fork: Fork) -> None:
    """Clean up after landings whose run was killed first."""
    for number, memo in fork.results.state.pulls.items():
        if not memo.landing:
            continue
        try:
            request = fork.host.pulls.get(number)
        except SyncbotError as error:
            fork.context.progress.warn(f"Cannot tell whether #{number} has landed. {error.message}")
            continue
        if request.state == "merged" and request.head == memo.landing:
            for note in clean_up(fork, request):
                fork.context.progress.say(f"#{number}: {note}")
        elif request.state != "open":
            fork.results.note_pull(number, landing="")
    fork.save_results()


def _retire_branch(fork: Fork, landed: PullRequest, notes: list[str]) -> None:
    """Retarget the pull requests on a landed branch, then delete it.

    The host closes pull requests whose base is deleted, so those move first.
    """
    branch = landed.head_branch
    others = [request for request in fork.host.pulls.open() if request.number != landed.number]
    for request in (request for request in others if request.base_branch == branch):
        unstack(fork, request, landed.base_branch)
        notes.append(f"Pull request {request.number} now targets `{landed.base_branch}`.")
    is_used = any(request.same_repository and request.head_branch == branch for request in others)
    # Deleted before the host has noticed the merge, the branch would take the pull request down as closed.
    if fork.policy.config.land.delete_branch and not is_used and fork.host.pulls.shows_as_merged(landed.number):
        fork.push([Update(f"refs/heads/{branch}", landed.head, None)])
