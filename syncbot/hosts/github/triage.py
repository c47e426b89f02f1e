"""Labels, assignees and reviewers. A name that GitHub refuses earns a warning, and never stops a sync."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

from syncbot.hosts.github.api import Api, Json, Rejected
from syncbot.hosts.github.text import author_of
from syncbot.model.pulls import Proposal

_MOST_ASSIGNEES = 10


def labels_of(item: Json) -> tuple[str, ...]:
    return tuple(label["name"] if isinstance(label, dict) else label for label in item.get("labels") or ())


def _not_among(wanted: Iterable[str], present: Iterable[str]) -> list[str]:
    known = {name.lower() for name in present}
    return [name for name in dict.fromkeys(wanted) if name.lower() not in known]


@dataclass(frozen=True)
class Triage:
    api: Api
    repo: str

    def apply(self, item: Json, proposal: Proposal) -> None:
        """For an issue or a pull request."""
        number, present = item["number"], labels_of(item)
        if missing := _not_among(proposal.labels, present):
            with self._optional(f"add the label {', '.join(missing)}", number):
                self.api.send("POST", f"{self.repo}/issues/{number}/labels", {"labels": missing})
        for label in _not_among(proposal.stale_labels, proposal.labels):
            if not _not_among([label], present):
                with self._optional(f"remove the label {label}", number):
                    self.remove_label(number, label)
        # Once anyone is assigned, people have the say.
        if proposal.assignees and not item.get("assignees"):
            with self._optional(f"assign {', '.join(proposal.assignees)}", number):
                assignees = list(proposal.assignees[:_MOST_ASSIGNEES])
                self.api.send("POST", f"{self.repo}/issues/{number}/assignees", {"assignees": assignees})

    def remove_label(self, number: int, label: str) -> None:
        try:
            self.api.send("DELETE", f"{self.repo}/issues/{number}/labels/{quote(label, safe='')}")
        except Rejected as error:
            if error.status != 404:
                raise

    def request_reviews(self, pull: Json, reviewers: Iterable[str]) -> None:
        number, reviewers = pull["number"], list(reviewers)
        people = _not_among(
            (name for name in reviewers if "/" not in name),
            [author_of(pull), *(user["login"] for user in pull.get("requested_reviewers") or () if user)],
        )
        teams = _not_among(
            (name.partition("/")[2] for name in reviewers if "/" in name),
            (team.get("slug", "") for team in pull.get("requested_teams") or ()),
        )
        if not people and not teams:
            return
        # A review ends the request for it, so those who have seen this head would be asked on every run.
        answered: list[str] = []
        with self._optional("read the reviews", number):
            reviews = self.api.pages(f"{self.repo}/pulls/{number}/reviews")
            answered = [author_of(review) for review in reviews if review.get("commit_id") == pull["head"]["sha"]]
        # One at a time, since GitHub refuses the whole request for one wrong name.
        for key, names in ("reviewers", _not_among(people, answered)), ("team_reviewers", [] if answered else teams):
            for name in names:
                with self._optional(f"ask {name} for a review", number):
                    self.api.send("POST", f"{self.repo}/pulls/{number}/requested_reviewers", {key: [name]})

    @contextmanager
    def _optional(self, what: str, number: int) -> Iterator[None]:
        try:
            yield
        except Rejected as error:
            self.api.warn(f"Could not {what} on #{number}: {error.words}")
