"""Coverage reports as tools write them, and coverage as we store it."""

from syncbot.formats.coverage.read import read_report
from syncbot.formats.coverage.stored import coverage_from_json, coverage_to_json

__all__ = ["coverage_from_json", "coverage_to_json", "read_report"]
