"""Secrets that this process knows, so that no message or log shows one."""

import re
from collections.abc import Iterable

MASK = "***"
# Replacing a shorter value would garble ordinary text and give the value away by doing so.
_SHORTEST = 6
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_secrets: set[str] = set()


def conceal(secret: str) -> None:
    if len(secret) >= _SHORTEST:
        _secrets.add(secret)


def known(also: Iterable[str] = ()) -> tuple[str, ...]:
    """Longest first, so that a secret that holds another is masked whole."""
    others = (secret for secret in also if len(secret) >= _SHORTEST)
    return tuple(sorted({*_secrets, *others}, key=len, reverse=True))


def redact(text: str, also: Iterable[str] = ()) -> str:
    for secret in known(also):
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)
