"""The one issue that says a sync is stuck."""

import itertools
from dataclasses import dataclass

from syncbot.hosts.github import advice
from syncbot.hosts.github.api import Api, Json, Rejected
from syncbot.hosts.github.text import TITLE_LIMIT, Marker, body_of, fit_line, learn_login
from syncbot.hosts.github.triage import Triage
from syncbot.model.pulls import Proposal

# Issues are off, or are not this token's to touch. The caller has other ways to speak.
_OUT_OF_REACH = (403, 404, 410)
_RECENTLY_CLOSED = 100


@dataclass(frozen=True)
class Issues:
    api: Api
    repo: str

    def put(self, key: str, proposal: Proposal) -> str | None:
        marker = Marker(f"issue:{key}")
        wanted = {"title": fit_line(proposal.title, TITLE_LIMIT), "body": marker.on(proposal.body)}
        try:
            ours = self._open(marker)
            if not ours and (dismissed := self._dismissed(marker, wanted["body"])):
                return dismissed.get("html_url")
            issue, *doubles = ours or self._create(marker, wanted)
            if (issue.get("title"), body_of(issue)) != (wanted["title"], wanted["body"]):
                self.api.send("PATCH", f"{self.repo}/issues/{issue['number']}", wanted)
        except Rejected as error:
            if error.status not in _OUT_OF_REACH:
                raise
            remedy = error.advice if error.status == 403 else advice.ISSUES_OFF
            self.api.warn(f"Could not open an issue for '{wanted['title']}'. {remedy}")
            return None
        for double in doubles:
            self._close(marker, double)
        Triage(self.api, self.repo).apply(issue, proposal)
        return issue.get("html_url")

    def clear(self, key: str) -> None:
        marker = Marker(f"issue:{key}")
        try:
            ours = self._open(marker)
        except Rejected as error:
            if error.status not in _OUT_OF_REACH:
                raise
            return
        for issue in ours:
            self._close(marker, issue)

    def _create(self, marker: Marker, wanted: Json) -> list[Json]:
        """The new issue, along with any that another run opened at the same moment."""
        created = self.api.send("POST", f"{self.repo}/issues", wanted, lambda: next(iter(self._open(marker)), None))
        learn_login(self.api, created)
        return self._open(marker) or [created]

    def _close(self, marker: Marker, issue: Json) -> None:
        # Without its marker, it is not taken for one that a person closed.
        self.api.send("PATCH", f"{self.repo}/issues/{issue['number']}", {"state": "closed", "body": marker.off(issue)})

    def _open(self, marker: Marker) -> list[Json]:
        listed = self.api.pages(f"{self.repo}/issues", state="open")
        ours = {issue["number"]: issue for issue in listed if self._is_ours(marker, issue, "open")}
        return [ours[number] for number in sorted(ours)]

    def _dismissed(self, marker: Marker, body: str) -> Json | None:
        """A person closed an issue with these very words, and does not want to read them again."""
        listed = self.api.pages(f"{self.repo}/issues", state="closed", sort="updated")
        recent = itertools.islice(listed, _RECENTLY_CLOSED)
        return next((item for item in recent if body_of(item) == body and self._is_ours(marker, item, "closed")), None)

    def _is_ours(self, marker: Marker, issue: Json, state: str) -> bool:
        return not issue.get("pull_request") and issue.get("state", state) == state and marker.is_ours(issue, self.api)
