"""Finding the repositories that a pull.yml speaks of."""

from functools import partial

from syncbot.config.pull import Surroundings
from syncbot.flows.session.context import Context
from syncbot.git.peek import peek
from syncbot.git.remote import Listing, list_refs
from syncbot.git.repository import Repository
from syncbot.hosts.host import Host
from syncbot.hosts.locate import beside, open_remote


def surroundings(context: Context, host: Host, listing: Listing) -> Surroundings:
    return Surroundings(
        fork=host.remote.url,
        branches={ref.removeprefix("refs/heads/") for ref in listing.refs if ref.startswith("refs/heads/")},
        default_branch=listing.default_branch,
        # A fork that is no ancestor of ours is taken to have kept the same name.
        relative=lambda owner: (host.forge and host.forge.relative(owner)) or beside(host.remote, owner, None),
        read=partial(_read, context, host),
    )


def _read(context: Context, host: Host, owner: str | None, name: str, path: str) -> bytes | None:
    remote = open_remote(beside(host.remote, owner, name), context.environ, context.cwd)
    with context.cache.scratch() as scratch:
        repository = Repository.create(scratch, context.environ)
        tip = list_refs(repository, remote).commit("HEAD")
        return peek(repository, remote, tip, [path]).get(path) if tip else None
