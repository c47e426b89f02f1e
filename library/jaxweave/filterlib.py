"""Filters, and the function that reads one."""

from jaxweave._core.filters import (
    All,
    Any,
    Everything,
    Filter,
    Not,
    Nothing,
    OfType,
    PathContains,
    PathIn,
    Predicate,
    WithTag,
    to_predicate,
)
from jaxweave._core.paths import Key
from jaxweave._core.paths import Path as PathParts

__all__ = [
    "All",
    "Any",
    "Everything",
    "Filter",
    "Key",
    "Not",
    "Nothing",
    "OfType",
    "PathContains",
    "PathIn",
    "PathParts",
    "Predicate",
    "WithTag",
    "to_predicate",
]
