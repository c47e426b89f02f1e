"""Giving the fork upstream's Git LFS objects, before the commits that point to them."""

from collections.abc import Sequence

from syncbot.flows.session.project import Fork
from syncbot.flows.session.syncs import Sync
from syncbot.git import lfs


def copy_large_files(fork: Fork, sync: Sync, tips: Sequence[str]) -> None:
    """For commits or tags that are about to be pushed."""
    repository, target = fork.repository, sync.target
    on_fork = [tip for ref, tip in fork.listing.refs.items() if ref.startswith("refs/heads/")]
    if not (pointers := lfs.new_pointers(repository, tips, on_fork)):
        return
    upstreams = lfs.server_named_in(repository, target.upstream_tip)
    forks = lfs.server_named_in(repository, fork.listing.branch(target.branch) or target.seed)
    is_imported = bool(target.rule.into)
    if upstreams and not is_imported and forks in (upstreams, None):
        # The fork has or gets upstream's .lfsconfig, so its clones look on upstream's server.
        return
    fork.context.progress.say(f"{sync.name}: copying Git LFS files, {len(pointers):,} in all")
    lfs.download(repository, sync.upstream, upstreams, pointers)
    lfs.upload(repository, fork.host.remote, forks, pointers)
