"""The message of the commit that lands a pull request."""

from syncbot.git.authorship import authored_commits
from syncbot.git.repository import BOT_EMAIL, Repository
from syncbot.model.history import CommitId
from syncbot.model.pulls import PullRequest

_CO_AUTHOR = "Co-authored-by"
_SIGN_OFF = "Signed-off-by"


def merge_message(request: PullRequest) -> str:
    return f"Merge pull request #{request.number} from {request.head_branch}\n\n{_title(request)}"


def squash_message(repository: Repository, request: PullRequest, base: CommitId) -> str:
    """Write a squash's message, with every author's credit.

    The host makes whoever opened the pull request the author. Everyone else is credited here.
    """
    commits = authored_commits(repository, request.head, [base])
    login = request.author.lower()
    writers = [commit for commit in commits if commit.author_email != BOT_EMAIL]
    co_authors = [commit.author for commit in writers if not _is_login(commit.author_name, commit.author_email, login)]
    co_authors += [value for commit in commits for value in commit.trailers(_CO_AUTHOR)]
    sign_offs = [value for commit in commits for value in commit.trailers(_SIGN_OFF)]
    trailers = [f"{_CO_AUTHOR}: {value}" for value in co_authors] + [f"{_SIGN_OFF}: {value}" for value in sign_offs]
    bodies = [_without_credits(commit.message) for commit in commits]
    if len(bodies) > 1:
        bodies = [f"* {body}" for body in bodies]
    elif commits and commits[0].subject == request.title:
        bodies = [bodies[0].partition("\n")[2].strip()]
    unique = {trailer.lower(): trailer for trailer in trailers}.values()
    return "\n\n".join(filter(None, [f"{_title(request)} (#{request.number})", *bodies, "\n".join(unique)]))


def _is_login(name: str, email: str, login: str) -> bool:
    """Whether a commit's author seems to be this account.

    The host does not say whose an address is. When in doubt, crediting someone twice is the lesser wrong.
    """
    return login in (name.lower(), email.lower().partition("@")[0].rpartition("+")[2])


def _without_credits(message: str) -> str:
    keys = (f"{_CO_AUTHOR}:".lower(), f"{_SIGN_OFF}:".lower())
    return "\n".join(line for line in message.split("\n") if not line.lower().startswith(keys)).strip()


def _title(request: PullRequest) -> str:
    return " ".join(request.title.split())
