"""A coverage diff as blocks, as JSON and as annotations."""

from syncbot.render.coverage.data import annotations, as_json
from syncbot.render.coverage.sections import headline, parts

__all__ = ["annotations", "as_json", "headline", "parts"]
