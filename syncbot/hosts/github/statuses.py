"""GitHub's requests for commit statuses."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from syncbot.hosts.rest import Api
from syncbot.hosts.statuses import Statuses
from syncbot.model.history import CommitId
from syncbot.model.pulls import Status


@dataclass(frozen=True)
class GitHubStatuses(Statuses):
    api: Api
    repo: str
    link: str | None
    """Where each status leads: the workflow's run."""

    def _list(self, commit: CommitId) -> Iterable[Status]:
        listed = self.api.pages(f"{self.repo}/commits/{commit}/status", within="statuses")
        for each in sorted(listed, key=lambda each: each.get("id", 0)):
            state = each.get("state") or each.get("status", "")
            yield Status(each.get("context", ""), state, each.get("description") or "")

    def _create(self, commit: CommitId, status: Status) -> None:
        body = asdict(status)
        if self.link:
            body["target_url"] = self.link
        self.api.send("POST", f"{self.repo}/statuses/{commit}", body)
