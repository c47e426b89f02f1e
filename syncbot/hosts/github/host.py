"""A fork on GitHub. No request is made until a method needs one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from syncbot.errors import Unavailable
from syncbot.git.remote import Remote
from syncbot.hosts.github import advice, merging
from syncbot.hosts.github.api import Api, Json, Rejected
from syncbot.hosts.github.comments import Comments
from syncbot.hosts.github.issues import Issues
from syncbot.hosts.github.pulls import Pulls
from syncbot.hosts.github.server import Server
from syncbot.hosts.github.statuses import set_statuses, standing
from syncbot.model.history import CommitId
from syncbot.model.pulls import Comment, Proposal, PullRequest, Review, Status


class GitHub:
    has_pull_requests = True

    def __init__(self, remote: Remote, server: Server, slug: str, api: Api, run_url: str | None = None) -> None:
        self.remote = remote
        self.server = server
        self.slug = slug
        self.api = api
        self.path = f"/repos/{slug}"
        self._run_url = run_url
        self._pulls = Pulls(api, server, slug)
        self._comments = Comments(api, self.path)
        self._issues = Issues(api, self.path)
        self._access: dict[str, bool | Rejected] = {}

    @cached_property
    def settings(self) -> Json:
        return self.api.get(self.path)

    def parent(self) -> str | None:
        name = (self.settings.get("parent") or {}).get("full_name")
        return self.server.clone_url(name) if name else None

    def relative(self, owner: str) -> str | None:
        if owner.lower() == self.slug.partition("/")[0].lower():
            return self.remote.url
        names = ((self.settings.get(key) or {}).get("full_name", "") for key in ("parent", "source"))
        return next(
            (self.server.clone_url(name) for name in names if name.lower().startswith(f"{owner.lower()}/")), None
        )

    def source_url(self, commit: CommitId) -> str | None:
        return self.server.page(f"{self.slug}/blob/{commit}")

    def pull_request(self, number: int) -> PullRequest:
        return self._pulls.get(number)

    def open_pull_requests(self) -> list[PullRequest]:
        return self._pulls.open()

    def latest_pull_request(self, branch: str) -> PullRequest | None:
        return self._pulls.latest(branch)

    def propose(self, proposal: Proposal) -> PullRequest | None:
        return self._pulls.propose(proposal)

    def close(self, number: int) -> None:
        self._pulls.close(number)

    def comment(self, number: int, body: str) -> None:
        self._comments.put(number, body)

    def own_comment(self, number: int) -> str | None:
        return self._comments.own(number)

    def has_comment(self, number: int) -> bool:
        return self._comments.any_marked(number)

    def comments(self, number: int) -> list[Comment]:
        return self._comments.others(number)

    def recent_comments(self) -> dict[int, list[Comment]] | None:
        return self._comments.recent()

    def shows_as_merged(self, number: int) -> bool:
        patience = self.api.patience
        for attempt in range(patience.attempts - 1):
            if (state := self._pulls.get(number).state) != "open":
                return state == "merged"
            patience.sleep(patience.first_pause * 2**attempt)
        return False

    def reviews(self, number: int) -> list[Review]:
        return self._pulls.reviews(number)

    def can_write(self, login: str, must_know: bool = False) -> bool:
        if login not in self._access:
            self._access[login] = bool(login) and self._has_write_access(login)
        if isinstance(answer := self._access[login], Rejected) and must_know:
            raise Unavailable(f"Cannot tell whether {login} has write access: {answer.words}", answer.advice)
        return answer is True

    def _has_write_access(self, login: str) -> bool | Rejected:
        try:
            answer = self.api.get(f"{self.path}/collaborators/{quote(login, safe='')}/permission")
        except Rejected as error:
            if error.status == 404:
                return False
            self.api.warn(f"Cannot tell whether {login} has write access, so assuming not: {error.words}")
            return error
        return answer.get("permission") in ("write", "maintain", "admin", "owner")

    def statuses(self, commit: CommitId) -> list[Status]:
        return list(standing(self.api, self.path, commit).values())

    def set_statuses(self, commit: CommitId, statuses: Sequence[Status]) -> None:
        set_statuses(self.api, self.path, commit, statuses, self._run_url)

    def checks_pass(self, number: int) -> bool:
        return merging.checks_pass(self.api, f"{self.path}/pulls/{number}")

    def merge(
        self, pull: PullRequest, head: CommitId, method: Literal["merge", "squash"], message: str | None = None
    ) -> CommitId | None:
        return merging.merge(self.api, f"{self.path}/pulls/{pull.number}", head, method, message)

    def retarget(self, number: int, base_branch: str) -> None:
        self._pulls.retarget(number, base_branch)

    def is_protected(self, branch: str) -> bool:
        try:
            return bool(self.api.get(f"{self.path}/branches/{quote(branch, errors='replace')}").get("protected"))
        except Rejected:
            return False

    def raise_issue(self, key: str, issue: Proposal) -> str | None:
        return self._issues.put(key, issue)

    def clear_issue(self, key: str) -> None:
        self._issues.clear(key)

    def advice(self, refusal: str) -> str | None:
        return advice.for_push(refusal)
