"""The bot's one comment on a pull request, and everyone else's."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from syncbot.hosts.github.api import Api, Json, Rejected
from syncbot.hosts.github.text import Marker, author_of, body_of, learn_login
from syncbot.model.pulls import Comment

_MARKER = Marker("comment")


@dataclass(frozen=True)
class Comments:
    api: Api
    repo: str

    def own(self, number: int) -> str | None:
        return next((_MARKER.off(comment) for comment in self._ours(number)), None)

    def any_marked(self, number: int) -> bool:
        comments = self.api.pages(f"{self.repo}/issues/{number}/comments")
        return any(body_of(comment).startswith(_MARKER.line) for comment in comments)

    def others(self, number: int) -> list[Comment]:
        """With a personal token the bot is also a person, whose other comments count as anyone's."""
        return [
            Comment(comment["id"], author_of(comment), body_of(comment))
            for comment in self._all(number)
            if not _MARKER.is_ours(comment, self.api)
        ]

    def recent(self) -> dict[int, list[Comment]] | None:
        since = (datetime.now(UTC) - timedelta(days=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
        found: dict[int, list[Comment]] = {}
        try:
            for comment in self.api.pages(f"{self.repo}/issues/comments", since=since):
                number = (comment.get("issue_url") or comment.get("pull_request_url") or "").rpartition("/")[2]
                if not number.isdecimal():
                    return None
                # Anyone can paste our marker, but only to have their own comment passed over.
                if not body_of(comment).startswith(_MARKER.line):
                    found.setdefault(int(number), []).append(
                        Comment(comment["id"], author_of(comment), body_of(comment))
                    )
        except Rejected:
            return None
        return found

    def put(self, number: int, text: str) -> None:
        body = _MARKER.on(text)
        ours = self._ours(number)
        if not ours or not self._settle(ours, body):
            self._post(number, body)

    def _post(self, number: int, body: str) -> None:
        def posted() -> Json | None:
            return next((comment for comment in self._ours(number) if body_of(comment) == body), None)

        learn_login(self.api, self.api.send("POST", f"{self.repo}/issues/{number}/comments", {"body": body}, posted))
        # Another run may have posted at the same moment. Both see both, and both keep the older.
        if len(ours := self._ours(number)) > 1:
            self._settle(ours, body)

    def _settle(self, ours: list[Json], body: str) -> bool:
        """Leave only the oldest, with this body. False if it is gone, or was another App's after all."""
        oldest, *doubles = ours
        try:
            if body_of(oldest) != body:
                self.api.send("PATCH", f"{self.repo}/issues/comments/{oldest['id']}", {"body": body})
        except Rejected as error:
            if error.status == 404 or (error.status == 403 and not self.api.login):
                return bool(doubles) and self._settle(doubles, body)
            raise
        for double in doubles:
            if author_of(double) == author_of(oldest):
                with suppress(Rejected):
                    self.api.send("DELETE", f"{self.repo}/issues/comments/{double['id']}")
        return True

    def _ours(self, number: int) -> list[Json]:
        return [comment for comment in self._all(number) if _MARKER.is_ours(comment, self.api)]

    def _all(self, number: int) -> list[Json]:
        by_id = {comment["id"]: comment for comment in self.api.pages(f"{self.repo}/issues/{number}/comments")}
        return [by_id[key] for key in sorted(by_id)]
