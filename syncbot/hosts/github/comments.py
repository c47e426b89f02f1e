"""GitHub's requests for comments."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from syncbot.hosts.comments import Comments
from syncbot.hosts.github.replies import author_of, body_of, is_by_app
from syncbot.hosts.rest import Json
from syncbot.model.pulls import Comment


@dataclass(frozen=True)
class GitHubComments(Comments):
    repo: str

    def _list(self, number: int) -> Iterable[Comment]:
        return map(_read, self.api.pages(f"{self.repo}/issues/{number}/comments"))

    def _list_since(self, moment: datetime) -> Iterable[tuple[int | None, Comment]]:
        for comment in self.api.pages(f"{self.repo}/issues/comments", since=f"{moment:%Y-%m-%dT%H:%M:%SZ}"):
            number = (comment.get("issue_url") or comment.get("pull_request_url") or "").rpartition("/")[2]
            yield int(number) if number.isdecimal() else None, _read(comment)

    def _create(self, number: int, body: str, find: Callable[[], Comment | None]) -> Comment:
        return self.api.send_once("POST", f"{self.repo}/issues/{number}/comments", {"body": body}, _read, find)

    def _edit(self, comment: Comment, body: str) -> None:
        self.api.send("PATCH", f"{self.repo}/issues/comments/{comment.id}", {"body": body})

    def _delete(self, comment: Comment) -> None:
        self.api.send("DELETE", f"{self.repo}/issues/comments/{comment.id}")


def _read(comment: Json) -> Comment:
    return Comment(comment.get("id", 0), author_of(comment), body_of(comment), is_by_app(comment))
