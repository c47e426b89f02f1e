"""GitHub's requests for issues, and for the labels and people of issues and pull requests alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from syncbot.hosts.github.replies import author_of, body_of, is_by_app, labels_of, logins
from syncbot.hosts.issues import Issues
from syncbot.hosts.rest import Json, Rejected
from syncbot.hosts.triage import Triage
from syncbot.model.pulls import Issue

_MOST_ASSIGNEES = 10


@dataclass(frozen=True)
class GitHubIssues(Issues):
    repo: str

    def _list(self, state: Literal["open", "closed"]) -> Iterable[Issue]:
        order = {"sort": "updated"} if state == "closed" else {}
        listed = self.api.pages(f"{self.repo}/issues", state=state, **order)
        return (_read(item) for item in listed if not item.get("pull_request") and item.get("state", state) == state)

    def _create(self, title: str, body: str, find: Callable[[], Issue | None]) -> Issue:
        return self.api.send_once("POST", f"{self.repo}/issues", {"title": title, "body": body}, _read, find)

    def _edit(self, issue: Issue, **changes: str) -> None:
        self.api.send("PATCH", f"{self.repo}/issues/{issue.number}", changes)


@dataclass(frozen=True)
class GitHubTriage(Triage):
    repo: str

    def _add_labels(self, number: int, labels: list[str]) -> None:
        self.api.send("POST", f"{self.repo}/issues/{number}/labels", {"labels": labels})

    def _remove_label(self, number: int, label: str) -> None:
        try:
            self.api.send("DELETE", f"{self.repo}/issues/{number}/labels/{quote(label, safe='')}")
        except Rejected as error:
            if error.status != 404:
                raise

    def _assign(self, number: int, logins: list[str]) -> None:
        self.api.send("POST", f"{self.repo}/issues/{number}/assignees", {"assignees": logins[:_MOST_ASSIGNEES]})

    def _ask_for_review(self, number: int, name: str, is_team: bool) -> None:
        key = "team_reviewers" if is_team else "reviewers"
        self.api.send("POST", f"{self.repo}/pulls/{number}/requested_reviewers", {key: [name]})


def _read(issue: Json) -> Issue:
    return Issue(
        number=issue["number"],
        url=issue.get("html_url"),
        title=issue.get("title") or "",
        body=body_of(issue),
        author=author_of(issue),
        by_app=is_by_app(issue),
        labels=labels_of(issue),
        assignees=logins(issue.get("assignees")),
    )
