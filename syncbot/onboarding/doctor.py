"""`syncbot doctor`: find out, without changing anything, what a run would trip over."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from syncbot.config.schema import CONFIG_PATH
from syncbot.errors import BadInput, Exit, SyncbotError
from syncbot.flows.session.context import Context
from syncbot.flows.session.project import Fork, open_fork
from syncbot.flows.session.syncs import Sync, find_syncs
from syncbot.flows.syncing.prepare import fetched_tips
from syncbot.git.checkout import Checkout
from syncbot.git.remote import push_refusal
from syncbot.hosts.github.forge import GitHub
from syncbot.onboarding.diagnosis import Diagnosis, fine, of_error, problem, warning
from syncbot.onboarding.doctor_github import examine_github
from syncbot.onboarding.rule_proposals import propose_rules
from syncbot.onboarding.starter import resolve_section
from syncbot.onboarding.workflows import FOLDER
from syncbot.process.run import run
from syncbot.render.blocks import count
from syncbot.runner.gpus import Pool

_OLDEST_GIT = (2, 39)
_SYNC_WORKFLOW = f"{FOLDER}/syncbot.yml"


def examine(context: Context) -> Iterator[Diagnosis]:
    """Each finding as it is made. Only the lack of git or of the fork ends the examination early."""
    yield (git := _git(context))
    if git.exit:
        return
    try:
        fork = open_fork(context, context.open_host())
        if not fork.policy.is_configured and (unpushed := _unpushed_config(context)):
            yield warning("config", f"{CONFIG_PATH} is only in this checkout.", "Push it to the default branch.")
            fork = open_fork(unpushed, fork.host)
    except SyncbotError as error:
        yield of_error("config" if isinstance(error, BadInput) else "fork", error)
        return
    on_github = isinstance(fork.host.forge, GitHub)
    yield fine("fork", fork.host.remote.url + ("" if on_github else " is plain git: no pull requests or comments."))
    yield _config(fork)
    syncs = []
    for found in _syncs(fork):
        if isinstance(found, Sync):
            syncs.append(found)
            yield fine("upstream", f"{found.name} follows {found.target.upstream_ref} of {found.upstream_name}.")
        else:
            yield found
    try:
        in_actions = _has_workflows(fork)
        yield from _gpus(fork, in_actions)
        yield _push(fork)
        if isinstance(fork.host.forge, GitHub):
            yield from examine_github(fork.host.forge, syncs, fork.policy.jobs, in_actions, context.environ)
        yield from _rules(fork, syncs)
    except SyncbotError as error:
        yield of_error("fork", error)


def _git(context: Context) -> Diagnosis:
    needed = f"Install git {'.'.join(map(str, _OLDEST_GIT))} or newer."
    try:
        said = run(["git", "--version"], env=context.environ, timeout=60).stdout.decode(errors="replace").strip()
    except SyncbotError as error:
        return problem("git", error.message, needed)
    version = tuple(map(int, re.findall(r"\d+", said)[:2]))
    return fine("git", said) if version >= _OLDEST_GIT else problem("git", f"{said} is too old.", needed)


def _unpushed_config(context: Context) -> Context | None:
    checkout = Checkout.around(context.cwd, context.environ)
    path = checkout and checkout.root / CONFIG_PATH
    return replace(context, config=path) if path and path.is_file() else None


def _config(fork: Fork) -> Diagnosis:
    if not fork.policy.is_configured:
        return problem("config", f"The default branch has no {CONFIG_PATH}.", "Run `syncbot init`.", Exit.BAD_INPUT)
    return fine("config", f"{count(len(fork.policy.config.syncs), 'sync')} and {count(len(fork.policy.jobs), 'job')}.")


def _syncs(fork: Fork) -> Sequence[Sync | Diagnosis]:
    try:
        found = find_syncs(fork, ()) if fork.policy.config.syncs else []
    except SyncbotError as error:
        return [of_error("config", error)]
    failed = [(each.name, cause) for each in found if not isinstance(each, Sync) for cause in each.problems]
    return [
        *(each for each in found if isinstance(each, Sync)),
        *(problem("upstream", f"{name}: {cause.message}", cause.advice, cause.exit) for name, cause in failed),
    ]


def _has_workflows(fork: Fork) -> bool:
    branch = fork.listing.default_branch
    tip = fork.listing.branch(branch) if branch else None
    return bool(tip and fork.mirror.read(fork.host.remote, f"refs/heads/{branch}", tip, [_SYNC_WORKFLOW]))


def _push(fork: Fork) -> Diagnosis:
    refusal = push_refusal(fork.repository, fork.host.remote)
    if refusal is None:
        return fine("push", "The fork takes pushes with these credentials.")
    advice = fork.host.advice(refusal) or "Give this user write access to the fork."
    return problem("push", f"The fork takes no push: {refusal}", advice)


def _rules(fork: Fork, syncs: Sequence[Sync]) -> Iterator[Diagnosis]:
    """A pattern in `ref` makes many syncs of one entry in the config. Only the first of them is looked at."""
    seen = []
    for sync in syncs:
        tip = fork.listing.branch(sync.target.branch)
        if not tip or sync.rule in seen or sync.target.strategy.follows_upstream:
            continue
        seen.append(sync.rule)
        fork.context.progress.say(f"{sync.name}: reading the past merges of {sync.upstream_name}")
        fetched_tips(fork, sync)
        if proposals := propose_rules(fork.repository, sync.rule, tip, sync.target.upstream_tip):
            message = f"Rules could settle some of {sync.name}'s conflicts. Read these, and add any to its sync:"
            yield Diagnosis("conflicts", "ok", message, resolve_section(proposals))


def _gpus(fork: Fork, in_actions: bool) -> Iterator[Diagnosis]:
    jobs, settings = [job for job in fork.policy.jobs if job.gpus], fork.policy.config.runner
    if not jobs:
        return
    if settings.slurm:
        yield fine("gpu", "Slurm deals out the GPUs, so none was looked for here.")
        return
    pool = Pool.find(fork.context.environ, settings.jobs_per_gpu)
    wanting = [job for job in jobs if pool.shortage(job.gpus)]
    if not wanting:
        yield fine("gpu", f"{count(len(pool.gpus), 'GPU')}, as listed by {pool.source}.")
        return
    message = f"{count(len(wanting), 'job')} cannot run on this machine ({pool.shortage(wanting[0].gpus)})."
    if in_actions:
        yield warning("gpu", message, "In Actions they wait up to a day for a runner with their labels: see to one.")
    elif all(job.optional for job in wanting):
        yield warning("gpu", message, "They will be shown as skipped.")
    else:
        yield problem("gpu", message, "Run where there is a GPU, or set `if-unavailable: skip` on them.")
