"""Making other people's text safe to look at."""

import re

from syncbot.process.ansi import without_ansi

# Controls, invisible and direction-changing characters, and bytes that were not UTF-8. Joiners and variation
# selectors stay, since emoji and several scripts need them.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
# GitHub's runner obeys these wherever they are printed.
_WORKFLOW_COMMAND = re.compile(r"(?<=:)(?=:[\w-]+(?: [^\n]*?)?::)|(?<=##)(?=\[)")


def visible(text: str) -> str:
    """Several lines, with whatever could hide or steer a terminal spelled out."""
    return _HIDDEN.sub(_spell, without_ansi(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return _HIDDEN.sub(_spell, text).replace("\n", "\\n").replace("\t", " ")


def _spell(match: re.Match[str]) -> str:
    point = ord(match[0])
    if 0xDC80 <= point <= 0xDCFF:
        return f"\\x{point - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode()


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def inert(text: str) -> str:
    """Any text, made safe to print."""
    return without_commands(visible(text))


def without_commands(text: str) -> str:
    return "\n".join(
        _WORKFLOW_COMMAND.sub(" ", line) if without_ansi(line).lstrip().startswith("::") or "##[" in line else line
        for line in text.split("\n")
    )
