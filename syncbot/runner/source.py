"""One commit, packed so that it shares no file, config or history with the repository that it came from."""

import os
import shutil
from pathlib import Path

from syncbot.git.repository import Repository
from syncbot.model.history import CommitId


def pack(repository: Repository, commit: CommitId, path: Path) -> None:
    """Write a shallow bare repository. It needs no ref to `commit`, and unlike a fetch it hashes no object again."""
    source = Repository.create(path, repository.environ)
    alternates = path / "objects/info/alternates"
    alternates.write_bytes(os.fsencode(repository.path / "objects") + b"\n")
    (path / "shallow").write_text(f"{commit}\n")
    # It is unpacked at once and thrown away, so no time goes into making it small.
    options = ("--quiet", "--revs", "--window=0", "--compression=0")
    source.git("pack-objects", *options, "objects/pack/pack", stdin=f"{commit}\n".encode())
    alternates.unlink()


def unpack(source: Path, commit: CommitId, checkout: Path, path: str, exact: bool) -> Repository:
    """Check out `commit`. With `exact`, files hold the committed bytes, whatever `.gitattributes` says."""
    shutil.copytree(source, checkout / ".git", copy_function=shutil.copyfile)
    repository = Repository(checkout / ".git", {"PATH": path})
    repository.git("config", "core.bare", "false")
    (repository.path / "info").mkdir(exist_ok=True)
    if exact:
        (repository.path / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    repository.git("checkout", "--quiet", "--detach", commit, env={"GIT_WORK_TREE": str(checkout)})
    return repository
