"""The answer to a `resolve` rule's command, which is as untrusted as the code that gave it."""

import re

from syncbot.errors import BadInput
from syncbot.formats.documents import build
from syncbot.model.resolving import MOST_ANSWER_BYTES, RuleAnswer

_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_LONGEST_FAILURE = 400


def answer_from_json(document: object, name: str) -> RuleAnswer:
    answer = build(RuleAnswer, document, name)
    if sum(map(len, answer.contents.values())) > MOST_ANSWER_BYTES:
        raise BadInput(f"{name} is larger than {MOST_ANSWER_BYTES >> 20} MiB, the limit for a rule's answer.")
    if not all(len(text) % 4 == 0 and _BASE64.fullmatch(text) for text in answer.contents.values()):
        raise BadInput(f"{name} is damaged: its files are not base64.")
    return RuleAnswer(answer.contents, {path: why[:_LONGEST_FAILURE] for path, why in answer.failures.items()})
