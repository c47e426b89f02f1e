"""The Developer Certificate of Origin: each commit carries its author's `Signed-off-by`."""

from collections.abc import Sequence

from syncbot.git.authorship import Authored, authored_commits
from syncbot.git.repository import BOT_EMAIL, Repository
from syncbot.model.findings import Finding
from syncbot.model.history import CommitId


def missing_sign_offs(repository: Repository, tip: CommitId, others: Sequence[CommitId]) -> list[Finding]:
    """Among the commits that `tip` has and none of `others` has. Merges and the bot's copies of commits need none."""
    commits = authored_commits(repository, tip, others)
    return [
        Finding("sign-off", f'{commit.commit[:8]} "{commit.subject}" lacks Signed-off-by: {commit.author}')
        for commit in commits
        if commit.committer_email != BOT_EMAIL and not _is_signed_off(commit)
    ]


def _is_signed_off(commit: Authored) -> bool:
    """Someone who passes on another's work may certify it, so the committer's counts too."""
    addresses = (f"<{commit.author_email}>".lower(), f"<{commit.committer_email}>".lower())
    return any(value.lower().endswith(addresses) for value in commit.trailers("Signed-off-by"))
