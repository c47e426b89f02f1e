"""Measured lines, and how they differ between two commits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Coverage:
    """What one or more reports measured, by the repository's own paths."""


@dataclass(frozen=True)
class CoverageDiff:
    passed: bool
