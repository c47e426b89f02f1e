"""Pressing the merge button, for a branch that takes no pushes."""

import re

from syncbot.errors import NeedsPerson, Unavailable
from syncbot.git.remote import Moved
from syncbot.hosts.github import advice
from syncbot.hosts.github.replies import is_merged
from syncbot.hosts.rest import Api, Json, Rejected
from syncbot.hosts.text import BODY_LIMIT, fit
from syncbot.model.history import CommitId

_WAITING = re.compile(r"status check|review|approv|conversation|deployment", re.IGNORECASE)


def press_merge(api: Api, path: str, head: CommitId, method: str, message: str | None) -> CommitId | None:
    body = {"sha": head, "merge_method": method}
    if message:
        title, _, rest = fit(message, BODY_LIMIT).partition("\n")
        body |= {"commit_title": title, "commit_message": rest.strip()}

    def merged() -> Json | None:
        return _as_merged(api.get(path), head)

    # For some seconds after a push, GitHub is still working out whether the head can merge.
    for _ in api.retry.polls():
        try:
            return _new_tip(api, path, api.send_once("PUT", f"{path}/merge", body, dict, merged))
        except Rejected as error:
            if error.status not in (405, 409, 422):
                raise
            refusal = error
        pull = api.get(path)
        if earlier := _as_merged(pull, head):
            return _new_tip(api, path, earlier)
        if _waits(pull, head, refusal):
            return None
    raise Moved(f"GitHub is not ready to merge pull request {pull['number']}: {refusal.words}", "Run again.")


def _as_merged(pull: Json, head: CommitId) -> Json | None:
    return {"sha": pull.get("merge_commit_sha")} if is_merged(pull) and pull["head"]["sha"] == head else None


def _new_tip(api: Api, path: str, result: Json) -> CommitId:
    if tip := result.get("sha") or api.get(path).get("merge_commit_sha"):
        return CommitId(tip)
    raise Unavailable(f"GitHub merged {path}, but does not say as which commit.", "Run again to verify it.")


def _waits(pull: Json, head: CommitId, refusal: Rejected) -> bool:
    """True while a check or a review is missing, False if it is worth asking again at once. All else raises."""
    name = f"pull request {pull['number']}"
    if pull.get("state") == "closed":
        raise Moved(f"Someone closed or merged {name} during this run.", "Run again.")
    if refusal.status == 409 or pull["head"]["sha"] != head or "base branch was modified" in refusal.words.lower():
        raise Moved(f"A branch of {name} moved during this run, so it was not merged.", "Run again.")
    if refusal.advice not in (advice.MERGE_METHOD, advice.MERGE_QUEUE):
        if _WAITING.search(refusal.words) or pull.get("mergeable_state") == "blocked":
            return True
        if pull.get("mergeable", False) is None or "try again" in refusal.words.lower():
            return False
    raise NeedsPerson(f"GitHub will not merge {name}: {refusal.words}", refusal.advice)
