"""A fork on GitHub. No request is made until a method needs one."""

from contextlib import suppress
from functools import cache, cached_property
from urllib.parse import quote

from syncbot.hosts.comments import Comments
from syncbot.hosts.github import advice
from syncbot.hosts.github.comments import GitHubComments
from syncbot.hosts.github.issues import GitHubIssues, GitHubTriage
from syncbot.hosts.github.pulls import GitHubPulls
from syncbot.hosts.github.server import Server
from syncbot.hosts.github.statuses import GitHubStatuses
from syncbot.hosts.issues import Issues
from syncbot.hosts.pulls import Pulls
from syncbot.hosts.rest import Api, Json, Rejected
from syncbot.hosts.statuses import Statuses
from syncbot.model.history import CommitId


class GitHub:
    def __init__(self, url: str, server: Server, slug: str, api: Api, run_url: str | None = None) -> None:
        self.url = url
        self.server = server
        self.slug = slug
        self.api = api
        self.path = f"/repos/{slug}"
        triage = GitHubTriage(api, self.path)
        self.pulls: Pulls = GitHubPulls(api, triage, server, slug)
        self.comments: Comments = GitHubComments(api, cache(self.has_write_access), self.path)
        self.issues: Issues = GitHubIssues(api, triage, self.path)
        self.statuses: Statuses = GitHubStatuses(api, self.path, run_url)

    @cached_property
    def settings(self) -> Json:
        return self.api.get(self.path)

    def parent(self) -> str | None:
        name = (self.settings.get("parent") or {}).get("full_name")
        return self.server.clone_url(name) if name else None

    def relative(self, owner: str) -> str | None:
        if owner.lower() == self.slug.partition("/")[0].lower():
            return self.url
        names = ((self.settings.get(key) or {}).get("full_name", "") for key in ("parent", "source"))
        return next(
            (self.server.clone_url(name) for name in names if name.lower().startswith(f"{owner.lower()}/")), None
        )

    def source_url(self, commit: CommitId) -> str | None:
        return self.server.page(f"{self.slug}/blob/{commit}")

    def has_write_access(self, login: str) -> bool:
        try:
            answer = self.api.get(f"{self.path}/collaborators/{quote(login, safe='')}/permission")
        except Rejected as error:
            if error.status == 404:
                return False
            raise
        return answer.get("permission") in ("write", "maintain", "admin", "owner")

    def is_protected(self, branch: str) -> bool | None:
        return self.ask(f"branches/{quote(branch, errors='replace')}").get("protected")

    def advice(self, refusal: str) -> str | None:
        return advice.for_push(refusal)

    def ask(self, path: str) -> Json:
        """Something about the repository that not every token may read. Empty if this one may not."""
        with suppress(Rejected):
            return self.api.get(f"{self.path}/{path}")
        return {}
