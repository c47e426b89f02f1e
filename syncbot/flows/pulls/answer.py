"""Saying why a comment's command was not followed."""

from syncbot.errors import Unavailable
from syncbot.flows.post.announce import post_notice
from syncbot.flows.pulls.trust import Pull
from syncbot.flows.session.project import Fork

_MISSPELT = "Write `/syncbot run`, `/syncbot autofix` or `/syncbot approve` and a full commit id, on a line of its own."
_REFUSED = "That needs write access. An author may ask for one more run of each commit that is allowed to run."


def answer_unheeded(fork: Fork, pull: Pull) -> None:
    """Answer once, at the top of the bot's one comment, so that nobody can make it fill the page."""
    if (asked := pull.commands.unheeded) is None:
        return
    title, text = ("Command refused.", _REFUSED) if asked.verbs else ("Command not understood.", _MISSPELT)
    try:
        post_notice(fork.host, pull.request, title, text)
    except Unavailable as error:
        fork.context.progress.warn(f"A command on {pull.name} got no answer. {error.message}")
        return
    fork.results.note_pull(pull.request.number, answered=asked.id)
    fork.save_results()
