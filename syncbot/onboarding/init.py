"""`syncbot init`: a config and workflows for the current checkout. No file that exists is touched."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from syncbot.config.hooks import HOOKS_PATH
from syncbot.config.json_schema import SCHEMA_PATH, json_schema
from syncbot.config.pull import PULL_PATH, read_pull
from syncbot.config.schema import CONFIG_PATH
from syncbot.config.syncs import SyncRule
from syncbot.errors import BadInput, Unavailable
from syncbot.flows.session.context import Context
from syncbot.flows.session.pull_app import surroundings
from syncbot.git.checkout import Checkout
from syncbot.git.remote import list_refs
from syncbot.git.repository import Damaged, Repository, encode
from syncbot.hosts.github.server import Server
from syncbot.hosts.host import Host
from syncbot.hosts.locate import open_host, open_remote
from syncbot.model.history import CommitId
from syncbot.onboarding.action_source import action_source
from syncbot.onboarding.rule_proposals import ProposedRule, propose_rules
from syncbot.onboarding.starter import carried_over, new_sync, starter_config
from syncbot.onboarding.survey import suggest_job
from syncbot.onboarding.workflows import FOLDER, workflows


@dataclass
class Started:
    written: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def init(context: Context, upstream: str | None, action: str | None, *, lands: bool, schema: bool) -> Started:
    checkout = context.checkout()
    source = action_source(action, context.environ)
    if os.path.lexists(existing := checkout.root / CONFIG_PATH):
        files, has_syncs = {CONFIG_PATH: ""}, _mentions_syncs(existing)
    else:
        syncs, has_syncs = _syncs(context, checkout, upstream)
        has_hooks = (checkout.root / HOOKS_PATH).is_file()
        files = {CONFIG_PATH: starter_config(syncs, suggest_job(checkout), has_hooks, SCHEMA_PATH if schema else None)}
    if schema:
        files[SCHEMA_PATH] = json.dumps(json_schema(), indent=2) + "\n"
    branch = _default_branch(checkout)
    files |= workflows(source, branch, has_syncs, lands, seed=checkout.remote_url("origin") or "")

    started = Started()
    for path, text in files.items():
        (started.written if _create(checkout.root, path, text) else started.left_alone).append(path)
    if not has_syncs and CONFIG_PATH in started.written:
        context.progress.warn(
            "No upstream was found. To sync, delete these files and run `syncbot init --upstream URL`."
        )
    has_new_workflows = any(path.startswith(FOLDER) for path in started.written)
    steps = (
        source.todo if has_new_workflows else "",
        f"Read the new files, commit them, and push them to {branch}." if started.written else "",
        "In a new fork, turn workflows on in the Actions tab." if has_new_workflows else "",
        "Run `syncbot doctor --try`, which also runs the jobs once.",
    )
    started.next_steps += filter(None, steps)
    return started


def _syncs(context: Context, checkout: Checkout, given: str | None) -> tuple[str, bool]:
    """The `syncs` section, and whether it holds any."""
    if given is None and (checkout.root / PULL_PATH).is_file() and (rules := _pull_rules(context, checkout)):
        return carried_over(rules), True
    address = given if given is not None else _find_upstream(context, checkout)
    if address is None:
        return new_sync(None, ()), False
    return new_sync(_portable(context, address), _proposals(context, checkout, address)), True


def _proposals(context: Context, checkout: Checkout, upstream: str) -> list[ProposedRule]:
    """From what the checkout has. Nothing is fetched, so past merges count only if it has a remote for upstream."""
    head = checkout.ask("rev-parse", "--quiet", "--verify", "HEAD")
    if not head:
        return []
    tip = _fetched_tip(context, checkout, upstream)
    with context.cache.scratch() as scratch:
        try:
            return propose_rules(checkout.lend(scratch), SyncRule(), CommitId(head), tip)
        except Damaged:
            context.progress.warn("This clone lacks objects, so no `resolve` rules were proposed. `doctor` will.")
            return []


def _fetched_tip(context: Context, checkout: Checkout, upstream: str) -> CommitId | None:
    wanted = _portable(context, upstream).removesuffix(".git")
    for remote in (checkout.ask("remote") or "").split():
        url = checkout.remote_url(remote)
        if url and _portable(context, url).removesuffix(".git") == wanted:
            for branch in ("HEAD", "main", "master", _default_branch(checkout)):
                if tip := checkout.ask("rev-parse", "--quiet", "--verify", f"refs/remotes/{remote}/{branch}"):
                    return CommitId(tip)
    return None


def _find_upstream(context: Context, checkout: Checkout) -> str | None:
    if url := checkout.remote_url("upstream"):
        return url
    try:
        host = _host(context, checkout)
        if parent := host and host.forge and host.forge.parent():
            return parent
    except Unavailable as error:
        context.progress.warn(f"Could not ask for the fork's parent. {error.message}")
    others = set((checkout.ask("remote") or "").split()) - {"origin"}
    return checkout.remote_url(others.pop()) if len(others) == 1 and checkout.remote_url("origin") else None


def _pull_rules(context: Context, checkout: Checkout) -> list[SyncRule]:
    """Our file would hide pull's, so it must say all that pull's did."""
    host = _host(context, checkout)
    if host is None:
        raise BadInput(f"{PULL_PATH} names branches of the fork, and this checkout has no origin.", "Pass --repo.")
    with context.cache.scratch() as scratch:
        listing = list_refs(Repository.create(scratch, context.environ), host.remote)
    data = (checkout.root / PULL_PATH).read_bytes()
    config, warnings = read_pull(data, PULL_PATH, surroundings(context, host, listing))
    for warning in warnings:
        context.progress.warn(warning)
    return [
        rule.model_copy(update={"upstream": _portable(context, rule.upstream or ""), "keep": (f"{FOLDER}/**",)})
        for rule in config.syncs
    ]


def _host(context: Context, checkout: Checkout) -> Host | None:
    address = context.repo or checkout.remote_url("origin")
    return open_host(address, context.environ, context.cwd, context.progress.warn) if address else None


def _portable(context: Context, address: str) -> str:
    """As a runner can use it, and with no password."""
    url = open_remote(address, context.environ, context.cwd).url
    return Server.of(context.environ).slug_of(url) or url


def _default_branch(checkout: Checkout) -> str:
    remotes = checkout.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    local = checkout.ask("symbolic-ref", "--quiet", "HEAD")
    return (remotes or local or "main").removeprefix("refs/remotes/origin/").removeprefix("refs/heads/")


def _mentions_syncs(config: Path) -> bool:
    """Without judging the rest of a file that may be half written."""
    return config.is_file() and any(b"syncs" in line.partition(b"#")[0] for line in config.read_bytes().splitlines())


def _create(root: Path, name: str, text: str) -> bool:
    path = root / name
    if not path.parent.resolve().is_relative_to(root.resolve()):
        raise BadInput(f"{path.parent} is a symlink out of this checkout, so nothing was written there.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise BadInput(f"Cannot make the folder {path.parent}: a file is in the way.") from None
    try:
        with path.open("xb") as file:
            file.write(encode(text))
    except FileExistsError:
        return False
    return True
