"""Listing, fetching from and pushing to another repository."""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from syncbot.errors import Unavailable
from syncbot.git.repository import TIMEOUT, Damaged, Repository, argument, decode
from syncbot.model.history import CommitId
from syncbot.process.disk import require_room
from syncbot.process.run import Finished, run
from syncbot.process.secrets import conceal, known

# Transport needs the user's credential helpers, proxies and `insteadOf` rules, but nothing that changes what moves.
_INHERITED_GIT_VARIABLES = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_", "GIT_ASKPASS", "GIT_PROXY", "GIT_HTTP", "GIT_ALLOW")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.prune=false",
    "fetch.pruneTags=false",
    "fetch.writeCommitGraph=false",
    "push.gpgSign=false",
    "push.negotiate=false",
    "credential.interactive=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
_LISTING_TIMEOUT = 180
_FINAL_ANSWER = re.compile(rb"^!\t|Authentication|Username|denied|not found|error: 4\d\d", re.MULTILINE)


@dataclass(frozen=True)
class Remote:
    url: str
    """Never holds a password."""
    login: Callable[[], tuple[str, str]] | None = field(default=None, repr=False, compare=False)
    """Gives the user and the password, afresh each time, since an App's token expires during a long run."""

    @classmethod
    def at(cls, url: str, login: Callable[[], tuple[str, str]] | None = None) -> "Remote":
        """Credentials inside the URL are taken out, to keep them off command lines."""
        parts = urlsplit(url) if url.startswith(("http://", "https://")) else None
        if not parts or "@" not in parts.netloc:
            return cls(url, login)
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        conceal(password or user)
        return cls(bare, lambda: (user, password))

    @property
    def key(self) -> str:
        return hashlib.sha256(self.url.rstrip("/").removesuffix(".git").encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class Listing:
    """A remote's refs at one moment."""

    refs: Mapping[str, str]
    """Full names to object ids. An annotated tag is also there as `NAME^{}`, with its commit."""
    default_branch: str | None

    def commit(self, ref: str) -> CommitId | None:
        found = self.refs.get(f"{ref}^{{}}") or self.refs.get(ref)
        return CommitId(found) if found else None

    def branch(self, name: str) -> CommitId | None:
        return self.commit(f"refs/heads/{name}")


@dataclass(frozen=True)
class Update:
    """Move `ref` from `old` to `new`, and fail if it is anywhere else. None means absent."""

    ref: str
    old: str | None
    new: str | None


class Moved(Unavailable):
    """A ref was not where a push expected it."""


class Refused(Unavailable):
    """The remote declined a push: branch protection, a hook, or missing rights."""


def list_refs(repository: Repository, remote: Remote) -> Listing:
    finished = transport(repository, remote, ["ls-remote", "--symref", "--", remote.url], _LISTING_TIMEOUT)
    if finished.code:
        raise _unreachable(remote, finished)
    refs, default_branch = {}, None
    for line in decode(finished.stdout).split("\n")[:-1]:
        value, _, name = line.partition("\t")
        if not value.startswith("ref: "):
            refs[name] = value
        elif name == "HEAD":
            default_branch = value.removeprefix("ref: refs/heads/")
    return Listing(refs, default_branch)


def fetch(repository: Repository, remote: Remote, wanted: Mapping[str, str], options: Sequence[str] = ()) -> None:
    """Fetch objects by id, as a listing gave them, so that a run sees one moment. `wanted` maps local refs to ids."""
    refspecs = "".join(f"+{target}:{ref}\n" for ref, target in wanted.items())
    command = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin"]
    finished = transport(repository, remote, [*command, *options, "--", remote.url], TIMEOUT, refspecs.encode())
    if finished.code:
        require_room(repository.path)
        raise _unreachable(remote, finished, Damaged)


def push(repository: Repository, remote: Remote, updates: Sequence[Update]) -> None:
    """All of the updates or none. A matching lease allows a non-fast-forward, so callers check ancestry."""
    updates = [update for update in updates if update.old != update.new]
    if not updates:
        return
    command = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
    command += ["--atomic"] * (len(updates) > 1)
    command += [f"--force-with-lease={update.ref}:{update.old or ''}" for update in updates]
    command += ["--", remote.url, *(f"{update.new or ''}:{update.ref}" for update in updates)]
    finished = transport(repository, remote, command, TIMEOUT)
    if not finished.code:
        return
    # Look before judging: git words a lost race in many ways, and a lost reply may hide a push that worked.
    refs = list_refs(repository, remote).refs
    if all(refs.get(update.ref) == update.new for update in updates):
        return
    if moved := [update.ref for update in updates if refs.get(update.ref) not in (update.old, update.new)]:
        raise Moved(f"{', '.join(moved)} moved in {remote.url} during this run, so it was left alone.", "Run again.")
    rejections = [line.rpartition("\t")[2] for line in decode(finished.stdout).split("\n") if line.startswith("!")]
    what = f"Cannot push {', '.join(update.ref for update in updates)} to {remote.url}"
    raise (Refused if rejections else Unavailable)("\n".join([f"{what}:", *rejections, finished.complaint]))


def push_refusal(repository: Repository, remote: Remote) -> str | None:
    """Why the remote would take no push at all. It is asked to rehearse the deletion of a ref that is not there."""
    command = ["push", "--dry-run", "--no-verify", "--", remote.url, ":refs/syncbot/rehearsal"]
    finished = transport(repository, remote, command, _LISTING_TIMEOUT)
    return finished.complaint if finished.code else None


def _unreachable(remote: Remote, finished: Finished, kind: type[Unavailable] = Unavailable) -> Unavailable:
    cause = finished.complaint.split("\n\n")[0]
    return kind(f"Cannot read {remote.url}: {cause}", "Check the address, the network and your credentials.")


def transport(
    repository: Repository, remote: Remote, args: Sequence[str], timeout: float, stdin: bytes = b""
) -> Finished:
    """Run a git command that talks to the remote, with the user's credentials or ours."""
    env = user_environment(repository.environ) | {"GIT_DIR": str(repository.path)}
    if not remote.url.startswith(("http://", "https://")):
        # A repository on this machine runs its own hooks, in our environment.
        env = {name: value for name, value in env.items() if not any(secret in value for secret in known())}
    elif remote.login:
        env |= _authorization(remote.url, *remote.login(), already=int(env.get("GIT_CONFIG_COUNT") or 0))
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    argv = ["git", *settings, *map(argument, args)]
    finished = run(argv, env=env, cwd=repository.path, stdin=stdin, timeout=timeout)
    is_local = remote.url.startswith(("/", "file://"))
    if finished.code and not is_local and not _FINAL_ANSWER.search(finished.stdout + b"\n" + finished.stderr):
        # One dropped connection would let later pull requests jump the line. A lease makes a push safe to repeat.
        return run(argv, env=env, cwd=repository.path, stdin=stdin, timeout=timeout)
    return finished


def user_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """The caller's environment, less what points git at another repository or lets it prompt."""
    kept = {
        name: value
        for name, value in environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED_GIT_VARIABLES)
    }
    return kept | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS_REQUIRE": "never"}


def _authorization(url: str, user: str, password: str, already: int) -> dict[str, str]:
    """A header for this URL alone, given through the environment so that it is in no file or command line."""
    credentials = base64.b64encode(f"{user}:{password}".encode()).decode()
    conceal(credentials)
    # git-lfs adds `.git` to an address that lacks it.
    urls = dict.fromkeys([url, url.rstrip("/").removesuffix(".git") + ".git"])
    env = {"GIT_CONFIG_COUNT": str(already + 2 * len(urls))}
    # The empty value clears any header from the user's config, since two would be refused.
    settings = [(each, value) for each in urls for value in ("", f"Authorization: Basic {credentials}")]
    for index, (each, value) in enumerate(settings, already):
        env |= {f"GIT_CONFIG_KEY_{index}": f"http.{each}.extraHeader", f"GIT_CONFIG_VALUE_{index}": value}
    return env
