"""From reports to a verdict on coverage. Nothing here reads a file or runs a program."""

from syncbot.judge.coverage.locate import locate
from syncbot.judge.coverage.merge import merge

__all__ = ["locate", "merge"]
