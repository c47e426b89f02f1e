"""One line of what `doctor` found."""

from dataclasses import dataclass
from typing import Literal

from syncbot.errors import Exit, SyncbotError


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    state: Literal["ok", "warning", "problem"]
    """A warning may break a run, or could not be checked. A problem will."""
    message: str
    advice: str = ""
    exit: Exit = Exit.OK


def fine(topic: str, message: str) -> Diagnosis:
    return Diagnosis(topic, "ok", message)


def warning(topic: str, message: str, advice: str) -> Diagnosis:
    return Diagnosis(topic, "warning", message, advice)


def problem(topic: str, message: str, advice: str, exit: Exit = Exit.UNAVAILABLE) -> Diagnosis:
    """`exit` is what a run would end with."""
    return Diagnosis(topic, "problem", message, advice, exit)


def of_error(topic: str, error: SyncbotError) -> Diagnosis:
    return problem(topic, error.message, error.advice, error.exit)
