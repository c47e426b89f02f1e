"""Reading, opening and updating pull requests."""

from dataclasses import dataclass, replace

from syncbot.errors import BadInput, Unavailable
from syncbot.hosts.github.api import Api, Json, Rejected
from syncbot.hosts.github.server import Server, is_slug
from syncbot.hosts.github.text import TITLE_LIMIT, Marker, author_of, body_of, fit_line
from syncbot.hosts.github.triage import Triage, labels_of
from syncbot.model.history import CommitId
from syncbot.model.pulls import Proposal, PullRequest, Review

_MARKER = Marker("pull-request")


def is_merged(pull: Json) -> bool:
    return bool(pull.get("merged") or pull.get("merged_at"))


@dataclass(frozen=True)
class Pulls:
    api: Api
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

    def open(self) -> list[PullRequest]:
        pulls = {pull.number: pull for pull in map(self._read, self.api.pages(self._path, state="open"))}
        return [pulls[number] for number in sorted(pulls) if pulls[number].state == "open"]

    def latest(self, branch: str) -> PullRequest | None:
        found = map(self._read, self._from_branch(branch, "all"))
        return max(found, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def propose(self, proposal: Proposal) -> PullRequest:
        wanted = {
            "title": fit_line(proposal.title, TITLE_LIMIT),
            "body": _MARKER.on(proposal.body),
            "base": proposal.base_branch,
        }
        pull = self._open_for(proposal) or self._create(proposal, wanted)
        present = {"title": pull.get("title"), "body": body_of(pull), "base": self._read(pull).base_branch}
        if changes := {key: value for key, value in wanted.items() if present[key] != value}:
            pull = pull | self.api.send("PATCH", f"{self._path}/{pull['number']}", changes)
        triage = Triage(self.api, f"/repos/{self.slug}")
        triage.apply(pull, proposal)
        triage.request_reviews(pull, proposal.reviewers)
        kept = (label for label in labels_of(pull) if label not in proposal.stale_labels)
        return replace(self._read(pull), labels=tuple(dict.fromkeys((*kept, *proposal.labels))))

    def close(self, number: int) -> None:
        if self.get(number).state == "open":
            self.api.send("PATCH", f"{self._path}/{number}", {"state": "closed"})

    def retarget(self, number: int, base_branch: str) -> None:
        pull = self.get(number)
        if pull.state == "open" and pull.base_branch != base_branch:
            self.api.send("PATCH", f"{self._path}/{number}", {"base": base_branch})

    def reviews(self, number: int) -> list[Review]:
        standing: dict[str, Review] = {}
        for review in self.api.pages(f"{self._path}/{number}/reviews"):
            author, state = author_of(review), review.get("state", "").upper()
            commit = CommitId(review.get("commit_id") or "")
            if state == "DISMISSED" or review.get("dismissed"):
                standing.pop(author, None)
            elif state == "APPROVED":
                standing[author] = Review(author, "approved", commit)
            elif state in ("CHANGES_REQUESTED", "REQUEST_CHANGES"):
                standing[author] = Review(author, "changes-requested", commit)
        return [review for review in standing.values() if review.author]

    def _create(self, proposal: Proposal, wanted: Json) -> Json:
        body = wanted | {"head": proposal.branch}
        try:
            return self.api.send("POST", self._path, body, lambda: self._open_for(proposal))
        except Rejected as error:
            # GitHub allows one open pull request for a pair of branches, which settles a race between two runs.
            if error.status in (409, 422) and (rival := self._open_for(proposal)):
                return rival
            raise

    def _open_for(self, proposal: Proposal) -> Json | None:
        found = [pull for pull in self._from_branch(proposal.branch, "open") if self._read(pull).state == "open"]
        return max(found, key=lambda pull: self._read(pull).base_branch == proposal.base_branch, default=None)

    def _from_branch(self, branch: str, state: str) -> list[Json]:
        # Some servers ignore the filter, and anyone can give a branch of their own fork this name.
        listed = self.api.pages(self._path, state=state, head=f"{self.slug.partition('/')[0]}:{branch}")
        return [item for item in listed if (pull := self._read(item)).same_repository and pull.head_branch == branch]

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
            body=_MARKER.off(pull),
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
