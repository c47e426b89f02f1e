"""Measured lines, and how they differ between two commits."""

from syncbot.model.coverage.diff import ChangedFile, CoverageDiff, IndirectChange, Precision, Share, Trend, TrendPoint
from syncbot.model.coverage.lines import HIT, MISS, Arcs, Coverage, FileCoverage, Mark, RawReport, State, Totals

__all__ = [
    "HIT",
    "MISS",
    "Arcs",
    "ChangedFile",
    "Coverage",
    "CoverageDiff",
    "FileCoverage",
    "IndirectChange",
    "Mark",
    "Precision",
    "RawReport",
    "Share",
    "State",
    "Totals",
    "Trend",
    "TrendPoint",
]
