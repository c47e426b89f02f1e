"""Giving the fork upstream's Git LFS objects, before the commits that point to them."""

from collections.abc import Sequence

from syncbot.flows.session.project import Fork
from syncbot.flows.session.syncs import Sync
from syncbot.git import lfs


def copy_large_files(fork: Fork, sync: Sync, tips: Sequence[str]) -> None:
    """For commits or tags that are about to be pushed."""
    repository = fork.repository
    on_fork = [tip for ref, tip in fork.listing.refs.items() if ref.startswith("refs/heads/")]
    if not (pointers := lfs.new_pointers(repository, tips, on_fork)):
        return
    upstreams, forks = (lfs.server_named_in(repository, tip) for tip in (sync.target.upstream_tip, tips[0]))
    if upstreams and forks == upstreams:
        # The fork's clones look on upstream's server.
        return
    fork.context.progress.say(f"{sync.name}: copying Git LFS files, {len(pointers):,} in all")
    lfs.download(repository, sync.upstream, upstreams, pointers)
    lfs.upload(repository, fork.host.remote, forks, pointers)
