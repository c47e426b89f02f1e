"""The settings that decide whether a run will work. None means that this token cannot tell."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from syncbot.hosts.github.api import Json, Rejected
from syncbot.hosts.github.host import GitHub


@dataclass(frozen=True)
class Audit:
    host: GitHub

    def may_push_workflows(self) -> bool | None:
        """Only a classic personal token lists its scopes."""
        scopes = self.host.api.request("GET", self.host.path).headers.get("x-oauth-scopes")
        return None if scopes is None else "workflow" in scopes.replace(",", " ").split()

    def actions_may_open_pull_requests(self) -> bool | None:
        """Only an admin may ask."""
        return self._optional("actions/permissions/workflow").get("can_approve_pull_request_reviews")

    def outsiders_need_approval(self) -> bool | None:
        """Whether every workflow run of theirs waits for a maintainer. Only an admin may ask."""
        policy = self._optional("actions/permissions/fork-pr-contributor-approval").get("approval_policy")
        return None if policy is None else policy == "all_external_contributors"

    def is_protected(self, branch: str) -> bool | None:
        return self._optional(f"branches/{quote(branch)}").get("protected")

    def workflow_states(self) -> dict[str, str]:
        """By path: `active`, `disabled_fork`, `disabled_inactivity` or `disabled_manually`."""
        try:
            listed = list(self.host.api.pages(f"{self.host.path}/actions/workflows", within="workflows"))
        except Rejected:
            return {}
        return {workflow.get("path", ""): workflow.get("state", "active") for workflow in listed}

    def _optional(self, path: str) -> Json:
        with suppress(Rejected):
            return self.host.api.get(f"{self.host.path}/{path}")
        return {}
