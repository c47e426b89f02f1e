"""Errors, sorted by who has to act. Each knows its exit code."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NEEDS_PERSON = 3
    UNAVAILABLE = 4
    BUG = 70
    INTERRUPTED = 130


class SyncbotError(Exception):
    """The message says what happened and where; `advice` says what to do."""

    exit = Exit.BUG

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.message}\n  {self.advice}" if self.advice else self.message


class BadInput(SyncbotError):
    """Wrong usage, config or input file."""

    exit = Exit.BAD_INPUT


class NeedsPerson(SyncbotError):
    """Trying again will not help until someone decides something."""

    exit = Exit.NEEDS_PERSON


class Unavailable(SyncbotError):
    """A remote, the API, a program or a device failed us. Trying again may help."""

    exit = Exit.UNAVAILABLE
