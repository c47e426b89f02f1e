"""Secrets that this process knows, so that no message or log shows one."""

import re

MASK = "***"
# Replacing a shorter value would garble ordinary text and give the value away by doing so.
_SHORTEST = 6
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_secrets: set[str] = set()


def conceal(secret: str) -> None:
    if len(secret) >= _SHORTEST:
        _secrets.add(secret)


def known() -> tuple[str, ...]:
    """Longest first, so that a secret that holds another is masked whole."""
    return tuple(sorted(_secrets, key=len, reverse=True))


def redact(text: str) -> str:
    for secret in known():
        text = text.replace(secret, MASK)
    return _URL_CREDENTIALS.sub(f"{MASK}@", text)
