"""What to do about each thing that GitHub refuses. `doctor` gives the same words in advance."""

import re

from syncbot.hosts.rest import ApiDialect

NO_TOKEN = "Set GITHUB_TOKEN, or SYNCBOT_APP_ID and SYNCBOT_APP_PRIVATE_KEY for a GitHub App."
BAD_TOKEN = "The token is wrong, revoked or expired. Put a new one in GITHUB_TOKEN."
WORKFLOW_FILES = (
    "This token may not change workflow files. Add `keep: [.github/workflows/**]` to the sync, or use a personal "
    "token with the `workflow` scope, or an App with the Workflows permission."
)
OPEN_PULL_REQUESTS = (
    "Turn on Settings > Actions > General > Allow GitHub Actions to create and approve pull requests, "
    "or use a personal token or an App."
)
PROTECTED_BRANCH = (
    "The branch is protected. Land through its pull request, which needs the `merge` or `squash` strategy, "
    "or let the bot bypass the rule in Settings > Rules or Settings > Branches."
)
MERGE_METHOD = (
    "Allow that kind of merge in Settings > General > Pull Requests, or change `land.method` or the sync's `strategy`."
)
MERGE_QUEUE = "syncbot does not use merge queues. Queue the pull request yourself, or let the bot bypass the queue."
ISSUES_OFF = "Forks start with issues off. Turn them on in Settings > General > Features."
ARCHIVED = "The repository is archived. Unarchive it in Settings > General."
SINGLE_SIGN_ON = "Authorize the token for this organization's single sign-on, in the token's settings."
SECRET_IN_PUSH = "Push protection found a secret in these commits. Follow the link above to review or allow it."
RENAMED = "The repository was renamed or moved. Use its new name."


def permission(name: str) -> str:
    return (
        f"Give the token write access to {name.replace('-', ' ')}: `{name}: write` under `permissions:` in a "
        "workflow. A workflow started by a pull request from another fork can only read."
    )


_BY_WORDS = (
    (r"refusing to allow .* workflow", WORKFLOW_FILES),
    (r"not permitted to create or approve pull requests", OPEN_PULL_REQUESTS),
    (r"(merge commits|squash merges|merges) are not allowed|not allowed an allowed merge style", MERGE_METHOD),
    (r"merge queue", MERGE_QUEUE),
    (r"push cannot contain secrets", SECRET_IN_PUSH),
    (r"protected branch|GH006|GH013|rule violations", PROTECTED_BRANCH),
    (r"issues (are|has been) disabled", ISSUES_OFF),
    (r"was archived|is archived", ARCHIVED),
    (r"SAML", SINGLE_SIGN_ON),
)
_PUSH_ONLY = (
    (r"could not read (Username|Password)", f"The token is missing, wrong or expired. {NO_TOKEN}"),
    (r"authentication failed|invalid username or", BAD_TOKEN),
    (r"permission to .* denied|write access .* not granted|error: 403", permission("contents")),
)


def for_push(refusal: str) -> str | None:
    return _match(refusal, (*_BY_WORDS, *_PUSH_ONLY))


def for_reply(status: int, words: str, path: str, signed_in: bool) -> str:
    if known := _match(words, _BY_WORDS):
        return known
    if status in (301, 307, 308):
        return RENAMED
    if status in (401, 403, 404) and not signed_in:
        return NO_TOKEN
    if status == 401:
        return BAD_TOKEN
    if status in (404, 410) and _permission_for(path) == "issues":
        return ISSUES_OFF
    if status == 403:
        return permission(_permission_for(path))
    return "Check the name, and that the token may see this repository." if status == 404 else ""


def _permission_for(path: str) -> str:
    within = "/".join(path.split("/")[4:])
    if within.startswith(("statuses/", "commits/")):
        return "statuses"
    if within.endswith("/merge"):
        return "contents"
    return "issues" if re.fullmatch(r"issues(/\d+)?", within) else "pull-requests"


def _match(text: str, table: tuple[tuple[str, str], ...]) -> str | None:
    return next((advice for pattern, advice in table if re.search(pattern, text, re.IGNORECASE)), None)


GITHUB = ApiDialect("GitHub", "application/vnd.github+json", "GITHUB_API_URL", "GITHUB_TOKEN", for_reply)
