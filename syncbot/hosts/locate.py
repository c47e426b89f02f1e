"""From what a user typed to a host or a remote. Nothing here makes a request."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from syncbot.errors import BadInput
from syncbot.git.remote import Remote
from syncbot.hosts.github.advice import GITHUB
from syncbot.hosts.github.credentials import Token, conceal_credentials, find_credentials, git_login
from syncbot.hosts.github.server import Server, is_slug
from syncbot.hosts.host import Host
from syncbot.hosts.rest import Api, Credentials


def open_host(
    repo: str, environ: Mapping[str, str], cwd: Path, warn: Callable[[str], None] = lambda text: None
) -> Host:
    """The fork. `warn` hears of waits, and of what failed without failing the run, such as a label."""
    conceal_credentials(environ)
    server = Server.of(environ)
    remote = _locate(repo, server, cwd)
    slug = server.slug_of(remote.url)
    if not slug or not server.api_url:
        return Host(remote)
    from syncbot.hosts.github.forge import GitHub

    credentials = find_credentials(environ, server, fork=slug) or _from_url(remote)
    api = Api(GITHUB, server.api_url, credentials, warn)
    forge = GitHub(remote.url, server, slug, api, _run_url(environ, server))
    return Host(_signed_in(remote, server, credentials), forge)


def open_remote(address: str, environ: Mapping[str, str], cwd: Path) -> Remote:
    """An upstream, or the repository that a pull request comes from."""
    conceal_credentials(environ)
    server = Server.of(environ)
    remote = _locate(address, server, cwd)
    return _signed_in(remote, server, find_credentials(environ, server)) if server.slug_of(remote.url) else remote


def remote_name(remote: Remote, environ: Mapping[str, str]) -> str:
    """OWNER/NAME on GitHub. Elsewhere the last part of the address, which gives away no server or folder."""
    if slug := Server.of(environ).slug_of(remote.url):
        return slug
    last = re.split(r"[/:]", remote.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    return re.sub(r"[^\w.-]+", "-", last).strip("-.")[:60] or "upstream"


def beside(remote: Remote, owner: str | None, name: str | None) -> str:
    """The address with its OWNER, its NAME or both replaced."""
    found = re.fullmatch(r"(.*[/:])([^/:]+)/([^/]+?)(\.git)?/?", remote.url)
    if not found:
        raise BadInput(f"{remote.url} does not end in OWNER/NAME, so no other repository can be found from it.")
    return f"{found[1]}{owner or found[2]}/{name or found[3]}{found[4] or ''}"


def _locate(address: str, server: Server, cwd: Path) -> Remote:
    if not address.strip() or address.startswith("-") or re.search(r"[\x00-\x1f]", address):
        raise BadInput(f"{address!r} is not a repository.", "Give OWNER/NAME, a git URL or a path.")
    if "://" in address:
        try:
            return Remote.at(address)
        except ValueError as error:
            raise BadInput(f"'{address}' is not a valid URL: {error}.") from None
    path = cwd / (Path(address).expanduser() if address.startswith("~/") else address)
    # A vendored copy of google/protobuf must not stand in for the repository of that name.
    if any(_exists(path / sign) for sign in (("HEAD", ".git") if is_slug(address) else ("",))):
        return Remote(str(path.resolve()))
    if is_slug(address):
        return Remote(server.clone_url(address.removesuffix(".git")))
    # As git reads it: a colon before any slash makes `user@host:path`.
    return Remote(address if ":" in address.partition("/")[0] else str(path))


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _from_url(remote: Remote) -> Token | None:
    if not remote.login:
        return None
    _, password = remote.login()
    return Token(password) if password else None


def _signed_in(remote: Remote, server: Server, credentials: Credentials | None) -> Remote:
    """An ssh address keeps its keys, and a password in the address wins."""
    if credentials and not _from_url(remote) and server.serves(remote.url):
        return Remote(remote.url, lambda: git_login(credentials))
    return remote


def _run_url(environ: Mapping[str, str], server: Server) -> str | None:
    repository, run = environ.get("GITHUB_REPOSITORY"), environ.get("GITHUB_RUN_ID")
    return server.page(f"{repository}/actions/runs/{run}") if repository and run else None
