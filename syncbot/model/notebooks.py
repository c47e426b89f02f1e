"""How a notebook changed, cell by cell."""

from dataclasses import dataclass
from typing import Literal

ImageType = Literal["image/png", "image/jpeg", "image/gif", "image/svg+xml"]


@dataclass(frozen=True)
class Picture:
    media_type: ImageType
    data: bytes


Output = str | Picture


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    outputs: tuple[Output, ...] = ()


@dataclass(frozen=True)
class CellChange:
    number: int
    """Counted from 1: in the new notebook, or in the old one for a removed cell."""
    old: Cell | None
    new: Cell | None


@dataclass(frozen=True)
class NotebookDiff:
    path: str
    cells: tuple[CellChange, ...]
