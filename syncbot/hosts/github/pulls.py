"""GitHub's requests for pull requests."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from syncbot.errors import BadInput, Unavailable
from syncbot.hosts.github.merging import press_merge
from syncbot.hosts.github.replies import author_of, body_of, is_merged, labels_of, logins
from syncbot.hosts.github.server import Server, is_slug
from syncbot.hosts.pulls import PULL_MARKER, MergeMethod, Pulls
from syncbot.hosts.rest import Json, Rejected
from syncbot.model.history import CommitId
from syncbot.model.pulls import BeforeRetarget, Proposal, PullRequest, Review

_VERDICTS: dict[str, Literal["approved", "changes-requested", "dismissed"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "REQUEST_CHANGES": "changes-requested",
    "DISMISSED": "dismissed",
}
_RED_CONCLUSIONS = ("failure", "timed_out", "action_required")


@dataclass(frozen=True)
class GitHubPulls(Pulls):
    server: Server
    slug: str

    @property
    def _path(self) -> str:
        return f"/repos/{self.slug}/pulls"

    def get(self, number: int) -> PullRequest:
        try:
            return self._read(self.api.get(f"{self._path}/{number}"))
        except Rejected as error:
            if error.status == 404:
                raise BadInput(f"{self.slug} has no pull request {number}.", error.advice) from None
            raise

    def checks_pass(self, number: int) -> bool:
        for _ in self.api.retry.polls():
            # This is the one summary that covers check runs as well as statuses.
            if (state := self.api.get(f"{self._path}/{number}").get("mergeable_state")) != "unknown":
                return state not in ("unstable", "blocked", "draft")
        return False

    def red_check_runs(self, commit: CommitId) -> list[str]:
        try:
            runs = list(self.api.pages(f"/repos/{self.slug}/commits/{commit}/check-runs", within="check_runs"))
        except Rejected as error:
            if error.status not in (403, 404):
                raise
            # Gitea has no check runs.
            if error.status == 403:
                self.api.warn("Other tools' check runs are passed over, since the token lacks `checks: read`.")
            return []
        return [run.get("name", "") for run in runs if run.get("conclusion") in _RED_CONCLUSIONS]

    def before_retarget(self, number: int) -> BeforeRetarget:
        try:
            timeline = list(self.api.pages(f"/repos/{self.slug}/issues/{number}/timeline"))
        except Rejected as error:
            if error.status != 404:
                raise
            timeline = []
        last = max((index for index, each in enumerate(timeline) if each.get("event") == "base_ref_changed"), default=0)

        def ids(event: str) -> frozenset[int]:
            return frozenset(each.get("id", 0) for each in timeline[:last] if each.get("event") == event)

        return BeforeRetarget(ids("reviewed"), ids("commented"))

    def merge(self, pull: PullRequest, method: MergeMethod, message: str | None = None) -> CommitId | None:
        return press_merge(self.api, f"{self._path}/{pull.number}", pull.head, method, message)

    def _list(self, state: Literal["open", "all"], branch: str | None = None) -> Iterable[PullRequest]:
        query = {"head": f"{self.slug.partition('/')[0]}:{branch}"} if branch else {}
        return map(self._read, self.api.pages(self._path, state=state, **query))

    def _list_reviews(self, number: int) -> Iterable[Review]:
        for review in self.api.pages(f"{self._path}/{number}/reviews"):
            state = "DISMISSED" if review.get("dismissed") else review.get("state", "").upper()
            commit = CommitId(review.get("commit_id") or "")
            yield Review(author_of(review), _VERDICTS.get(state, "commented"), commit, review.get("id", 0))

    def _create(self, proposal: Proposal, find: Callable[[], PullRequest | None]) -> PullRequest:
        body = {"title": proposal.title, "body": proposal.body, "base": proposal.base_branch, "head": proposal.branch}
        return self.api.send_once("POST", self._path, body, self._read, find)

    def _edit(self, number: int, **changes: str) -> None:
        self.api.send("PATCH", f"{self._path}/{number}", changes)

    def _read(self, pull: Json) -> PullRequest:
        try:
            number, head, base = pull["number"], pull["head"], pull["base"]
            commit, head_branch, base_branch = head["sha"], head["ref"], base["ref"]
        except (KeyError, TypeError):
            raise Unavailable(f"{self.api.url} sent a pull request with no number, head or base.") from None
        source, target = self._repository(head), self._repository(base) or self.slug
        return PullRequest(
            number=number,
            url=pull.get("html_url") or f"{self.server.url}/{self.slug}/pull/{number}",
            title=pull.get("title") or "",
            body=PULL_MARKER.off(body_of(pull)),
            author=author_of(pull),
            state="merged" if is_merged(pull) else "closed" if pull.get("state") == "closed" else "open",
            draft=bool(pull.get("draft")),
            labels=labels_of(pull),
            base_branch=base_branch,
            head=CommitId(commit),
            # Gitea names the pull request's own ref once its branch is deleted.
            head_branch=head.get("label", head_branch) if head_branch == f"refs/pull/{number}/head" else head_branch,
            head_remote=self.server.clone_url(source) if source else None,
            same_repository=source is not None and source.lower() == target.lower(),
            maintainer_can_modify=bool(pull.get("maintainer_can_modify") or pull.get("allow_maintainer_edit")),
            head_owner=(source or "").partition("/")[0],
            assignees=logins(pull.get("assignees")),
            asked_people=logins(pull.get("requested_reviewers")),
            asked_teams=tuple(team.get("slug", "") for team in pull.get("requested_teams") or ()),
            opened_at=pull.get("created_at") or "",
            merged_at=pull.get("merged_at") or "",
        )

    def _repository(self, side: Json) -> str | None:
        """OWNER/NAME. `repo` is null once the repository is deleted; a server that omits it is judged by `label`."""
        if "repo" in side:
            name = (side["repo"] or {}).get("full_name") or ""
        else:
            name = f"{side.get('label', '').rpartition(':')[0]}/{self.slug.partition('/')[2]}"
        return name if is_slug(name) else None
