"""Putting a candidate through the audit. No candidate goes on to be checked, published or landed without it."""

from dataclasses import replace

from syncbot.audit.check import audit
from syncbot.git.repository import Repository
from syncbot.model.names import some
from syncbot.model.sync import Advance, Blocker, Decision, Leg, Reason, Remedy
from syncbot.sync.prepare import Prepared
from syncbot.sync.targets import Target


def audited(repository: Repository, target: Target, prepared: Prepared) -> Prepared:
    """With its decisions listed, or with a blocker in place of the candidate."""
    decisions: list[Decision] = []
    for leg in prepared.legs:
        result = audit(repository, target.rule, leg)
        decisions += result.decisions
        if result.unexplained and not leg.is_earlier:
            behind = len(prepared.advance.taken) + prepared.advance.remaining
            return Prepared(None, Advance(remaining=behind, blocker=_refusal(target, leg, result.unexplained)))
    return replace(prepared, advance=replace(prepared.advance, decisions=tuple(decisions)))


def _refusal(target: Target, leg: Leg, paths: tuple[str, ...]) -> Blocker:
    message = (
        f"The audit cannot account for {some(paths)} in the merge of upstream's {leg.reached[:8]}: the result is not"
        " upstream's changes plus the fork's. It was not proposed."
    )
    remedies = (
        Remedy("Take less at a time", f"syncbot sync {target.name} --to REV"),
        Remedy("Or merge by hand", f"merge upstream's {leg.reached[:8]} into {target.branch}"),
    )
    return Blocker(Reason.AUDIT, message, leg.reached, paths, ways_out=remedies)
