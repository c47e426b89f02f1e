"""The escape sequences with which programs colour their output."""

import re

_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def without_ansi(text: str) -> str:
    return _SEQUENCE.sub("", text)
